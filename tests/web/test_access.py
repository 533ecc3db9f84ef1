import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.staff import accounts, sessions, throttle, tokens
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_hub.web import app, guard
from tests.fleet import estimate, store
from tests.web.site import NOON, PASSWORD, Visitor, open_link, text_of

OPEN = {
    ("GET", "/sign-in"),
    ("POST", "/sign-in"),
    ("GET", "/enter"),
    ("POST", "/enter"),
    ("GET", "/enter.js"),
    ("GET", "/app/{name:path}"),
    ("SOCKET", "/app/mqtt"),  # the broker behind it has its own logins
}
ANY_MEMBER = {
    "/", "/sign-out", "/pulse", "/scripts/{file}.js", "/account", "/account/password", "/account/tokens",
    "/account/two-factor/start", "/account/two-factor/confirm", "/account/two-factor/remove",
    "/account/digest", "/account/digest/trial", "/alerts", "/overview",
    "/api/v1/participants", "/api/v1/dictionary", "/api/v1/openapi.json",
}  # fmt: skip
NAMES = {"participant": "P002", "table": "estimates", "file": "forms", "name": "other"}


def routes(site):
    """Each route's method, pattern and an address that names P002 or the first of something."""
    assert len(site.app.routes) in (len(app.ROUTERS), sum(len(router.routes) for router in app.ROUTERS))
    for route in (route for router in app.ROUTERS for route in router.routes):
        address = re.sub(r"{(\w+)}", lambda name: NAMES.get(name[1], "1"), route.path)
        for method in getattr(route, "methods", ["SOCKET"]):
            if (method, route.path) not in OPEN:
                yield method, route.path, address + "?participant=P002" * ("{table}" in route.path)


def contents(site):
    changing = ("audit", "audit_groups", "sessions", "overviews", "sign_in_attempts")
    return {name: site.all(table) for name, table in schema.metadata.tables.items() if name not in changing}


@pytest.fixture
def clinic(site):
    for code in ("P002", "P001"):
        store(site.hub, code, [(NOON - 60, estimate("sadness"))])
    other = site.clinician("other", "P002")
    tokens.create(site.hub, "theirs", other.account)
    other.submit("/participants/P002/notes", date="2026-02-16", text="private")
    return site


def test_every_route_turns_a_stranger_away(clinic):
    before, stranger = contents(clinic), Visitor(clinic)
    stranger.get("/sign-in")  # which gives a cookie, and with it a valid CSRF token
    walked = list(routes(clinic))
    assert len(walked) > 40
    for method, _, address in walked:
        response = stranger.get(address) if method == "GET" else stranger.submit(address)
        if address.startswith("/api"):
            assert response.status_code == 401, address
        else:
            assert (response.status_code, response.headers["location"].split("?")[0]) == (303, "/sign-in"), (
                address
            )
    assert {stranger.get(path).status_code for path in ("/docs", "/redoc", "/openapi.json")} == {404}
    assert contents(clinic) == before


def test_every_route_keeps_a_clinician_from_other_participants_and_from_administration(clinic):
    clinician = clinic.clinician("own", "P001")
    before = contents(clinic)
    fields = {"code": "P002", "date": "2026-02-16", "text": "x", "participant": "P003", "to": "all"}
    for method, pattern, address in routes(clinic):
        if pattern == "/sign-out":
            continue
        response = clinician.get(address) if method == "GET" else clinician.submit(address, **fields)
        if pattern in ANY_MEMBER:
            assert "P002" not in response.text and "theirs" not in response.text, address
        else:
            assert response.status_code in (403, 404), address
    assert contents(clinic) == before
    assert clinician.submit("/participants/P001/notes/1/delete").status_code == 404
    assert clinician.get("/participants/P001/manage").status_code == 403
    assert (
        clinician.get("/participants/P002").text.replace("P002", "P009")
        == clinician.get("/participants/P009").text
    )
    for reader in (clinician, clinic.program(clinician.account)):
        assert [row["participant"] for row in reader.rows(study="default")] == ["P001"]


def test_every_form_needs_its_own_sessions_csrf_token(clinic):
    before = contents(clinic)
    theirs = re.search(r'name="csrf" value="(\w+)"', clinic.signed_in(None).get("/").text)[1]
    posts = [
        address
        for method, _, address in routes(clinic)
        if method == "POST" and not address.startswith("/api")
    ]
    for address in [*posts, "/sign-in", "/enter"]:
        for token in ({}, {"csrf": theirs}, {"csrf": "é"}):
            assert clinic.admin.post(address, data={"code": "P002", **token}).status_code == 403, address
    clinic.admin.headers["Sec-Fetch-Site"] = "same-site"
    assert clinic.admin.submit("/participants/P002/manage/withdraw").status_code == 403
    assert contents(clinic) == before


def test_a_token_reads_the_api_and_nothing_else(clinic):
    program = clinic.program()
    for method, _, address in routes(clinic):
        assert program.request(method, address).status_code in (
            (200,) if address.startswith("/api") and method == "GET" else (303, 403)
        )


def test_every_view_and_export_is_logged_and_so_is_a_refusal(clinic):
    for method, pattern, address in routes(clinic):
        if method == "GET" and not pattern.endswith((".js", "/pulse")):
            count = len(clinic.all(schema.audit))
            clinic.admin.get(address)
            (entry,) = clinic.all(schema.audit)[count:]
            assert (entry.actor, entry.request) == ("(operator)", f"GET {address}")
            assert (entry.subject == "P002") == ("P002" in address)
    clinic.program(clinic.clinician("own").account).get("/api/v1/reports?participant=P002&format=csv")
    assert clinic.all(schema.audit)[-1][2:8] == (
        "own", "testclient", "export data", "P002",
        "[token script] GET /api/v1/reports?participant=P002&format=csv", 404,
    )  # fmt: skip
    assert "own testclient Export data Refused P002" in clinic.admin.read("/audit?matching=own")
    assert clinic.admin.get("/audit.csv?matching=own").text.count("\n") == 2


def test_a_query_cannot_disguise_what_was_looked_at(clinic):
    clinic.admin.get("/participants/P002?subject=P001&participant=P001")
    assert clinic.all(schema.audit)[-1].subject == "P002"


def test_secrets_are_stored_hashed_and_a_revoked_token_stops_working(any_site):
    page = any_site.admin.submit("/account/tokens", name="R").text
    secret = re.search(r"emotide_[\w-]{43}", page)[0]
    accounts.create(any_site.hub, "admin", "administrator", PASSWORD)
    link = sessions.link(any_site.hub)
    open_link(Visitor(any_site), link)
    stored = repr([any_site.all(table) for table in schema.metadata.tables.values()])
    assert "$argon2id$" in stored
    assert not any(text in stored for text in (secret, PASSWORD, link[7:], *any_site.admin.cookies.values()))
    program = Visitor(any_site, headers={"Authorization": f"Bearer {secret}"})
    assert program.get("/api/v1/participants").status_code == 200
    assert secret not in any_site.admin.get("/account").text
    any_site.admin.submit("/account/tokens/1/revoke")
    assert program.get("/api/v1/participants").status_code == 401


def sign_in(site, name, password, address="10.0.0.1", **fields):
    visitor = Visitor(site, client=(address, 1))
    visitor.get("/sign-in")
    visitor.first_cookie = visitor.cookies[visitor.cookie]
    return visitor, visitor.submit("/sign-in", name=name, password=password, **fields)


def test_signing_in_and_out(site):
    assert "no accounts yet" in Visitor(site).read("/sign-in")
    accounts.create(site.hub, "Admin", "administrator", PASSWORD)
    visitor, response = sign_in(site, " ADMIN", PASSWORD, next="/studies")
    assert response.headers["location"] == "/studies"
    assert "HttpOnly" in response.headers["set-cookie"] and "SameSite=lax" in response.headers["set-cookie"]
    assert visitor.cookies[visitor.cookie] != visitor.first_cookie
    assert visitor.get("/studies").status_code == 200
    visitor.submit("/sign-out")
    assert visitor.get("/studies").headers["location"] == "/sign-in?next=%2Fstudies"
    assert sign_in(site, "admin", PASSWORD, next="//elsewhere.example")[1].headers["location"] == "/"
    assert "Secure" in Visitor(site, base_url="https://testserver").get("/sign-in").headers["set-cookie"]


def test_guessing_is_limited_even_in_parallel_without_locking_the_owner_out(any_site):
    accounts.create(any_site.hub, "admin", "administrator", PASSWORD)
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda _: sign_in(any_site, "admin", "wrong")[1].status_code, range(8)))
    assert set(statuses) == {401, 429} and statuses.count(401) <= 5
    for _ in range(5 - statuses.count(401)):
        sign_in(any_site, "admin", "wrong")
    assert "Too many wrong passwords" in text_of(sign_in(any_site, "admin", PASSWORD)[1], 429)
    assert sign_in(any_site, "admin", PASSWORD, "10.0.0.2")[1].status_code == 303
    any_site.hub.now.time += throttle.LIMIT_SECONDS + 1
    assert sign_in(any_site, "admin", PASSWORD)[1].status_code == 303


def test_an_unknown_name_is_answered_like_a_wrong_password_and_not_logged(site):
    assert "The name or the password is wrong" in text_of(sign_in(site, "typed-password", "")[1], 401)
    assert not site.all(schema.audit)


def test_a_link_works_once_and_sessions_and_links_expire(any_site):
    path, late = sessions.link(any_site.hub, next="/studies"), sessions.link(any_site.hub)
    first, second = Visitor(any_site), Visitor(any_site)
    second.cookies.set(second.cookie, path.removeprefix("/enter#"), "testserver.local")
    assert second.get("/").status_code == 303  # a link is not a session
    assert open_link(first, path).headers["location"] == "/studies"
    assert "has been used" in text_of(open_link(second, path), 401)
    assert first.get("/").status_code == 200
    any_site.hub.now.time += sessions.LINK_SECONDS + 1
    assert first.get("/").status_code == 303
    assert open_link(first, late).status_code == 401


def test_a_new_clinician_chooses_a_password_and_a_disabled_one_is_shut_out(site):
    link = re.search(r"/enter#[\w-]+", site.admin.submit("/accounts", name="nurse", role="clinician").text)[0]
    scanner, nurse = Visitor(site), Visitor(site)
    open_link(scanner, link)
    open_link(nurse, link)
    assert nurse.get("/").headers["location"] == "/account"
    assert nurse.get("/api/v1/participants").status_code == 401
    assert "12 to 256" in text_of(nurse.submit("/account/password", password="short", again="short"), 400)
    nurse.submit("/account/password", password=PASSWORD, again=PASSWORD)
    assert "No participants yet" in nurse.read("/")
    assert (scanner.get("/account").status_code, open_link(scanner, link).status_code) == (303, 401)
    changed = nurse.submit("/account/password", current="wrong", password=PASSWORD * 2, again=PASSWORD * 2)
    assert "current password is wrong" in text_of(changed, 400)
    program = site.program(1)
    site.admin.submit("/accounts/nurse/disable")
    assert (nurse.get("/").status_code, program.get("/api/v1/participants").status_code) == (303, 401)
    assert sign_in(site, "nurse", PASSWORD)[1].status_code == 401


def test_a_restore_lets_nobody_back_in(site, tmp_path):
    site.clinician("nurse")
    token = tokens.create(site.hub, "script")
    back_up(site.hub, tmp_path / "backup.zip")
    assert accounts.authenticate(site.hub, "nurse", PASSWORD, "")
    accounts.disable(site.hub, "nurse")
    restore(tmp_path / "backup.zip", tmp_path / "again")
    with Hub.open(tmp_path / "again") as hub:
        assert accounts.authenticate(hub, "nurse", PASSWORD, "") is tokens.viewer(hub, token) is None


def test_an_administrator_cannot_shut_themselves_out(site):
    admin = site.signed_in(accounts.create(site.hub, "admin", "administrator", PASSWORD))
    assert (
        admin.submit("/accounts/ADMIN/disable").status_code
        == admin.submit("/accounts/admin/reset").status_code
        == 400
    )


def test_oversized_and_malformed_requests_are_refused(any_site):
    admin = any_site.admin
    assert "larger than the limit" in text_of(
        admin.submit("/invite/file", {"file": b"x" * (guard.MAX_BODY + 1)}), 413
    )
    assert (
        admin.get("/participants/a%00b").status_code
        == admin.get("/?search=" + "x" * 5_000).status_code
        == 400
    )
    assert admin.submit("/studies", name="a\0b").status_code == 400
    assert admin.get(f"/studies/{2**70}").status_code == 400
    headers = admin.get("/").headers
    assert (
        "script-src 'self';" in headers["content-security-policy"] and headers["cache-control"] == "no-store"
    )


def test_a_parameter_given_twice_is_refused_rather_than_half_answered(clinic):
    answer = clinic.admin.get("/api/v1/estimates?participant=P001&participant=P002")
    assert (answer.status_code, answer.json()) == (400, {"detail": "give participant once"})


def test_a_link_keeps_its_period_through_sign_in(clinic):
    visitor, link = Visitor(clinic), "/participants/P002?days=7&until=2026-02-01"
    form = visitor.get(link, follow_redirects=True).text
    next = html.unescape(re.search(r'name="next" value="(.*?)"', form)[1])
    assert visitor.submit("/sign-in", name="other", password=PASSWORD, next=next).headers["location"] == link


def test_an_accounts_log_shows_who_made_it_however_its_name_was_typed(site):
    site.admin.submit("/accounts", name=" Nurse", role="clinician")
    assert "Create account" in site.admin.read("/audit?matching=nurse")
