"""What holds for every table, and the tables of flags, notes and devices."""

import html
import re
import typing

import pytest

from emotide import client
from emotide_cli.commands import timeline
from emotide_hub.enrolment import participants
from emotide_hub.store import schema
from emotide_hub.web.tables import TABLES
from tests.web.lives import MODELS, enrol


def note(site, date, text):
    assert site.admin.submit("/participants/P001/notes", date=date, text=text).status_code == 303


def test_the_client_and_the_command_know_every_table():
    assert set(TABLES) <= set(timeline.TABLES) == set(typing.get_args(client.Table))


def test_every_table_is_linked_described_logged_and_kept_from_other_clinicians(site):
    enrol(site.hub, "P001", [0.1] * 3, per_day=20)
    stranger, described = site.clinician("stranger"), site.admin.get("/api/v1/dictionary").json()
    links = re.findall(r'href="(/api/v1/.*?)"', html.unescape(site.admin.get("/participants/P001").text))
    assert {re.match(r"/api/v1/(\w+)", link)[1] for link in links} == set(TABLES)
    assert {*described["raw"], *described["windows"]} == set(TABLES)
    for link in links:
        assert site.admin.get(link).status_code == 200, link
        entry = site.all(schema.audit)[-1]
        assert (entry.action, entry.subject, entry.request) == ("export data", "P001", f"GET {link}")
        assert stranger.get(link).status_code == 404


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("moods?", "there is no table 'moods'; the tables are analysis, estimates,"),
        ("notes?by=day", "the hub gives notes as raw rows only"),
        ("estimates?by=week", "the hub gives estimates by raw or hour or day"),
        ("notes?format=fhir", "notes does not come as FHIR"),
    ],
)
def test_a_table_that_does_not_come_as_asked_says_how_it_does(site, query, cause):
    response = site.admin.get(f"/api/v1/{query}&study=default")
    assert response.status_code == 400 and cause in response.json()["detail"]


def test_notes_come_by_date_on_the_wearers_clock_and_a_new_one_shifts_no_page(any_site):
    enrol(any_site.hub, "P001", [0.1], per_day=5, utc_offset=-480)
    for date, text in (("2026-02-03", "third"), ("2026-02-02", "=first"), ("2026-02-02", "second")):
        note(any_site, date, text)
    admin, path = any_site.admin, "/api/v1/notes?study=default"
    assert admin.rows("notes", study="default")[0] == {
        "start": "2026-02-02T08:00:00.000Z", "participant": "P001", "utc_offset": -480, "date": "2026-02-02",
        "text": "=first", "author": "(operator)", "written": "2026-02-16T12:00:00.000Z", "simulated": True,
    }  # fmt: skip
    assert [row["text"] for row in admin.rows("notes", study="default", since="2026-02-03")] == ["third"]
    assert ",'=first," in admin.get(f"{path}&format=csv").text
    cursor = admin.get(f"{path}&limit=1").json()["next"]
    note(any_site, "2026-02-01", "earlier")
    assert [row["text"] for row in admin.rows("notes", study="default", cursor=cursor)] == ["second", "third"]
    participants.erase(any_site.hub, "P001")
    assert admin.rows("notes", study="default") == []


def test_flags_are_those_of_the_page_and_outlast_its_year(site):
    enrol(site.hub, "P001", [0.1] * 30 + [0.4] * 8, per_day=100, spread=0.1)
    (flag,) = [row for row in site.admin.rows("flags", study="default") if row["measure"] == "share"]
    assert (flag["label"], flag["direction"], flag["since"]) == ("sadness", "up", "2026-02-08")
    assert flag["sentence"] in site.admin.read("/participants/P001") and flag["acknowledged"] is None
    site.admin.submit("/participants/P001/acknowledge", kind="share:+1:sadness", raised=flag["date"])
    site.hub.now.time += 600 * 86_400
    seen = {"acknowledged": "2026-02-16T12:00:00.000Z", "acknowledged_by": "(operator)"}
    (later,) = site.program().rows("flags", study="default")
    assert later == flag | seen | {"ongoing": later["ongoing"]}


def test_devices_give_their_state_and_no_topic(site):
    device = enrol(site.hub, "P001", [])
    (row,) = site.admin.rows("devices", study="default")
    assert (row["status"], row["model"], row["battery"], row["has_voice"]) == ("active", MODELS[0], 80, True)
    assert device.row().name not in str(row)
    participants.erase(site.hub, "P001")
    (row,) = site.admin.rows("devices", study="default")
    assert (row["status"], row["model"]) == ("erasing", None)
