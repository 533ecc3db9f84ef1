import base64
import html
import re

import pytest

from emotide.protocol import wire
from emotide_hub.store import schema
from emotide_hub.sync import ingest
from tests.fleet import Device, estimate, store
from tests.release import bundles
from tests.release.rig import publish
from tests.web.site import DAY, NOON, SETTINGS, TODAY, text_of


def codes(response):
    assert response.status_code == 200, text_of(response, response.status_code)
    return [html.unescape(code) for code in re.findall(r'class="secret">(.*?)<', response.text)]


def desired(device):
    device.hello()
    return device.desired


def test_a_studys_settings_reach_its_devices_and_no_others(any_site):
    admin = any_site.admin
    address = admin.submit("/studies", name="Sleep").headers["location"]
    inside, outside = (
        Device(any_site.hub, "P001", study="Sleep").enrol(),
        Device(any_site.hub, "P002").enrol(),
    )
    assert admin.submit(address, **SETTINGS).status_code == 303
    assert "0 of 1 active device confirmed" in admin.read(address)
    settings = desired(inside).settings
    assert (settings.consent_text, settings.classes) == (
        "One line.\nAnother.",
        ("sadness", "neutral"),
    )
    assert (settings.prompts.per_day, settings.prompts.gap_minutes, settings.hide_timeline) == (3, 90.5, True)
    assert desired(outside).settings == wire.Settings()
    for change, cause in (
        ({"classes": "calm"}, "2 to 8 classes"),
        ({"name:sadness": "Neutral"}, "the same name"),
        ({"quiet_from": "24"}, "from 0 to 23"),
        ({"per_day": "many"}, "must be a whole number"),
        ({"per_day": "inf"}, "Most prompts a day"),
        ({"sync_seconds": "nan"}, "Seconds between uploads"),
        ({"consent_text": " "}, "is empty"),
        ({"consent_text": "x" * 20_001}, "the limit is 20,000"),
        ({"crisis_contact": "x" * 501}, "the limit is 500"),
    ):
        assert cause in text_of(admin.submit(address, **SETTINGS | change), 400)
    assert desired(inside).settings == settings


def test_an_invite_enrols_a_device_with_its_end_date_and_clinician(site):
    nurse = site.clinician("nurse")
    response = site.admin.invite(
        "/invite", participant=" P 01 ", end="2026-02-17", clinician="nurse", utc_offset="-300"
    )
    assert "loopback" in text_of(response) and 'src="data:image/png' in response.text
    device = Device(site.hub, code=codes(response)[0]).enrol()
    assert device.desired.ends_ms == 1000 * ((TODAY + 2) * DAY + 5 * 3600)
    assert 'href="/participants/P%2001"' in nurse.get("/").text
    assert 'value="2026-02-17"' in site.admin.get("/participants/P%2001/manage").text
    for again in ("P 01", "p 01"):
        assert "P 01 exists already" in text_of(site.admin.invite("/invite", participant=again), 400)
    site.admin.submit("/participants/P%2001/manage/end", end="")
    site.admin.submit("/participants/P%2001/manage/clinicians")
    assert desired(device).ends_ms is None and "No participants yet" in nurse.read("/")


def test_a_sheet_invites_everyone_or_nobody(any_site):
    nurse = any_site.clinician("nurse")

    def upload(last_row):
        text = f"\ufeffParticipant;End date;Clinician;Phone\r\nP001;25.03.2026;Nurse;1\r\n{last_row}\r\n"
        return any_site.admin.invite("/invite/file", {"file": text.encode()}, study="default")

    assert "no account named 'nobody'" in text_of(upload("P002;;nobody;"), 400)
    assert "has passed" in text_of(upload("P002;15.02.2026;;"), 400)
    assert any_site.all(schema.participants) == []
    response = upload("P002;;;")
    assert "not stored: phone" in text_of(response)
    sheet = base64.b64decode(re.search(r'text/csv;base64,([^"]*)', response.text)[1]).decode("utf-8-sig")
    assert [line.split(",")[:2] for line in sheet.splitlines()[1:]] == [
        *map(list, zip(("P001", "P002"), codes(response), strict=True))
    ]
    assert [row["participant"] for row in nurse.get("/api/v1/participants").json()] == ["P001"]


def test_a_corrected_sheet_takes_a_participant_from_the_wrong_clinician(any_site):
    wrong, right = any_site.clinician("wrong"), any_site.clinician("right")
    for names in ("wrong", "right Right"):
        codes(
            any_site.admin.invite("/invite/file", {"file": f"participant,clinicians\nP001,{names}".encode()})
        )
    assert [len(each.get("/api/v1/participants").json()) for each in (wrong, right)] == [0, 1]


@pytest.mark.parametrize("hours", [-10, 0, 13])
def test_the_last_day_is_shown_as_it_was_typed_before_the_device_is_heard(site, hours):
    site.admin.invite("/invite", participant="P001", end="2026-03-01", utc_offset=60 * hours)
    assert 'value="2026-03-01"' in site.admin.get("/participants/P001/manage").text


def test_a_device_is_replaced_and_revoked_only_through_its_own_participant(site):
    old, other = Device(site.hub, "P001").enrol(), Device(site.hub, "P002").enrol()
    address = "/participants/P001/manage/devices"
    assert [
        site.admin.submit(f"{address}/2/{verb}").status_code for verb in ("revoke", "clear", "replace")
    ] == [404, 404, 404]
    new = Device(site.hub, code=codes(site.admin.invite(f"{address}/1/replace"))[0]).enrol()
    site.admin.submit(f"{address}/3/revoke")
    assert "Erasure pending" in site.admin.read("/devices")
    assert [desired(device).order for device in (old, new, other)] == ["stop", "erase", "run"]


def test_withdrawal_keeps_the_data_and_erasure_leaves_only_the_audit_log(any_site):
    admin, device = any_site.admin, Device(any_site.hub, "P001").enrol()
    store(any_site.hub, "P001", [(NOON - 9, estimate())])
    admin.submit("/participants/P001/notes", date="2026-02-16", text="private")
    admin.submit("/participants/P001/manage/withdraw")
    assert "Stop pending" in admin.read("/participants/P001") and len(admin.rows(participant="P001")) == 1
    assert "Nothing was erased" in text_of(admin.submit("/participants/P001/manage/erase", code="P002"), 400)
    admin.submit("/participants/P001/manage/erase", code="P001")
    for path in ("/", "/participants/P001", "/participants/P001/manage"):
        assert "Erasure pending" in admin.read(path)
    assert admin.submit("/participants/P001/notes", date="2026-02-16", text="late").status_code == 400
    assert (
        admin.rows(participant="P001") == any_site.all(schema.notes) == any_site.all(schema.overviews) == []
    )
    assert "private" not in repr(any_site.all(schema.audit)) and "Erase participant" in admin.read(
        "/audit?matching=P001"
    )
    device.ask(wire.Farewell())
    assert "pending" not in admin.read("/")


def test_a_release_is_followed_widened_halted_and_rolled_back(site):
    admin, fleet = site.admin, [Device(site.hub, f"P00{number}").enrol() for number in (1, 2, 3)]
    assert "No releases yet" in admin.read("/releases")
    number = publish(site.hub, bundles.head(1), "P001,P002")
    running, refused = (
        wire.Outcome(number, "running", None, 10, 6, 8),
        wire.Outcome(number, "refused", "<b>too slow"),
    )
    fleet[0].send(health=wire.Health(release=wire.ReleaseStatus(number, number, running)))
    fleet[1].send(health=wire.Health(release=wire.ReleaseStatus(0, number, None, refused)))
    address = f"/releases/{number}"
    text = admin.read(address)
    assert "1 of 2 devices passed probation" in text and "refused <b>too slow" in text and "60% → 80%" in text
    assert "widened only by force" in text_of(admin.submit(f"{address}/widen", to="all"), 400)
    admin.submit(f"{address}/widen", to="all", force="on")
    assert desired(fleet[2]).offer.number == number
    admin.submit(f"{address}/halt")
    assert "Halted: by the operator" in admin.read("/releases")
    admin.submit(f"{address}/roll-back")
    assert desired(fleet[0]).offer.number == number + 1 and f"rolls back {number}" in admin.read("/releases")
    assert "widen: all by force" in admin.read("/audit")


def test_of_two_invites_used_at_the_same_moment_one_enrols(hub):
    pair = Device(hub), Device(hub)
    requests = [(each.name, each.seal.request(wire.Enrol(each.invite.secret))) for each in pair]
    answers = [
        each.hear(answer) for each, (_, answer) in zip(pair, ingest.handle(hub, requests), strict=True)
    ]
    assert list(map(type, answers)) == [wire.Welcome, wire.Refusal]


def test_a_device_that_has_stopped_stays_so_whatever_is_saved(any_site):
    admin, device = any_site.admin, Device(any_site.hub).enrol()
    admin.submit("/studies", name="Sleep")
    admin.submit("/participants/P001/manage/withdraw")
    device.hello()
    device.send()
    assert admin.submit("/studies/1", **SETTINGS).is_redirect
    assert admin.submit("/participants/P001/manage/study", study="Sleep").is_redirect
    assert "1 stopped" in admin.read("/devices")
