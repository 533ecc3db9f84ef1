"""The administrators' pages at a phone's width, with long names in them."""

from emotide.protocol import wire
from emotide_hub import server
from emotide_hub.enrolment import participants, studies
from emotide_hub.staff import accounts, tokens
from tests.fleet import Device
from tests.release import bundles
from tests.release.rig import publish
from tests.web.site import NOON, PASSWORD, Clock
from tests.web.tabs import PHONE, window
from tests.web.test_browser import fits

CODE, STUDY, NAME = (
    "Site_Northern_General_000123",
    "Sleep_and_mood_in_later_life_2026",
    "a.long.name@hospital.example.org",
)
PATHS = (
    *("/invite", "/invite/unused", "/studies", "/studies/2", "/devices", "/releases", "/releases/1"),
    *(
        "/accounts",
        "/account",
        "/audit",
        f"/audit?showing={CODE}",
        f"/participants/{CODE}/manage",
        "/nowhere",
    ),
)


def fill(hub):
    studies.create(hub, STUDY)
    account = accounts.create(hub, NAME, "administrator", PASSWORD)
    accounts.create(hub, f"nurse.{NAME}", "clinician")
    tokens.create(hub, "nightly_export_for_the_statistician", account)
    first, second = Device(hub, CODE, study=STUDY).enrol(), Device(hub, "P002").enrol()
    participants.invite(hub, CODE)
    refusal = wire.Outcome(
        publish(hub, bundles.head(), "all"), "refused", "it needs more memory than allowed"
    )
    first.send(
        health=wire.Health(
            "model-1", 54, True, problem="microphone muted", release=wire.ReleaseStatus(0, 1, None, refusal)
        )
    )
    second.send(second.record(NOON, wire.Withdrawal(erase=True)))
    return account


def test_nothing_has_to_be_scrolled_sideways(browser, tmp_path):
    with server.running(tmp_path, now=Clock()) as running, window(browser, running, viewport=PHONE) as tabs:
        page = tabs.sign_in("/account", fill(running.hub))
        assert [path for path in PATHS if page.goto(path) and not fits(page)] == []
