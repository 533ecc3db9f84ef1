"""A doubtful turn waits for more of the conversation, and nothing meanwhile loses or mistakes it."""

import numpy as np
import pytest

from emotide import Tracker
from emotide.listening import conversation
from emotide.protocol import wire
from emotide_agent.source import Sound
from tests.agent.rig import EAGER, RATE, sentences
from tests.agent.test_setup import record


def play(device, samples):
    """With no gap after it, which would settle everything."""
    device.clock.seconds += len(samples) / RATE
    device.source.next = Sound(samples, RATE, device.clock.seconds)
    device.agent.step()


def hush(device, seconds):
    for _ in range(seconds):
        play(device, np.zeros(RATE, np.float32))


@pytest.fixture
def device(enrolled, monkeypatch):
    """One estimate is stored, and a later turn, which began at `began`, waits."""
    with enrolled(prompts=EAGER).running(online=False) as device:
        record(device)
        device.say(sentences()[1])
        monkeypatch.setattr(conversation._Waiting, "clear", False)
        device.began = device.clock.wall()
        play(device, sentences()[0])
        hush(device, 2)
        assert device.agent.tracker.waiting and len(estimates(device)) == 1
        yield device


def estimates(device):
    return [each for each in device.agent.core.outbox.since(0) if isinstance(each.body, wire.Estimate)]


def test_no_prompt_comes_until_the_turn_is_settled_at_its_own_time(device):
    while device.agent.tracker.waiting:
        assert device.agent.view.question is None
        hush(device, 1)
    assert estimates(device)[1].start == pytest.approx(device.began, abs=0.5)


@pytest.mark.parametrize("stop", ["pause", "start_voice"])
def test_a_stop_stores_the_waiting_turn_and_drops_the_sentence_that_it_cuts(device, stop):
    play(device, sentences()[2][: 2 * RATE])
    assert device.agent.tracker.speaking
    getattr(device.controls, stop)()
    device.wait(1)
    assert [each.start for each in estimates(device)[1:]] == [pytest.approx(device.began, abs=0.5)]


def test_an_unprompted_report_is_about_the_turn_that_was_waiting(device):
    device.controls.answer("sadness")
    assert device.kept(wire.SelfReport)[-1] == wire.SelfReport(
        "sadness", "unprompted", estimates(device)[1].id
    )


def test_not_me_takes_back_the_turn_that_was_waiting_and_tells_the_tracker(device, monkeypatch):
    told, not_me, (earlier,) = [], Tracker.not_me, estimates(device)
    monkeypatch.setattr(Tracker, "not_me", lambda *given: told.append(given[1]) or not_me(*given))
    device.controls.not_me()
    assert estimates(device) == [earlier] and len(told) == 1
    device.controls.not_me(device.ask())
    assert len(told) == 2 and device.kept(wire.Prompt)[-1].guess is None
