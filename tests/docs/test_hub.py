"""docs/hub.md: its first steps, its spreadsheet and its limits."""

import os
import signal
import subprocess

import httpx
import pytest

from emotide_hub.staff import accounts
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.docs.manual import environment, examples, fill_in, text
from tests.fleet import Device
from tests.needs import free_port
from tests.web.site import PASSWORD, SETTINGS, Clock, Site, text_of

PAGE = "docs/hub.md"


@pytest.fixture
def site(tmp_path):
    with Hub.open(tmp_path, now=Clock()) as hub:
        yield Site(hub)


def test_the_first_steps_serve_a_hub_with_an_administrator(tmp_path):
    (script,) = examples(PAGE, "sh")
    script = fill_in(script, {"serve": f"serve --port {free_port()} --broker-port {free_port()}"})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(["bash", "-ec", script], cwd=tmp_path, env=environment(), **pipes) as shell:
        try:
            print(PASSWORD, file=shell.stdin, flush=True)
            address = next(line for line in shell.stdout if "Serving" in line).split()[1].rstrip(",")
            assert "Password" in text_of(httpx.get(address, follow_redirects=True, trust_env=False))
        finally:
            os.killpg(shell.pid, signal.SIGTERM)
    with Hub.open(tmp_path / "hub") as hub:
        assert accounts.authenticate(hub, "admin", PASSWORD, "127.0.0.1")


def test_the_spreadsheet_invites_each_participant_for_their_clinicians(site):
    (sheet,) = examples(PAGE, "csv")
    staff = [site.clinician(name) for name in ("nurse", "doctor")]
    assert "2 invites" in text_of(site.admin.invite("/invite/file", {"file": sheet.encode()}))
    nurse, doctor = (
        {row["participant"]: row["ends"] for row in each.get("/api/v1/participants").json()} for each in staff
    )
    assert (nurse, doctor) == ({"P001": "2030-04-01T00:00:00.000Z", "P002": None}, {"P002": None})


@pytest.mark.parametrize(
    ("path", "others", "field", "limit"),
    [
        ("/invite", {}, "participant", 64),
        ("/accounts", {"role": "clinician"}, "name", 64),
        ("/account/tokens", {}, "name", 64),
        ("/studies", {}, "name", 100),
        ("/studies/1", SETTINGS, "crisis_contact", 500),
        ("/studies/1", SETTINGS, "consent_text", 20_000),
        ("/participants/P001/notes", {"date": "2199-12-31"}, "text", 2_000),
    ],
)
def test_text_is_taken_up_to_its_limit_and_refused_past_it(site, path, others, field, limit):
    Device(site.hub)
    assert f" {limit:,}" in text(PAGE).split("## Limits")[1]
    assert f"{limit:,}" in text_of(site.admin.submit(path, **others | {field: "é" * (limit + 1)}), 400)
    assert site.admin.submit(path, **others | {field: "é" * limit}).status_code < 400


def test_the_other_limits_are_named_when_they_are_passed(site):
    Device(site.hub)
    admin, sheet = site.admin, "participant\n" + "".join(f"N{number}\n" for number in range(501))
    newcomer = site.signed_in(accounts.create(site.hub, "new", "clinician"))
    for answer, limit in (
        (admin.invite("/invite/file", {"file": sheet.encode()}), "500"),
        (admin.invite("/invite/file", {"file": bytes(2_000_001)}), "2,000,000"),
        (admin.submit("/studies", {"file": b""}, name="x" * (2**20 + 1)), "1024KB"),
        (admin.submit("/studies", {"file": b""}, name=["x"] * 2_000), "2000"),
        (admin.submit("/studies/1", **SETTINGS | {"classes": ",".join("abcdefghi")}), "2 to 8"),
        (admin.submit("/studies/1", **SETTINGS | {"classes": "a," + "b" * 65}), "64"),
        (admin.invite("/invite", participant="N1", end="2200-01-01"), "2199"),
        (newcomer.submit("/account/password", password="x" * 257, again="x" * 257), "256"),
        (admin.get("/?search=" + "x" * 4_000), "4,000"),
        (admin.get("/participants/P001?days=367"), "366"),
        (admin.get("/api/v1/estimates?participant=P001&limit=10001"), "10000"),
    ):
        assert answer.is_client_error and limit in text_of(answer, answer.status_code)
    assert len(site.all(schema.participants)) == len(site.all(schema.studies)) == 1
