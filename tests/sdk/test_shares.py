import dataclasses

import numpy as np
import pytest

import emotide
from emotide.share import Sums, interval, possible
from emotide_training import acoustics
from emotide_training.recipes import singing
from tests.voices import model, sentences

RATE = 16_000


def estimate(speech, **weights):
    plain = emotide.Tracker(model()).classify(sentences()[1], RATE)
    return dataclasses.replace(plain, speech=speech, weights=weights, error=0.2)


def test_shares_are_weights_by_seconds_and_never_negative():
    found = [estimate(3, neutral=1.2, anger=-0.2), estimate(1, sadness=0.9, neutral=0.1), estimate(9)]
    assert emotide.shares(found) == pytest.approx(
        {"anger": 0, "happiness": 0, "sadness": 0.9 / 4.6, "neutral": 3.7 / 4.6}
    )
    assert (Sums.of(found).count, Sums.of(found).seconds) == (2, pytest.approx(4))


def test_speech_that_cannot_be_judged_has_no_shares():
    assert set(emotide.shares([estimate(5)]).values()) == {0}
    assert set(Sums.of([estimate(5)]).intervals().values()) == {(0, 1)}


def test_more_speech_narrows_an_interval_only_down_to_the_models_error():
    widths = [np.ptp(interval(0.5, count, error)) for count, error in ((20, 0.2), (10**6, 0.2), (10**6, 0))]
    assert widths[0] > widths[1] > 0.4 and widths[2] < 0.01


@pytest.mark.parametrize("classes", [None, ["sadness", "anger"], ["neutral", "sadness", "anxious"]])
def test_weights_add_up_to_one_and_teaching_shrinks_their_error(classes):
    tracker = emotide.Tracker(model(), classes=classes)
    before = tracker.classify(sentences()[0], RATE)
    for number, name in enumerate(tracker.classes):
        tracker.report(tracker.classify(acoustics.faster(sentences()[1], 0.9 + number / 10), RATE), name)
    tracker.adapt()
    after = tracker.classify(sentences()[0], RATE)
    assert [sum(one.weights.values()) for one in (before, after)] == pytest.approx([1, 1], abs=1e-4)
    assert 0 < after.error < before.error
    assert tracker.weigh([after.features])[0] == pytest.approx([*after.weights.values()])


@pytest.mark.parametrize("name", ["default", "is09"])
@pytest.mark.parametrize("dull", [acoustics.telephoned, lambda x: acoustics.low_passed(x, 1_200)])
def test_muffled_speech_is_a_doubt_until_the_wearer_has_taught_in_it(name, dull):
    tracker, (*taught, unheard) = emotide.Tracker(model(name)), map(dull, sentences()[:4])
    found = tracker.classify(unheard, RATE)
    assert (found.label, found.doubt, found.weights) == (None, "muffled", {})
    for sentence in taught:
        tracker.report(tracker.classify(sentence, RATE), "neutral")
    tracker.adapt()
    found = tracker.classify(unheard, RATE)
    assert found.doubt is None and found.weights


def test_simulated_singing_is_a_doubt():
    tracker, rng = emotide.Tracker(model()), np.random.default_rng(0)
    sung = [acoustics.at_level(singing.sung(sentence, rng), -26) for sentence in sentences()[:4]]
    assert [tracker.classify(samples, RATE).doubt for samples in sung] == ["singing"] * 4


@pytest.mark.parametrize("hertz", [0, 50, 60, None])
def test_an_offset_hum_or_rumble_above_the_speech_changes_nothing(hertz):
    rng = np.random.default_rng(0)
    talk = np.concatenate([np.pad(acoustics.at_level(one, -45), RATE) for one in sentences()[:3]])
    talk += rng.normal(0, 1e-4, len(talk)).astype("float32")
    low = acoustics.low_passed(acoustics.hiss(len(talk), 0, rng), 50)
    if hertz is not None:
        low = np.cos(2 * np.pi * hertz / RATE * np.arange(len(talk))).astype("float32")
    plain, found = (
        emotide.Tracker(model()).feed(x, RATE) for x in (talk, talk + acoustics.at_level(low, -30))
    )
    assert [e.label for e in found] == [e.label for e in plain] == ["neutral"] * 3
    assert [e.speech for e in found] == pytest.approx([e.speech for e in plain], rel=0.05)


def test_sums_and_arrays_clip_a_negative_class_alike():
    weights = {"anger": -1.0, "sadness": 1.0, "neutral": 3.0}
    assert (
        list(Sums(weights).shares().values())
        == list(possible(np.array([*weights.values()])))
        == [0, 0.25, 0.75]
    )
