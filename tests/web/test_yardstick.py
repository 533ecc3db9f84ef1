from dataclasses import replace

import numpy as np
import pytest

import emotide
from emotide import yardstick
from emotide.audio import RATE
from tests import voices


def test_a_round_is_measured_on_the_same_utterances_before_and_after():
    tracker, stick = emotide.Tracker(voices.model("is09")), yardstick.Yardstick()

    def teach(estimates, labels):
        for estimate, label in zip(estimates, labels, strict=True):
            tracker.report(estimate, label)
        tracker.adapt()

    def hear():
        return [tracker.classify(samples, RATE) for samples in voices.sentences()]

    def tally(estimates):
        if estimates[0].error:
            rows = np.array([list(one.weights.values()) for one in estimates])
        else:  # a bundle whose weights only count labels
            rows = np.array([list(one.probabilities.values()) for one in estimates]) ** 2
        shares = (rows / rows.sum(axis=1, keepdims=True)).mean(axis=0)
        return pytest.approx(dict(zip(tracker.classes, 100 * 120 * shares, strict=True)), abs=30)

    teach(hear(), ["neutral"] * 3 + ["anger"] * 3)
    before = hear()
    assert not any(stick.add(estimate, tracker) for estimate in before * 20)
    teach(before, ["sadness"] * 3 + ["happiness"] * 3)
    after = hear()
    bridge = stick.add(after[0], tracker)
    assert (bridge.from_model, bridge.from_round, bridge.round) == (tracker.model.id, 1, 2)
    assert bridge.before == tally(before) and bridge.after == tally(after) and bridge.after != tally(before)
    assert stick.add(after[1], tracker) is None

    assert stick.add(replace(after[0], space="another", model="another"), tracker) is None
    assert stick.add(replace(after[0], space="another", model="another", round=3), tracker) is None  # too few


def counted(a, b, abstained=0):
    return [[1, 0]] * a + [[0, 1]] * b + [[0, 0]] * abstained


@pytest.mark.parametrize(("model", "abstained"), [("new", 0), ("old", 30)])
def test_labels_are_counted_where_the_model_or_its_readiness_to_abstain_changes(model, abstained):
    before = yardstick.Judgement("old", 0, counted(90, 10), [[0.5, 0.5]] * 100)
    after = before._replace(model=model, weights=counted(80 - abstained, 20, abstained))
    bridge = yardstick.bridge(before, after, "ab")
    assert (bridge.before, bridge.after) == (
        {"a": 9_000, "b": 1_000},
        {"a": 100 * (80 - abstained), "b": 2_000},
    )


def test_a_round_sums_weights_but_where_those_only_count_labels_it_sums_probabilities():
    before = yardstick.Judgement("model", 0, counted(90, 10), [[0.75, 0.25]] * 100)
    assert yardstick.bridge(before, before._replace(weights=counted(80, 20)), "ab").after == {
        "a": 9_000,
        "b": 1_000,
    }
    assert yardstick.bridge(before, before._replace(weights=[[1.2, -0.2]] * 100), "ab").after == {
        "a": 12_000,
        "b": -2_000,
    }
