"""What a wearer has taught outlives an update."""

import functools

import numpy as np
import pytest
import soxr

from emotide import Tracker, decode
from emotide.errors import InputError
from emotide.model import Model
from emotide_agent.updates.trial import held_out
from emotide_hub.release import rollout
from tests.agent.rig import RATE, retold, sentences
from tests.needs import corpus
from tests.release import bundles
from tests.release.rig import Device, own, publish, release

# A made-up wearer, each of whose moods has a pitch and a pace of its own.
MOODS = {"anger": 0.75, "happiness": 0.88, "sadness": 1.3, "neutral": 1.12}


@functools.cache
def clips(first, last):
    halves = [half for sentence in sentences() for half in np.array_split(sentence, 2)]
    assert len(halves) >= last
    return [
        (soxr.resample(half, 1, pace), mood) for half in halves[first:last] for mood, pace in MOODS.items()
    ]


def teach(device, lessons):
    tracker = device.agent.tracker
    for samples, mood in lessons:
        tracker.report(tracker.classify(samples, RATE), mood)
    device.agent.core.learn()


def accuracy(tracker, test=None):
    guesses = [
        (tracker.classify(samples, RATE).probabilities, mood) for samples, mood in test or clips(5, 10)
    ]
    return np.mean([max(found, key=found.get) == mood for found, mood in guesses])


def set_up(device, label):
    device.controls.start_voice(label)
    for number in range(len(sentences())) if label is None else [list(MOODS).index(label)]:
        device.say(retold(number))
    device.controls.finish_voice()
    device.wait(0.1)


def test_accuracy_after_an_update_is_no_worse_and_the_operator_sees_old_against_new(device):
    teach(device, clips(0, 5))
    before, reports = accuracy(device.agent.tracker), device.agent.tracker.reports
    number = device.take(bundles.head())
    assert device.model == bundles.head().id
    assert accuracy(device.agent.tracker) >= before > accuracy(Tracker(Model(bundles.head()))) + 0.2

    old, new = (np.mean(held_out(model, reports, own().classes)) for model in (own(), Model(bundles.head())))
    told, pooled = device.standing(number), release(device.hub, number)
    assert (told.reports, told.old_accuracy, told.new_accuracy) == (20, old, new)
    assert (pooled.wearers, pooled.old_accuracy, pooled.new_accuracy) == (1, old, new)
    device.hear()
    assert device.rows("estimates")[-1].round == device.agent.tracker.round == 1


def test_a_real_speakers_accuracy_is_no_worse_after_an_update(serving, tmp_path):
    codes = {"05": "anger", "03": "happiness", "04": "sadness", "01": "neutral"}
    paths = [path for path in sorted(corpus("ravdess").rglob("03-01-*-02.flac")) if path.name[6:8] in codes]
    # Taught on one sentence, and scored on the other.
    lessons, test = (
        [(decode.read(path), codes[path.name[6:8]]) for path in paths if path.name[12:14] == sentence]
        for sentence in ("01", "02")
    )
    old, new = bundles.shipped("default"), bundles.rewritten(bundles.shipped("default"), ["classify.onnx"])
    with Device(serving, tmp_path / "state").running(model=Model(old)) as device:
        teach(device, lessons)
        before = accuracy(device.agent.tracker, test)
        device.take(new)
        assert device.model == new.id
        assert accuracy(device.agent.tracker, test) >= before > 0.5


def test_held_out_reports_are_not_learned_from():
    tracker = Tracker(own())
    labels = np.random.default_rng(0).permutation([mood for _, mood in clips(0, 10)])
    for (samples, _), label in zip(clips(0, 10), labels.tolist(), strict=True):
        tracker.report(tracker.classify(samples, RATE), label)
    tracker.adapt()
    learned = [tracker.classify(samples, RATE).probabilities for samples, _ in clips(0, 10)]
    seen = np.mean([max(found, key=found.get) for found in learned] == labels)
    assert np.mean(held_out(own(), tracker.reports, own().classes)) < 0.45 < seen


def test_a_model_that_is_plainly_worse_for_the_wearer_is_refused(device):
    teach(device, clips(0, 10))
    number = publish(device.hub, bundles.deaf(), "all")
    standing = device.reach(number, "refused", "probation")
    assert "worse for this wearer" in standing.reason
    assert standing.new_accuracy < standing.old_accuracy
    assert device.hear() == own().id


def test_a_new_feature_space_waits_for_a_new_set_up_and_a_rollback_finds_the_old_reports(serving, tmp_path):
    device, moved = Device(serving, tmp_path / "state"), bundles.new_space(voice=True)
    with device.running():
        set_up(device, None)
        teach(device, [lesson for lesson in clips(0, 3) if lesson[1] in ("anger", "sadness")])
        device.sync()
        assert rollout.preview(serving, moved, "all")[:2] == (1, 1)
        assert rollout.preview(serving, bundles.head(), "all")[:2] == (1, 0)
        number = publish(serving, moved, "all")
        device.reach(number, "set-up")
        assert device.agent.core.updates.wanted == [None, "anger", "sadness"]
        assert device.hear() == own().id
        with pytest.raises(InputError, match="only 0 of its 1 devices"):
            rollout.widen(serving, number, "all")
        set_up(device, "anger")

    with device.running():
        device.agent.settle()
        assert device.agent.core.updates.wanted == [None, "sadness"]
        set_up(device, None)
        assert (device.agent.core.updates.wanted, device.model) == (["sadness"], own().id)
        set_up(device, "sadness")
        assert device.hear() == moved.id
        assert device.rows("estimates")[-1].verified
        taught = Tracker.restore(own(), device.agent.tracker.save()).classify(sentences()[0], RATE)

        teach(device, [(clips(0, 1)[1][0], "happiness")])  # which the old model never learned
        (back,) = rollout.roll_back(serving, number)
        device.reach(back, "probation")
        assert device.agent.tracker.classify(sentences()[0], RATE).probabilities == taught.probabilities
        assert taught.probabilities != Tracker(own()).classify(sentences()[0], RATE).probabilities


def test_a_wearer_who_has_taught_nothing_does_not_wait(device):
    device.take(bundles.new_space())
    assert device.hear() == bundles.new_space().id
