"""Voice set-up teaches by default, and a model that cannot use it says so."""

import io
import os

import pytest

from emotide.model import Model
from emotide.protocol import wire
from emotide_agent.core import voice
from emotide_agent.core.core import OUTDATED
from emotide_agent.ui.terminal import Terminal
from tests.agent.rig import RATE, retold, sentences
from tests.needs import eventually
from tests.release import bundles
from tests.voices import OTHER_VOICE
from tests.voices import sentences as other_sentences

EMOTIONS = ("anger", "happiness", "sadness")


def record(device, label=None, count=6, **options):
    device.controls.start_voice(label, **options)
    for number in range(count):
        device.say(retold(number))
    device.controls.finish_voice()
    return device.agent.view.setup


def test_calm_talk_teaches_neutral_and_each_emotion_is_then_asked_for_with_a_cue(enrolled):
    with enrolled(allow_unverified=False).running() as device:
        assert device.agent.view.setup.todo == (None, *EMOTIONS)
        setup = record(device)
        assert (setup.todo, setup.offered, setup.last.enough) == (EMOTIONS, True, True)
        for label in EMOTIONS:
            assert (setup.todo[0], setup.cue) == (label, voice.CUES[label])
            setup = record(device, label, 3)
        assert (setup.todo, setup.offered) == ((), False)
        device.sync()
        assert device.health().taught == device.agent.tracker.taught
        assert min(device.health().taught.values()) > 0
        assert [(row.label, row.source) for row in device.rows("reports")] == [
            (label, "setup") for label in ("neutral", *EMOTIONS)
        ]


def test_the_tasks_of_the_most_classes_take_under_five_minutes():
    assert voice.ORDINARY + 7 * voice.EMOTION < 300


def test_a_task_that_heard_too_little_says_so_and_is_asked_for_again(enrolled):
    with enrolled().running() as device:
        record(device, count=1)
        device.sync()
        assert device.health().voice_unfinished
        record(device)
        device.controls.start_voice("sadness")
        device.say(sentences()[0][: 2 * RATE])
        device.controls.finish_voice()
        setup = device.agent.view.setup
        assert (setup.last.enough, setup.todo[0]) == (False, "sadness") and 0 < setup.last.speech <= 2
        device.sync()
        assert not device.health().voice_unfinished


def test_a_wearer_who_enrols_while_low_teaches_their_voice_but_no_neutral(enrolled):
    with enrolled(allow_unverified=False).running() as device:
        setup = record(device, low=True)
        assert (device.agent.view.hold, device.agent.tracker.reports) == (None, [])
        assert setup.todo == (*EMOTIONS, None)


def test_a_task_that_is_done_again_replaces_what_it_taught_but_no_answer(enrolled):
    with enrolled().running(online=False) as device:
        record(device)
        first = set(device.agent.tracker.reports)
        device.say(retold(0))
        device.controls.answer("neutral")
        (answered,) = set(device.agent.tracker.reports) - first
        record(device)
        kept = set(device.agent.tracker.reports)
        assert answered in kept and len(kept) > 1 and not kept & first


def test_what_is_put_off_is_offered_again_a_day_later_even_after_a_restart(enrolled):
    device = enrolled()
    with device.running(online=False):
        record(device)
        device.controls.put_off_voice()
    with device.running(online=False):
        device.wait(86_000)
        assert (device.agent.view.setup.offered, device.agent.view.setup.todo) == (False, EMOTIONS)
        device.wait(500)
        assert device.agent.view.setup.offered


def test_the_terminal_guides_set_up_under_the_studys_names(enrolled):
    screen, (reading, writing) = io.StringIO(), os.pipe()
    device = enrolled(allow_unverified=False, class_names={"anger": "Cross"})
    with device.running(), os.fdopen(reading) as lines, os.fdopen(writing, "w", buffering=1) as keyboard:
        Terminal(device.controls, lines, screen)
        assert voice.CUES[None] in screen.getvalue() and "'voice low'" in screen.getvalue()
        for shown, count in (("Next in voice set-up: Cross", 6), ("too little", 0)):
            keyboard.write("voice\n")
            eventually(lambda: device.agent.view.task)
            for _ in range(count):
                device.say()
            keyboard.write("\n")
            eventually(lambda shown=shown: shown in screen.getvalue())
        assert f"Recording Cross. {voice.CUES['anger']}" in screen.getvalue()
        keyboard.write("later\n")
        eventually(lambda: not device.agent.view.setup.offered)


@pytest.mark.parametrize("allow_unverified", [False, True])
def test_a_model_that_cannot_use_the_set_up_tells_wearer_and_hub_and_asks_again(
    enrolled, caplog, allow_unverified
):
    device = enrolled(allow_unverified=allow_unverified)
    with device.running(model=Model(bundles.shipped()), online=False):
        record(device)
        device.controls.put_off_voice()
        before = device.agent.tracker.reports
    with device.running(model=Model(bundles.new_space(voice=True))):
        setup = device.agent.view.setup
        assert (setup.again, setup.offered, setup.todo[0]) == (True, True, None)
        assert device.agent.view.hold == (None if allow_unverified else "voice")
        assert OUTDATED in device.status()["problems"] and OUTDATED in caplog.text
        device.sync()
        assert device.health().outdated == ("reports", "voice")
        assert not record(device).again
        device.sync()
        assert (device.health().outdated, device.status()["problems"]) == ((), [])
        assert set(before) < set(device.agent.tracker.reports)


def test_the_hub_gets_the_seconds_of_the_wearers_speech_and_of_others(enrolled):
    with enrolled().running() as device:
        record(device)
        for classes in (device.settings.classes, ("anger", "neutral")):  # the second makes a new tracker
            device.change(classes=classes)
            device.sync()
            device.say()
            device.say(other_sentences(OTHER_VOICE)[0])
        device.wait(400)
        spans, estimates = device.kept(wire.Coverage), device.kept(wire.Estimate)
    assert len(estimates) == 2
    assert sum(span.wearer_ms for span in spans) == pytest.approx(sum(e.speech_ms for e in estimates), abs=2)
    assert sum(span.others_ms + span.set_aside_ms for span in spans) > 2_000
