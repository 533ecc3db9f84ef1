"""In a new feature space, probation compares the two models on the wearer's next answers."""

import itertools

import numpy as np
import pytest
import soxr

from emotide_agent.core import comparison, vetting
from tests.agent.rig import EAGER, retold
from tests.needs import eventually
from tests.release import bundles
from tests.release.rig import Device, own, publish, release
from tests.release.test_personalisation import MOODS, clips, teach


def speak(device, number, mood):
    device.say(soxr.resample(retold(number), 1, MOODS[mood]))


def answer(device, count):
    for number in itertools.islice(device.turns, count):
        speak(device, number // 4, mood := list(MOODS)[number % 4])
        device.controls.answer(mood)
    return device.agent.core.updates.status.installed


def swap(device, bundle):
    """A taught wearer does the new set-up that the bundle asks for."""
    teach(device, clips(0, 5))
    device.turns = itertools.count()
    device.reach(number := publish(device.hub, bundle, "all", probation=2), "set-up")
    for mood in MOODS:
        device.controls.start_voice(mood)
        for sentence in range(3):
            speak(device, sentence, mood)
        device.controls.finish_voice()
    device.agent.tracker.clear_voice()  # the made-up moods are further apart than one person's voice
    device.reach(number, "probation")
    return number


def held(device):
    return sum(len(samples) for _, samples in device.agent.core.updates.recent._turns)


def test_a_model_at_chance_is_reverted_across_a_restart_and_the_release_halts(serving, tmp_path):
    device, bad = Device(serving, tmp_path / "state"), bundles.at_chance()
    with device.running():
        number = swap(device, bad)
        assert (answer(device, 4).state, device.model) == ("comparing", bad.id)
    with device.running():
        while (outcome := answer(device, 1)).state == "comparing":
            pass
        assert (outcome.state, device.model, held(device)) == ("restored", own().id, 0)
        standing = device.reach(number, "restored")
        assert "worse for this wearer" in standing.reason
        assert standing.reports > 4 and standing.new_accuracy < standing.old_accuracy
        assert eventually(lambda: release(serving, number).halted)


def test_a_good_model_passes_on_answers_and_never_on_estimates_alone(device, monkeypatch):
    monkeypatch.setattr(vetting, "FEWEST_ANSWERS", 8)
    number = swap(device, good := bundles.new_space())
    for _ in range(3):
        device.hear()
    assert device.standing(number).state == "comparing"
    assert answer(device, vetting.FEWEST_ANSWERS - 1).state == "comparing"
    device.controls.undo()
    assert answer(device, 1).reports == vetting.FEWEST_ANSWERS - 1
    while (outcome := answer(device, 1)).state == "comparing":
        pass
    assert (outcome.state, device.model, held(device)) == ("running", good.id, 0)
    assert device.reach(number, "running").new_accuracy > 0.5


def test_a_release_that_follows_an_unjudged_one_is_compared_with_the_last_that_passed(device):
    device.take(bundles.new_space(), probation=1)
    device.hear()
    device.take(bundles.changed(base=bundles.new_space(), name="next"), probation=1)
    device.hear()
    assert device.standing().state == "comparing"
    device.take(bundles.head(), probation=1)  # in the space of the model that it would go back to
    device.hear()
    assert device.standing().state == "running"


def test_sound_is_held_only_while_an_answer_could_be_about_it(serving, tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "LONGEST", 10 * 16_000)
    with Device(serving, tmp_path / "state", prompts=EAGER).running() as device:
        device.say()
        assert not held(device)
        device.wait(100)
        device.take(bundles.new_space())
        device.ask()
        asked = held(device)
        for _ in range(8):
            device.say()
        device.wait(0.1)
        assert asked < held(device) <= asked + comparison.LONGEST
        device.wait(100), device.wait(1)
        assert 0 < held(device) <= asked
        device.controls.answer("anger")
        device.wait(1)
        assert (device.agent.core.updates.status.installed.reports, held(device)) == (1, 0)
        device.say()
        device.controls.pause()
        assert not held(device)


@pytest.mark.parametrize(
    ("usual", "guess", "least", "most"),
    [
        (0.25, "as good", 0, 0.05),
        (0.7, "as good", 0, 0.05),
        (0.25, "at random", 0.95, 1),
        (0.7, "at random", 0.95, 1),
        (0.7, "always the usual", 0.9, 1),
    ],
)
def test_how_often_simulated_answers_revert_a_model_beside_one_that_is_70_percent_right(
    usual, guess, least, most
):
    random, reverted = np.random.default_rng(0), []
    for _ in range(300):
        labels = random.choice(4, vetting.MOST_ANSWERS, p=[usual, *[(1 - usual) / 3] * 3])
        chance = {"as good": 0.7, "at random": 0.25, "always the usual": labels == 0}[guess]
        old, new = ((random.random(len(labels)) < each).tolist() for each in (0.7, chance))
        verdicts = (vetting.verdict(labels[:n].tolist(), old[:n], new[:n]) for n in range(len(labels) + 1))
        reverted.append(bool(next(reason for decided, reason in verdicts if decided)))
    assert least <= np.mean(reverted) <= most
