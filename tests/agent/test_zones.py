"""A time zone is more than today's offset."""

import time
from datetime import UTC, datetime

import pytest

from emotide.protocol import wire
from emotide_agent.system import clock
from emotide_agent.system.clock import SystemClock

WINTER, SUMMER = (datetime(2030, month, 15, tzinfo=UTC).timestamp() for month in (1, 7))


@pytest.mark.parametrize("own", [None, "UTC", "Europe/London"])
def test_a_london_phone_that_is_paired_in_winter_has_summer_time_in_summer(enrolled, own):
    device = enrolled()
    device.reboot(WINTER)
    device.clock.zone = own
    with device.running(online=False):
        device.controls.set_zone("Europe/London")
        device.controls.answer("anger")
        device.wait(SUMMER - WINTER)
        device.controls.answer("anger")
        reports = [
            each for each in device.agent.core.outbox.since(0) if isinstance(each.body, wire.SelfReport)
        ]
        assert [each.utc_offset for each in reports] == [0, 60]
        device.clock.zone = "Asia/Tokyo"  # only a device that was in the phone's zone travels by itself
        device.wait(1)
        assert device.agent.core.time.zone == ("Asia/Tokyo" if own == "Europe/London" else "Europe/London")


def test_the_hub_is_told_the_wearers_zone(enrolled):
    with enrolled().running() as device:
        device.controls.set_zone("America/New_York")
        device.sync()
        assert device.health().zone == "America/New_York"


def test_the_systems_zone_is_named_where_it_has_a_name(monkeypatch):
    for setting, name in {
        "Asia/Kolkata": "Asia/Kolkata",
        "XYZ-3": None,
        "Europe/London": "Europe/London",
    }.items():
        monkeypatch.setenv("TZ", setting)
        assert SystemClock().zone == name
    monkeypatch.undo()
    time.tzset()


def test_a_clock_is_kept_by_a_hardware_clock_that_agrees_or_by_the_network(monkeypatch, tmp_path):
    monkeypatch.setattr(clock, "RTC", tmp_path / "rtc")
    monkeypatch.setattr(clock, "SYNCHRONISED", tmp_path / "synchronized")
    assert not SystemClock().kept
    for reading, kept in ((int(time.time()), True), (40, False)):  # the second has no battery
        clock.RTC.write_text(f"{reading}\n")
        assert SystemClock().kept == kept
    clock.SYNCHRONISED.touch()
    assert SystemClock().kept
