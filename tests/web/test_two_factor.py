"""Two-factor sign-in. The app is played by cryptography's TOTP, not by the library that the hub uses."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from emotide_cli.main import main
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.staff import accounts, factors, sessions, throttle
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.fleet import estimate, store
from tests.web.site import DAY, NOON, PASSWORD, Site, Visitor, open_link, text_of
from tests.web.test_access import contents, routes, sign_in

RECOVERY = r"\b\w{4}-\w{4}-\w{4}\b"


def app_code(key, time):
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(time).decode()


def start(visitor):
    page = visitor.submit("/account/two-factor/start", current=PASSWORD).text
    return re.search(r"secret=(\w+)", page)[1], re.search(r'name="ticket" value="(\w+)"', page)[1]


def set_up(visitor):
    """Gives the key and the recovery codes, and lets the code that was used pass."""
    key, ticket = start(visitor)
    done = visitor.submit("/account/two-factor/confirm", ticket=ticket, code=app_code(key, visitor.hub.now()))
    visitor.hub.now.time += 30
    return key, re.findall(RECOVERY, text_of(done))


def with_code(site, code, address="10.0.0.1"):
    visitor, _ = sign_in(site, "nurse", PASSWORD, address)
    return visitor.submit("/sign-in", code=code).status_code


def test_a_password_alone_opens_no_route_and_with_the_code_leads_on(site):
    store(site.hub, "P002", [(NOON - 60, estimate())])
    key, _ = set_up(site.clinician("nurse", role="administrator"))
    visitor, answer = sign_in(site, "nurse", PASSWORD, next="/studies")
    assert "Code for nurse" in visitor.read(answer.headers["location"])
    before, waiting = contents(site), visitor.cookies[visitor.cookie]
    for method, _, address in routes(site):
        answer = visitor.get(address) if method == "GET" else visitor.submit(address)
        assert answer.status_code == 401 or answer.headers["location"].startswith("/sign-in"), address
    assert contents(site) == before
    code = app_code(key, site.hub.now())
    assert (
        visitor.submit("/sign-in", code=f"{code[:3]} {code[3:]}", next="/studies").headers["location"]
        == "/studies"
    )
    assert visitor.get("/studies").status_code == 200
    assert sessions.viewer(site.hub, waiting) is sessions.awaited(site.hub, waiting) is None
    visitor.submit("/account/password", current=PASSWORD, password=PASSWORD * 2, again=PASSWORD * 2)
    assert visitor.get("/studies").status_code == 200


def test_no_code_works_twice_even_in_parallel_and_none_is_stored(any_site):
    key, recovery = set_up(any_site.clinician("nurse"))
    now = any_site.hub.now()
    assert len(set(recovery)) == 10
    assert with_code(any_site, app_code(key, now - 30)) == 401  # it confirmed the set-up
    for code in (app_code(key, now), recovery[0].upper()):
        with ThreadPoolExecutor(2) as pool:
            assert sorted(pool.map(factors.spend, [any_site.hub] * 2, ["nurse"] * 2, [code] * 2)) == [
                False,
                True,
            ]
    assert [with_code(any_site, app_code(key, now + ahead)) for ahead in (60, 30, 0)] == [401, 303, 401]
    stored = repr([any_site.all(table) for table in schema.metadata.tables.values()])
    assert not any(secret in stored for secret in (key, recovery[1], recovery[1].replace("-", "")))


def test_guessing_is_limited_from_any_address_and_the_password_does_not_lift_that(site):
    key, _ = set_up(site.clinician("nurse"))
    for _ in range(4):
        assert [with_code(site, "é\N{ARABIC-INDIC DIGIT ONE}", f"10.0.0.{n}") for n in range(6)] == [
            401
        ] * 5 + [429]
        site.hub.now.time += throttle.LIMIT_SECONDS + 1
    assert with_code(site, app_code(key, site.hub.now())) == 429
    assert sum(entry.request.endswith("second factor") for entry in site.all(schema.audit)) == 20
    site.hub.now.time += DAY
    assert with_code(site, app_code(key, site.hub.now())) == 303


def test_the_code_must_follow_the_password_soon(site):
    key, _ = set_up(site.clinician("nurse"))
    visitor, _ = sign_in(site, "nurse", PASSWORD)
    site.hub.now.time += sessions.CODE_SECONDS + 1
    assert "start again" in text_of(visitor.submit("/sign-in", code=app_code(key, site.hub.now())), 401)


def test_setting_up_takes_the_password_and_a_code_and_ends_other_sessions(site):
    nurse = site.clinician("nurse")
    elsewhere, confirm = site.signed_in(nurse.account), "/account/two-factor/confirm"
    for action in ("start", "remove"):
        assert "password is wrong" in text_of(
            nurse.submit(f"/account/two-factor/{action}", current="no"), 400
        )
    key, ticket = start(nurse)
    code = app_code(key, site.hub.now())
    assert "not the app's code" in text_of(nurse.submit(confirm, ticket=ticket, code="12"), 400)
    for visitor, sent in ((elsewhere, ticket), (nurse, "zé"), (nurse, "")):
        assert "out of date" in text_of(visitor.submit(confirm, ticket=sent, code=code), 400)
    assert not site.all(schema.second_factors)
    old_key, old_recovery = set_up(nurse)  # in another tab
    assert "out of date" in text_of(nurse.submit(confirm, ticket=ticket, code=code), 400)
    assert (nurse.get("/").status_code, elsewhere.get("/").status_code) == (200, 303)
    _, recovery = set_up(nurse)
    tried = (app_code(old_key, site.hub.now()), old_recovery[0], recovery[0])
    assert [with_code(site, code) for code in tried] == [401, 401, 303]
    assert "9 recovery codes left" in nurse.read("/account")
    nurse.submit("/account/two-factor/remove", current=PASSWORD)
    assert sign_in(site, "nurse", PASSWORD)[0].get("/").status_code == 200


def test_a_requirement_holds_open_sessions_and_tokens_until_they_have_set_it_up(site):
    store(site.hub, "P002", [(NOON - 60, estimate())])
    boss, other = (site.clinician(name, role="administrator") for name in ("boss", "other"))
    program = site.program(other.account)
    assert "your own" in text_of(boss.submit("/accounts/two-factor", required=""), 400)
    set_up(boss)
    boss.submit("/accounts/two-factor", required="")
    before = contents(site)
    for method, pattern, address in routes(site):
        if not re.match("/(sign-out|pulse|scripts|account$|account/(password|two-factor))", pattern):
            answer = other.get(address) if method == "GET" else other.submit(address)
            assert answer.status_code == 403 or answer.headers["location"] == "/account", address
    assert contents(site) == before
    assert "requires two-factor" in program.get("/api/v1/participants").json()["detail"]
    assert "This hub requires it" in other.read("/account")
    assert site.program().get("/api/v1/participants").is_success and site.admin.get("/").is_success
    set_up(other)
    assert other.get("/").is_success and program.get("/api/v1/participants").is_success
    assert "requires" in text_of(other.submit("/account/two-factor/remove", current=PASSWORD), 400)


def test_a_reset_link_does_not_get_round_the_second_factor(site):
    key, _ = set_up(site.clinician("nurse"))
    visitor = Visitor(site)
    assert open_link(visitor, accounts.reset(site.hub, "nurse")).headers["location"].startswith("/sign-in")
    visitor.submit("/account/password", password=PASSWORD, again=PASSWORD)
    assert site.all(schema.accounts)[0].password_hash is None
    visitor.submit("/sign-in", code=app_code(key, site.hub.now()))
    assert "Choose a password" in visitor.read("/account")


@pytest.mark.parametrize("helper", ["administrator", "operator"])
def test_someone_who_lost_their_phone_and_their_codes_is_let_back_in(site, helper, capsys):
    nurse = site.clinician("nurse")
    set_up(nurse)
    if helper == "administrator":
        site.admin.submit("/accounts/nurse/lost-phone")
        visitor, _ = sign_in(site, "nurse", PASSWORD)
    else:
        main(["hub", "recover", "nurse", "--lost-phone", "--data", str(site.hub.data)])
        open_link(
            visitor := Visitor(site), capsys.readouterr().out.strip().removeprefix(site.hub.config.origin)
        )
    assert (visitor.get("/account").status_code, nurse.get("/account").status_code) == (200, 303)
    assert ("remove second factor", "nurse") in [
        (each.action, each.subject) for each in site.all(schema.audit)
    ]


def test_a_restore_brings_back_no_lost_phone_or_used_code_and_keeps_the_requirement(site, tmp_path):
    set_up(site.clinician("nurse"))
    factors.require(site.hub, True)
    back_up(site.hub, tmp_path / "backup.zip")
    restore(tmp_path / "backup.zip", tmp_path / "again")
    with Hub.open(tmp_path / "again") as hub:
        restored = Site(hub)
        assert restored.all(schema.second_factors) == restored.all(schema.recovery_codes) == []
        open_link(visitor := Visitor(restored), accounts.reset(hub, "nurse"))
        visitor.submit("/account/password", password=PASSWORD, again=PASSWORD)
        assert visitor.get("/").headers["location"] == "/account"
