"""Voice measures leave a device only by the hour, only of the wearer, and only once they have been told."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from emotide.errors import InputError
from emotide.measures import MEASURES
from emotide.protocol import wire
from emotide_agent.core import measures
from emotide_agent.upload import upload
from emotide_hub.datasets.measures import daily
from emotide_hub.days import clock
from tests.agent.rig import EAGER, RATE, model, sentences
from tests.agent.screen import serving, tap

HOUR = 3600


@contextmanager
def wearing(device, *, told=True, profile=True, online=False):
    """From ten past an hour, so that a test's turns share it. A sync would set the fast clock back."""
    with device.running(online=online):
        device.wait(HOUR + 600 - device.agent.core.time.local(device.agent.core.time.date()).minute * 60)
        with device.agent.turn() as core:
            for sentence in sentences() if profile else ():
                core.tracker.add_voice(sentence, RATE)
            core.learn()
        if told:
            device.controls.acknowledge_measures()
        yield device.agent.core


def talk(device, turns):
    heard = []
    device.agent.on_estimate = heard.append
    for _ in range(turns):
        device.say()
    return heard


def an_hour_on(device):
    for _ in range(2):
        device.wait(HOUR / 2 + 300)
    device.wait(measures.LOOK)
    return device.kept(wire.Measures)


def test_an_hour_gives_one_summary_across_a_restart_and_reaches_the_hub(enrolled):
    device = enrolled(voice_measures=True)
    with wearing(device):
        heard = talk(device, 2)
    with device.running(online=False):
        heard += talk(device, 3)
        device.wait(900)
        assert not device.kept(wire.Measures)
        assert len(an_hour_on(device)) == 1 and not device.agent.core.outbox.noted()
    with device.running(online=False):
        assert len(an_hour_on(device)) == 1
    with device.running():
        device.sync()
    (row,) = device.rows("measures")
    assert (row.turns, row.speech_ms) == (5, round(1000 * sum(one.speech for one in heard)))
    assert row.pitch_hz == pytest.approx(sorted(one.measures["pitch_hz"] for one in heard)[2], abs=1e-3)
    assert device.health().measuring
    with device.hub.read() as connection:
        day = {
            name: one.item() for name, one in daily(connection, row.participant, 0, 10**6).measures.items()
        }
    assert day == pytest.approx({name: getattr(row, name) for name in MEASURES})


@pytest.mark.parametrize("lacking", ["voice_measures", "told", "profile"])
def test_nothing_is_measured_without(enrolled, lacking):
    device = enrolled(voice_measures=lacking != "voice_measures")
    with wearing(device, told=lacking == "profile", profile=lacking != "profile"):
        assert [one.measures for one in talk(device, 3)] == [{}] * 3
        assert bool(device.agent.view.measures_notice) == (lacking == "told")
        assert not an_hour_on(device)
        if lacking == "voice_measures":
            with pytest.raises(InputError, match="does not measure"):
                device.controls.acknowledge_measures()


def test_too_few_turns_give_no_summary(enrolled):
    with wearing(device := enrolled(voice_measures=True)) as core:
        talk(device, measures.LEAST_TURNS - 1)
        assert core.outbox.noted() and not an_hour_on(device) and not core.outbox.noted()


def test_a_disowned_turn_is_in_no_summary_even_if_the_hour_ends_under_its_prompt(enrolled):
    with wearing(device := enrolled(voice_measures=True, prompts=replace(EAGER, expiry_minutes=60))):
        device.wait(HOUR - 800)
        talk(device, 4)
        device.wait(3)
        assert len(device.agent.core.outbox.noted()) == 4
        for _ in range(3):
            device.wait(measures.LOOK)
        device.controls.not_me(device.agent.view.question)
        assert [one.turns for one in an_hour_on(device)] == [3]


@pytest.mark.parametrize("end", ["study", "wearer"])
def test_what_waits_is_dropped_when_measuring_ends(enrolled, end):
    with wearing(device := enrolled(voice_measures=True), online=True) as core:
        talk(device, 1)
        assert core.outbox.noted()
        device.change(voice_measures=False) if end == "study" else device.controls.withdraw()
        device.sync()
        device.wait(1)
        assert not core.outbox.noted()
        device.change(voice_measures=True)
        device.sync()
        device.wait(1)
        assert bool(device.agent.view.measures_notice) == (end == "study")


def test_only_so_much_speech_is_measured_in_an_hour(enrolled, monkeypatch):
    monkeypatch.setattr(measures, "MOST_SPEECH", 0.5)
    with wearing(device := enrolled(voice_measures=True)):
        device.wait(HOUR + 1 - device.clock.seconds % HOUR)
        assert [bool(one.measures) for one in talk(device, 2)] == [True, False]
        device.wait(HOUR)
        assert talk(device, 1)[0].measures


def test_the_page_tells_the_wearer_and_only_their_tap_starts_measuring(enrolled, phone):
    with serving(device := enrolled(voice_measures=True), online=False) as link:
        phone.goto(link)
        expect(phone.get_by_text(measures.NOTICE)).to_be_visible()
        assert not device.agent.view.health.measuring
        tap(phone, "I understand: start measuring")
        expect(phone.get_by_text(measures.NOTICE)).to_be_hidden()
        assert device.agent.view.health.measuring


def test_a_recording_is_summarised_by_its_own_hours_before_the_command_ends(enrolled, tmp_path):
    with wearing(device := enrolled(voice_measures=True)):
        pass
    talk = np.concatenate([np.pad(one, RATE // 4) for one in sentences()[:3]])
    soundfile.write(tmp_path / "diary.wav", np.concatenate([talk, np.zeros(30 * RATE), talk]), RATE)
    upload(device.state, tmp_path / "diary.wav", model(), datetime(2026, 1, 5, 9, 59, 30))
    hours = [(clock(row.start, row.utc_offset).hour, row.turns) for row in device.rows("measures")]
    assert hours == [(9, 3), (10, 3)]
