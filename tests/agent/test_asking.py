import io
import os
import time

import pytest
from gpiozero import Device as Board
from gpiozero.pins.mock import MockFactory

from emotide import yardstick
from emotide.errors import InputError
from emotide.prompts import PromptSettings
from emotide.protocol import wire
from emotide_agent.ui import buttons
from emotide_agent.ui.buttons import Buttons, parse_pins
from emotide_agent.ui.terminal import Terminal
from tests.agent.rig import EAGER, sentences
from tests.needs import eventually


@pytest.fixture
def device(enrolled):
    with enrolled(prompts=EAGER).running() as device:
        yield device


def test_an_answer_reaches_the_hub_with_the_guess_made_before_it_and_changes_later_estimates(device):
    device.controls.answer("sadness", device.ask())
    device.say(sentences()[0])
    device.sync()
    first, again = device.rows("estimates")
    (report,), (prompt,) = device.rows("reports"), device.rows("prompts")
    assert (report.label, report.source, report.estimate) == ("sadness", "prompt", first.id)
    assert (prompt.outcome, prompt.answer, prompt.report, prompt.random) == (
        "answered",
        "sadness",
        report.id,
        False,
    )
    before, after = (estimate.probabilities for estimate in device.kept(wire.Estimate))
    assert prompt.guess == max(before, key=before.get)
    assert after["sadness"] > before["sadness"]
    assert (first.round, again.round) == (0, 1)


def test_every_ending_of_a_prompt_is_recorded(device):
    device.controls.skip(device.ask())
    device.controls.not_me(device.ask())
    expired = device.ask()
    device.wait(301)
    with pytest.raises(InputError, match="expired"):
        device.controls.answer("anger", expired)
    device.ask()
    device.controls.pause()
    device.sync()
    prompts = device.rows("prompts")
    assert [prompt.outcome for prompt in prompts] == ["skipped", "not_me", "expired", "expired"]
    kept = {estimate.id for estimate in device.rows("estimates")}
    assert [prompt.estimate in kept for prompt in prompts] == [True, False, True, True]
    assert not device.rows("reports")


def test_an_undo_works_after_a_restart_and_restores_the_estimates(enrolled):
    device = enrolled()
    with device.running():
        device.say(sentences()[0])
        device.controls.answer("sadness")
        device.say(sentences()[0])
        device.sync()
        assert [report.source for report in device.rows("reports")] == ["unprompted"]
    with device.running():
        device.say(sentences()[0])
        device.controls.undo()
        device.say(sentences()[0])
        device.sync()
        untaught, taught, restarted, undone = (each.probabilities for each in device.kept(wire.Estimate))
        assert untaught == undone != taught == restarted
        assert not device.rows("reports")
        with pytest.raises(InputError, match="no such answer"):
            device.controls.undo()


def test_a_second_answer_on_one_utterance_replaces_the_first_and_not_me_takes_it_back(enrolled):
    with enrolled().running() as device:
        device.say()
        device.controls.answer("anger")
        device.controls.answer("happiness")
        assert [report.label for report in device.kept(wire.SelfReport)] == ["happiness"]
        device.controls.not_me()
        assert not (
            device.kept(wire.SelfReport) or device.kept(wire.Estimate) or device.agent.tracker.reports
        )


def test_a_report_without_recent_speech_is_shared_but_teaches_nothing(enrolled):
    with enrolled().running(online=False) as device:
        device.say()
        device.wait(100)
        device.controls.answer("sadness")
        assert device.kept(wire.SelfReport) == [wire.SelfReport("sadness", "unprompted")]
        assert not device.agent.tracker.reports
        with pytest.raises(InputError, match="'sad' is not one of anger"):
            device.controls.answer("sad")


def test_a_round_tells_the_hub_how_it_moved_the_labels(enrolled, monkeypatch):
    monkeypatch.setattr(yardstick, "LEAST", 3)
    with enrolled(classes=("anger", "neutral")).running() as device:
        for _ in range(12):
            device.say()
        device.controls.answer("neutral")
        device.say()
        device.sync()
        assert [(row.from_round, row.round) for row in device.rows("bridges")] == [(0, 1)]


def test_a_restart_brings_no_extra_prompt(enrolled):
    device = enrolled(prompts=PromptSettings(per_day=1000, quiet_from=0, quiet_until=0, lull_seconds=2))
    with device.running(online=False):
        device.ask()
        first = device.clock.seconds
    with device.running(online=False):
        device.ask()
        assert 45 * 60 <= device.clock.seconds - first < 90 * 60


def test_night_follows_the_zone_of_the_wearers_phone(enrolled):
    device = enrolled(prompts=PromptSettings(per_day=1000, lull_seconds=2, random_share=0))
    device.reboot(time.time() // 86_400 * 86_400 + 1.6 * 86_400)  # 14:24 UTC
    with device.running(online=False):
        device.controls.set_zone("Asia/Tokyo")
        for _ in range(8):
            device.say()
            device.wait(3)
            device.wait(3600)
        device.ask()
        assert device.agent.core.time.local(device.clock.wall()).strftime("%H %z") == "08 +0900"
        assert {record.utc_offset for record in device.agent.core.outbox.since(device.clock.wall() - 60)} == {
            540
        }
        with pytest.raises(InputError, match="unknown time zone"):
            device.controls.set_zone("../../etc/passwd")


def test_no_prompt_comes_while_a_stale_clock_hides_whether_it_is_night(enrolled):
    device = enrolled(prompts=PromptSettings(per_day=10_000, gap_minutes=0, lull_seconds=2, random_share=0))
    device.reboot(time.time() // 86_400 * 86_400 + 1.5 * 86_400)  # noon
    with device.running(online=False):
        device.ask()
    device.reboot(device.clock.wall())
    for _ in range(2):  # the second time, after a crash
        with device.running(online=False):
            device.wait(700)
            device.say()
            device.wait(3)
            assert device.agent.view.question is None
    with device.running(online=False):
        device.clock.start += 86_400  # a time server answers
        device.say()
        device.wait(3)
        assert device.agent.view.question


def test_classes_that_the_model_has_no_room_for_are_reported_and_cost_nothing(device):
    device.controls.answer("anger", device.ask())
    device.change(classes=tuple("abcdef"))
    device.sync()
    device.ask()
    device.sync()
    assert "classes are not in use" in device.health().problem
    assert len(device.agent.tracker.reports) == 1


def test_a_studys_new_class_reaches_a_running_agent(device):
    device.controls.answer("anger", device.ask())
    device.change(classes=("anger", "neutral", "anxious"))
    device.sync()
    device.controls.answer("anxious", device.ask())
    device.say()
    assert set(device.kept(wire.Estimate)[-1].probabilities) == {"anger", "neutral", "anxious"}
    assert [report.label for report in device.agent.tracker.reports] == ["anger", "anxious"]


def test_the_terminal_asks_without_showing_the_guess_and_takes_a_number(device):
    screen, (reading, writing) = io.StringIO(), os.pipe()
    with os.fdopen(reading) as lines, os.fdopen(writing, "w", buffering=1) as keyboard:
        Terminal(device.controls, lines, screen)
        device.ask()
        assert screen.getvalue().endswith("ago? 1 anger, 2 happiness, 3 sadness, 4 neutral; skip; not me\n")
        keyboard.write("what\n 3 \nUNDO\nundo\nHappiness\nwithdraw\nstop\n")
        eventually(lambda: "Noted: stop" in screen.getvalue())
    assert [prompt.answer for prompt in device.kept(wire.Prompt)] == ["sadness"]
    assert [report.label for report in device.kept(wire.SelfReport)] == ["happiness"]
    assert "Not done: there is no such answer to undo" in screen.getvalue()
    assert device.agent.view.hold == "paused"


def test_buttons_answer_skip_undo_and_pause_while_the_light_and_buzzer_cue(device, monkeypatch):
    monkeypatch.setattr(Board, "pin_factory", MockFactory())
    pins = parse_pins("sadness=5, skip=6, undo=13, pause=21, led=17, buzzer=27")
    led, buzzer = (Board.pin_factory.pin(pins[role]) for role in ("led", "buzzer"))

    def press(role, long=False):
        monkeypatch.setattr(buttons, "LONG_PRESS", 0 if long else 1e9)
        Board.pin_factory.pin(pins[role]).drive_low()
        Board.pin_factory.pin(pins[role]).drive_high()

    def flashes(pin):
        return sum(change.state for change in pin.states)

    with Buttons(device.controls, pins):
        assert not (flashes(led) or flashes(buzzer))
        device.ask()
        eventually(lambda: flashes(led) >= 2 and flashes(buzzer) == 3)
        press("sadness")
        assert not led.state
        assert [report.label for report in device.kept(wire.SelfReport)] == ["sadness"]
        press("undo")
        assert not device.kept(wire.SelfReport)
        for long in (False, True):
            device.ask()
            press("skip", long)
        assert [prompt.outcome for prompt in device.kept(wire.Prompt)] == ["answered", "skipped", "not_me"]

        for long in (False, True):
            press("pause", long)
            assert led.state
            device.wait(3601)
            device.wait(1)
            assert (device.agent.view.hold == "paused") == long == led.state
        press("pause")
        assert device.agent.view.hold is None


@pytest.mark.parametrize("text", ["pause", "pause=x", "=4", "pause=4,led=4", "led=4,led=5"])
def test_a_mistyped_pin_list_is_refused(text):
    with pytest.raises(InputError, match=text.split(",")[-1]):
        parse_pins(text)
