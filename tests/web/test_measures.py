"""Voice measures on the hub: the study's switch, the sums, the table and the flags."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from emotide.protocol import wire
from emotide_hub.datasets.measures import daily
from emotide_hub.enrolment import participants, studies
from emotide_hub.store import schema
from tests.fleet import store
from tests.web.drift import BASELINE, Scenario, found
from tests.web.lives import VOICE, daily_voice, enrol, hourly_measures
from tests.web.site import SETTINGS, TODAY

STEADY = Scenario(days=BASELINE + 14, spread=0.2, voice=True)


def test_a_study_turns_them_on_and_sees_how_many_wearers_have_been_told(site):
    device = enrol(site.hub, "P001", [])
    site.admin.submit("/studies/1", **SETTINGS, voice_measures="on")
    assert studies.settings(site.all(schema.studies)[0].settings).voice_measures
    assert "(0 of 1 so far)" in site.admin.read("/studies/1")
    device.send(health=wire.Health(measuring=True))
    assert "(1 of 1 so far)" in site.admin.read("/studies/1")


def test_hours_are_exported_and_weighed_into_local_days_until_erasure(any_site):
    enrol(any_site.hub, "P001", [])
    (start, low), *_ = hourly_measures(TODAY - 1, [VOICE])
    high = msgspec.structs.replace(low, speech_ms=3 * low.speech_ms, values=(220_000, *low.values[1:]))
    store(any_site.hub, "P001", [(start, low), (start + 3600, high), (start + 7200, low)], -480)
    rows = any_site.admin.rows("measures", study="default")
    assert [(row["local"], row["pitch_hz"], row["measured_seconds"]) for row in rows] == [
        ("2026-02-14T23:00", 180, 60), ("2026-02-15T00:00", 220, 180), ("2026-02-15T01:00", 180, 60),
    ]  # fmt: skip
    with any_site.hub.read() as connection:
        days = daily(connection, 1, 0, TODAY)
    assert list(zip(days.days, days.seconds, days.measures["pitch_hz"], strict=True)) == [
        (TODAY - 2, 60, 180),
        (TODAY - 1, 240, 210),
    ]
    participants.erase(any_site.hub, "P001")
    assert any_site.all(schema.measures) == any_site.all(schema.measure_days) == []


def test_a_lasting_fall_in_pitch_is_flagged_on_the_page_and_in_the_caseload(site):
    enrol(site.hub, "P001", [])
    voice = daily_voice(np.random.default_rng(0), 40, 0.2)
    voice[30:, 0] -= 25
    store(site.hub, "P001", hourly_measures(TODAY - 40, voice))
    (flag,) = site.admin.rows("flags", study="default")
    assert (flag["measure"], flag["label"], flag["since"]) == ("voice", "pitch_hz", "2026-02-06")
    assert flag["sentence"].startswith("Pitch fell from 1") and " Hz (" in flag["sentence"]
    assert flag["sentence"] in site.admin.read("/participants/P001") and "Pitch down" in site.admin.read("/")
    site.admin.submit("/participants/P001/acknowledge", kind="voice:-1:pitch_hz", raised=flag["date"])
    assert site.admin.rows("flags", study="default")[0]["acknowledged"]


@pytest.mark.parametrize(
    ("changes", "titles"),
    [
        ({"shift": BASELINE, "slowed": 6}, {"Speech rate down"}),
        ({"wild": BASELINE}, set()),
        ({"room": BASELINE}, set()),
        ({"device": BASELINE}, set()),
    ],
)
def test_only_a_sustained_shift_in_the_same_surroundings_is_flagged(changes, titles):
    for seed in range(3):
        flags = found(replace(STEADY, **changes), seed)
        assert {flag.title for flag in flags if flag.measure == "voice"} == titles
    if "room" in changes or "device" in changes:  # the control: it would be, were the hub not told
        assert any(flag.measure == "voice" for flag in found(replace(STEADY, **changes, told=False), 0))
