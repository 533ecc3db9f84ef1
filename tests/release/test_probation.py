"""The swap, and the time after it in which a device goes back by itself."""

import weakref

import numpy as np
import pytest

from emotide import Tracker
from emotide_agent.source import Sound
from emotide_hub.enrolment import participants
from emotide_hub.release import rollout
from tests.agent.rig import RATE, sentences
from tests.needs import eventually
from tests.release import bundles
from tests.release.rig import Device, own, publish, release


def feed(device, samples):
    """As a microphone does, with no gap after it."""
    device.clock.seconds += len(samples) / RATE
    device.source.next = Sound(samples, RATE, device.clock.seconds)
    device.agent.step()


def test_the_swap_waits_for_the_end_of_an_utterance_and_loses_no_sound(device):
    talk = np.concatenate([np.pad(each, (0, RATE)) for each in sentences()[:2]])
    blocks = iter(np.array_split(talk, len(talk) // 3200))
    heard = []
    device.agent.on_estimate = heard.append
    while not device.agent.tracker.speaking:
        feed(device, next(blocks))
    publish(device.hub, bundles.head(), "all")
    device.sync()
    device.agent.settle()
    assert device.model == own().id
    for block in blocks:
        feed(device, block)

    assert [estimate.model for estimate in heard] == [own().id, bundles.head().id]
    origin = device.agent.tracker.position - len(talk) / RATE
    spans = [(estimate.start, estimate.end) for estimate in Tracker(own()).feed(talk, RATE)]
    np.testing.assert_allclose([(each.start - origin, each.end - origin) for each in heard], spans)


def test_a_swap_frees_the_old_model(device):
    device.take(bundles.head(1))
    device.hear()
    old = weakref.ref(device.agent.tracker.model)
    device.take(bundles.head(2))
    assert old() is None


def test_probation_is_passed_by_making_estimates_and_not_by_waiting(device):
    number = device.take(bundles.head(), probation=3)
    device.wait(7 * 86_400)
    device.hear(), device.hear()
    assert device.standing(number).state == "probation"
    device.hear()
    assert (device.standing(number).state, device.status()["release"]) == ("running", number)


def test_non_finite_output_restores_the_last_model_that_passed_and_halts_the_release(device):
    good = device.take(bundles.head(1), probation=1)
    device.hear()
    device.take(bundles.head(2))  # unproven, so not one to go back to
    bad = device.take(bundles.treacherous())
    device.say()
    standing = device.reach(bad, "restored")
    assert "non-finite features" in standing.reason
    assert (standing.running, device.hear()) == (good, bundles.head(1).id)
    assert bundles.treacherous().id not in {row.model for row in device.rows("estimates")}
    assert (
        eventually(lambda: release(device.hub, bad).halted) == "1 of the 1 devices that answered have failed"
    )
    device.agent.__exit__(None, None, None)
    with device.running():
        assert not device.agent.settle()
        assert device.hear() == bundles.head(1).id


def test_clean_stops_are_not_crashes_but_exceptions_are(serving, tmp_path):
    device = Device(serving, tmp_path / "state")
    with device.running():
        number = device.take(bundles.head())
    for _ in range(4):
        with device.running():
            assert device.model == bundles.head().id
    for _ in range(3):
        with pytest.raises(MemoryError), device.running():
            assert device.model == bundles.head().id
            raise MemoryError
    with device.running():
        assert "crashed 3 times" in device.reach(number, "restored").reason
        assert device.hear() == own().id


def test_a_rollback_is_the_old_bundle_under_a_higher_number(device):
    first, second = device.take(bundles.head(1)), device.take(bundles.head(2))
    (third,) = rollout.roll_back(device.hub, second)
    assert device.reach(third, "probation").running == third == second + 1
    assert device.hear() == bundles.head(1).id
    (fourth,) = rollout.roll_back(device.hub, third)
    device.reach(fourth, "probation")
    assert device.hear() == own().id
    assert release(device.hub, first).counts == {"superseded": 1}


def test_erasure_takes_the_releases_off_the_device_and_its_scores_off_the_hub(device):
    number = device.take(bundles.head())
    participants.erase(device.hub, device.name)
    eventually(lambda: not device.wait(1))
    device.agent.__exit__(None, None, None)
    assert not list(device.state.glob("*release*"))
    assert release(device.hub, number).counts == {}
