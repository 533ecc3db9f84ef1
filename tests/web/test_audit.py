"""Who has looked at a participant, and finding things in the log."""

import csv

import pytest

from emotide_cli.main import main
from emotide_hub.enrolment import participants, studies
from emotide_hub.staff import audit
from tests.fleet import estimate, store
from tests.web.site import DAY, NOON


def logged(site, **query):
    text = site.admin.get("/audit.csv", params=query).text
    return [(row["actor"], row["action"]) for row in csv.DictReader(text.splitlines())][::-1]


def test_who_has_looked_lists_exactly_the_exports_that_held_the_participant(any_site):
    site, admin = any_site, any_site.admin
    store(site.hub, "P001", [(NOON - 60, estimate())])
    store(site.hub, "P002", [(NOON - 3 * DAY, estimate()), (NOON - 60, estimate())])
    nurse = site.clinician("nurse", "P001")
    exports = [
        (admin, "estimates?study=default&format=csv", {"P001", "P002"}),
        (admin, "estimates?study=default&format=jsonl&before=2026-02-15", {"P002"}),
        (admin, "estimates?study=default&limit=1", {"P001"}),
        (admin, "reports?study=default&format=csv", set()),
        (admin, "estimates?study=default&format=fhir", {"P001", "P002"}),
        (admin, "estimates?study=default&since=never", set()),
        (admin, "participants", {"P001", "P002"}),
        (nurse, "estimates?study=default&format=csv", {"P001"}),
        (nurse, "estimates?participant=P002", set()),
    ]
    for visitor, address, held in exports:
        text = visitor.get(f"/api/v1/{address}").text
        assert visitor is nurse or held == {code for code in ("P001", "P002") if code in text}
    store(site.hub, "P003", [(NOON - 60, estimate())])
    studies.create(site.hub, "Sleep")
    participants.change_study(site.hub, "P002", "Sleep")
    with site.hub.read() as connection:
        for code in ("P001", "P002", "P003"):
            found = [entry.request for entry in audit.entries(connection, showing=code)]
            assert found[::-1] == [f"GET /api/v1/{address}" for _, address, held in exports if code in held]


@pytest.mark.parametrize(
    "path", ["/", "/devices", "/releases", "/participants/P001", "/participants/P001/manage"]
)
def test_who_has_looked_lists_each_page_that_showed_them_and_no_refusal(site, path):
    for code in ("P001", "P002"):
        store(site.hub, code, [(NOON - 60, estimate())])
    site.clinician("other", "P002").get(path)
    site.admin.get(path)
    site.admin.get("/studies")
    assert [actor for actor, _ in logged(site, showing="P001")] == ["(operator)"]


def test_a_search_ignores_case_and_finds_an_invite_from_a_sheet(any_site):
    sheet = "participant\n" + "\n".join(f"Émile{number}" for number in range(200))
    any_site.admin.submit("/invite/file", {"file": sheet.encode()})
    any_site.clinician("nurse").get("/account")
    assert logged(any_site, matching="ÉMILE199") == [("(operator)", "invite from file")]
    assert logged(any_site, matching=" Nurse") == [("nurse", "view account")]


def test_the_commands_that_admit_and_release_are_logged(site):
    commands = (
        "hub invite P001",
        "hub token",
        "release publish is09 --to all",
        "release halt",
        "release rollback",
    )
    for command in commands:
        assert main([*command.split(), "--data", str(site.hub.data)]) == 0
    assert [action for _, action in logged(site, matching="Release 1")] == [
        "publish release",
        "halt release",
        "roll back release",
    ]
    assert logged(site, matching="p001") == [("(operator)", "invite participant")]
    assert "Create token" in site.admin.read("/audit")


def test_the_log_of_one_name_is_paged_without_gaps_or_repeats(any_site):
    store(any_site.hub, "P001", [])
    kinds = [("P001", "x", []), ("nurse", "P001", []), ("nurse", "default", ["P001", "P002"])]
    kinds += [("P001", "P001", ["P001"]), ("nurse", "default", []), ("nurse", "P002", ["P002", "P003"])]
    for actor, subject, people in kinds * 5:
        audit.record(
            any_site.hub, people, actor=actor, subject=subject, action="", address="", request="", status=200
        )
    found = [None]
    with any_site.hub.read() as connection:
        while page := audit.entries(connection, matching="P001", before=found[-1], limit=3):
            found += [entry.id for entry in page]
    assert found[1:] == [number for number in range(30, 0, -1) if (number - 1) % 6 < 4]
