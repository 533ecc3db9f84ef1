"""Last days and past days begin and end at the wearer's midnight, across a clock change too."""

from datetime import datetime

import pytest

from emotide.protocol import wire
from emotide_hub.enrolment import participants
from emotide_hub.store import schema
from tests.fleet import Device, estimate, rows, store
from tests.web.test_administration import codes


def at(text):
    return datetime.fromisoformat(text).timestamp()


def invited(site, **browser):
    response = site.admin.invite("/invite", participant="P001", end="2026-07-01", **browser)
    return Device(site.hub, code=codes(response)[0]).enrol()


def test_a_last_day_in_summer_that_is_set_in_winter_ends_at_midnight(site):
    device = invited(site, utc_offset=0, zone="Europe/London")
    assert device.desired.ends_ms == 1000 * at("2026-07-02T00:00+01:00")
    device.send(device.record(site.hub.now(), estimate()), health=wire.Health(zone="America/New_York"))
    assert device.desired.ends_ms == 1000 * at("2026-07-02T00:00-04:00")
    site.admin.submit("/participants/P001/manage/end", end="2026-12-01", utc_offset=0, zone="Europe/London")
    assert device.hello().desired.ends_ms == 1000 * at("2026-12-02T00:00-05:00")
    assert 'value="2026-12-01"' in site.admin.get("/participants/P001/manage").text
    participants.erase(site.hub, "P001")
    assert rows(site.hub, schema.participants)[0].zone is None


@pytest.mark.parametrize("zone", [None, "Mars/Olympus", "../../etc/passwd"])
def test_a_device_that_names_no_zone_moves_the_end_with_its_offset(site, zone):
    device = invited(site, utc_offset=0, zone="Europe/London")
    for offset, end in ((0, "+01:00"), (-300, "-05:00"), (-240, "-04:00")):
        device.send(device.record(site.hub.now(), estimate(), offset), health=wire.Health(zone=zone))
        assert device.desired.ends_ms == 1000 * at(f"2026-07-02T00:00{end}")


def test_two_devices_in_two_zones_do_not_take_turns_at_moving_the_end(site):
    pair = {"Europe/London": invited(site, utc_offset=0), "Asia/Tokyo": Device(site.hub).enrol()}
    versions = []
    for _ in range(3):
        for zone, device in pair.items():
            device.send(health=wire.Health(zone=zone))
        versions.append(device.desired.version)
    assert versions[0] == versions[2]


def test_the_gaps_of_a_past_day_are_those_of_its_own_clock(site):
    summer = [
        (at("2025-07-01T00:10+01:00"), wire.Coverage("paused", 600_000)),
        (at("2025-07-02T00:10+01:00"), wire.Coverage("microphone", 600_000, "unplugged")),
        (at("2025-07-01T12:00+01:00"), estimate()),
    ]
    store(site.hub, "P001", summer, utc_offset=60)
    store(site.hub, "P001", [(site.hub.now() - 60, estimate())], utc_offset=0)
    text = site.admin.read("/participants/P001?days=1&until=2025-07-01")
    assert "1 Jul 2025, 00:10" in text and "unplugged" not in text


def test_refused_records_are_shown_and_a_withdrawal_can_be_undone(site):
    device = Device(site.hub).enrol()
    site.admin.submit("/participants/P001/manage/withdraw")
    device.send(health=wire.Health(refused={"stopped": 12}))
    assert "12 records refused" in site.admin.read("/devices")
    for page in ("/participants/P001", "/participants/P001/manage"):
        assert "12 made, or perhaps made, after a withdrawal" in site.admin.read(page)
    assert "Undo the withdrawal" in site.admin.read("/participants/P001/manage")
    site.admin.submit("/participants/P001/manage/reinstate")
    assert device.hello().desired.order == "run"
    assert site.admin.submit("/participants/P001/manage/reinstate").status_code == 400
