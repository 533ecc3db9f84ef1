"""Every page, form and API route, on a small hub and on one with 500 participants and 10 million estimates.

Goals: a participant's year and the caseload within 200 ms, and an export in constant memory.
"""

import statistics
import time

import httpx
import psutil
import pyotp

from benchmarks import clinic
from emotide.questionnaires import files
from emotide.questionnaires.schedule import Form
from emotide_hub import days
from emotide_hub.flags import overviews
from emotide_hub.staff import accounts, factors, sessions, tokens
from emotide_hub.store import schema
from emotide_hub.translation import uploads
from emotide_hub.web import access, edits, phone
from emotide_hub.web.app import ROUTERS
from emotide_hub.web.pages import questionnaires
from tests.pseudo import filled
from tests.questionnaires.samples import SHEET, WEEKLY
from tests.release import bundles
from tests.release.contributors import cohort
from tests.release.rig import publish
from tests.web import post
from tests.web.site import PASSWORD, SETTINGS, open_link

GOAL = 0.2  # seconds
GROWTH = 20  # MB that an export may add after its first twentieth
LATE = "#flags-anew"  # as after a late upload of earlier days
YEARS = (
    "/participants/{}?days=365",
    "/participants/{}?days=365" + LATE,
    "/api/v1/estimates?participant={}&by=day",
)
WITH_GOAL = ["/", *(path.format(code) for path in YEARS for code in ("usual", "heavy"))]
HEAVY, YESTERDAY = "/participants/heavy", days.to_date(days.local_day(time.time(), 0) - 1)
OTHERS = [
    *(HEAVY + page for page in ("", f"?days=1&until={YESTERDAY}", "/report", "/manage", "/pulse")),
    *(f"/api/v1/{table}?participant=heavy" for table in ("estimates", "reports", "prompts", "coverage")),
    *(
        f"/api/v1/estimates?participant=heavy&{more}"
        for more in (f"since={YESTERDAY}", "by=hour", "format=fhir")
    ),
    *("/api/v1/estimates?study=default", "/api/v1/estimates?study=default&by=day"),
    *("/api/v1/participants", "/api/v1/dictionary", "/api/v1/openapi.json", "/scripts/plotly.js"),
    *("/invite", "/studies", "/studies/1", "/devices", "/releases", "/releases/1", "/accounts", "/account"),
    "/releases/candidates/2",
    *("/studies/1/outcomes", "/overview", "/api/v1/analysis?participant=heavy"),
    *("/studies/1/consent", "/studies/1/retention", "/alerts", "/api/v1/consents?study=default"),
    *("/studies/1/questionnaires", "/studies/1/languages", "/studies/1/languages/template"),
    *("/audit", "/audit?matching=staff1", "/audit?matching=P002", "/audit?showing=P002"),
    *("/audit?matching=no+such+words", "/pulse", "/sign-in", "/enter", "/enter.js"),
]
IMPORT = "/api/v1/outcomes?study=default"
DOWNLOADS = ("/audit.csv?matching=staff1", "/audit.csv")


def forms(people, flag):
    """In an order in which each succeeds."""
    sheet = "participant,end date,clinicians\n" + "".join(f"N{n},2100-01-31,nurse\n" for n in range(people))
    weather = Form("weather", files.parse(SHEET.encode(), "Weather"), high_from=6)
    agreed = {
        edits.SecondThought("file", questionnaires.summary(weather, None), ()).key: questionnaires.CONFIRM
    }
    return {
        "/account/password": {"current": PASSWORD, "password": PASSWORD, "again": PASSWORD},
        "/account/two-factor/start": {"current": PASSWORD},
        "/account/two-factor/confirm": second_factor,
        "/accounts/two-factor": {},
        "/account/two-factor/remove": {"current": PASSWORD},
        "/account/digest": {"email": "admin@example.org"},
        "/account/digest/trial": {},
        "/accounts/stats/studies": {"study": "default"},
        "/accounts/stats/lost-phone": {},
        "/studies/1/retention": {"days": "3650"},
        "/account/tokens": {"name": "script"},
        "/account/tokens/1/revoke": {},
        "/accounts": {"name": "nurse", "role": "clinician"},
        "/accounts/nurse/reset": {},
        "/invite": {"participant": "new"},
        "/invite/file": {"file": sheet},
        "/studies": {"name": "second"},
        "/studies/1": SETTINGS,
        "/studies/1/questionnaires": {
            "file": SHEET,
            "name": "weather",
            "title": "Weather",
            **WEEKLY,
            **agreed,
        },
        "/studies/1/questionnaires/daily-mood": {},
        "/studies/1/questionnaires/low_mood": WEEKLY | {"high_from": "4"},
        "/studies/1/questionnaires/low_mood/stop": {},
        "/studies/1/outcomes": {"file": "participant,arm\nP002,active\n"},
        "/studies/1/outcomes/remove": {"name": "arm"},
        "/studies/1/languages": translation,
        f"{HEAVY}/manage/language": {"language": ""},
        "/studies/1/languages/remove": {"language": "ar"},
        "/releases/1/widen": {"to": "all", "force": "on"},
        "/releases/1/halt": {},
        "/releases/1/roll-back": {},
        "/releases/candidates/2": {"to": "10% of study:S"},
        f"{HEAVY}/notes": {"date": YESTERDAY, "text": "A note."},
        f"{HEAVY}/notes/1/delete": {},
        "/participants/P002/acknowledge": {"kind": flag.kind, "raised": days.to_date(flag.raised)},
        f"{HEAVY}/manage/clinicians": {"clinician": "nurse"},
        "/accounts/nurse/disable": {},
        f"{HEAVY}/manage/study": {"study": "second"},
        f"{HEAVY}/manage/end": {"end": "2100-01-31"},
        **{f"{HEAVY}/manage/devices{verb}": {} for verb in ("", "/2/replace", "/2/clear", "/2/revoke")},
        f"{HEAVY}/manage/withdraw": {},
        f"{HEAVY}/manage/reinstate": {},
        "/participants/usual/manage/keep": {"reason": "The wearer took the request back"},
        f"{HEAVY}/manage/erase": {"code": "heavy"},
        "/enter": {"link": "spent"},
        "/sign-out": {},
        "/sign-in": {"name": "admin", "password": PASSWORD},
    }


def second_factor(hub, session):
    offer = factors.offer(hub, "admin", session)
    return {"ticket": offer.ticket, "code": pyotp.TOTP(offer.key).now()}


def translation(hub, _):
    with hub.read() as connection:
        return {"file": filled(uploads.template(connection, 1, "ar")).decode()}


def upload(hub, path):
    """As if every device had just sent more of today."""
    cache = schema.overviews
    with hub.write() as connection:
        connection.execute(schema.participants.update().values(revision=schema.participants.c.revision + 1))
        # For the caseload's sake, every line is then due for a look; for other pages, only their own.
        connection.execute(cache.update().values(computed_at=hub.now() - 3600 * (path == "/")))
        if path.endswith(LATE):
            connection.execute(cache.delete().where(cache.c.participant <= 2))


def export(web, server, total):
    rows, memory, began = -1, [], time.perf_counter()
    with web.stream("GET", "/api/v1/estimates?study=default&format=csv") as response:
        for chunk in response.iter_bytes():
            rows += chunk.count(b"\n")
            if rows >= (len(memory) + 1) * total / 20:
                memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
    assert rows == total, (rows, total)
    print(f"  Export: {rows:,} rows at {rows / (time.perf_counter() - began):,.0f} a second", end="; ")
    print(f"the hub holds {memory[0]:.0f} MB after a twentieth, and at most {max(memory):.0f} MB")
    return max(memory) - memory[0] < GROWTH


def run(hub):
    with post.serving("smtp+plain") as inbox:
        hub.config.changed(smtp=inbox.url, mail_from="hub@example.org").save(hub.data)
        return time_routes(hub)


def time_routes(hub):
    began, due = time.process_time(), overviews.due(hub)
    flags = {person.code: overviews.refresh(hub, person).flags for person in due}
    print(f"  Everyone's flags, as after midnight: {time.process_time() - began:.1f} CPU s")
    with hub.write() as connection:
        asked = schema.participants.update().values(erasure_requested_at=hub.now())
        connection.execute(asked.filter_by(code="usual"))
    publish(hub, bundles.shipped("default"), "all")
    cohort(hub)
    link, met = sessions.link(hub, accounts.create(hub, "admin", "administrator", PASSWORD)), True
    accounts.create(hub, "stats", "analyst")
    untimed = [route for router in ROUTERS if router is not phone.router for route in router.routes]

    def timed(method, path, **options):
        response = web.request(method, path, **options)
        assert not response.is_error, (path, response.text[-999:])
        route = response.url.path
        untimed[:] = [one for one in untimed if not (method in one.methods and one.path_regex.match(route))]
        return response.elapsed.total_seconds()

    with clinic.serving(hub) as (server, url), httpx.Client(base_url=url, timeout=600) as web:
        open_link(web, link)
        for path in (*WITH_GOAL, *OTHERS, *DOWNLOADS):
            times = [upload(hub, path) or timed("GET", path) for _ in range(1 if path in DOWNLOADS else 7)]
            met &= not (missed := path in WITH_GOAL and statistics.median(times) > GOAL)
            print(
                f"  GET  {path:55}{1000 * statistics.median(times):7.0f} ms{'  MISSED' * missed}", flush=True
            )
        met &= export(web, server, clinic.estimates(hub))
        for path, fields in forms(len(due), flags["P002"][0]).items():
            session = web.cookies[f"emotide_{hub.fleet}"]
            csrf, fields = (
                access.csrf_token(hub, session),
                fields(hub, session) if callable(fields) else fields,
            )
            sheet = {"file": fields.pop("file").encode()} if "file" in fields else None
            seconds = timed("POST", path, data=fields | {"csrf": csrf}, files=sheet)
            print(f"  POST {path:55}{1000 * seconds:7.0f} ms", flush=True)
            if path == "/invite/file":
                print(f"  GET  {'/invite/unused':55}{1000 * timed('GET', '/invite/unused'):7.0f} ms")
        writer = {"Authorization": f"Bearer {tokens.create(hub, 'importer', writes=True)}"}
        seconds = timed("POST", IMPORT, content="participant,arm\nP002,active\n", headers=writer)
        print(f"  POST {IMPORT:55}{1000 * seconds:7.0f} ms")
    assert not untimed, untimed
    return met


if __name__ == "__main__":
    raise SystemExit(sum(not run(hub) for hub in clinic.hubs(__doc__)))
