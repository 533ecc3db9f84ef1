"""What the shipped default model promises, on synthetic speech."""

import numpy as np
import pytest

import emotide
from emotide.adaptation import adapt
from emotide.bundle.manifest import Abstention
from emotide.doubt import label_for
from emotide.model import locate
from emotide_training import acoustics
from tests.voices import model, sentences

RATE = 16_000


def test_the_bundle_is_small():
    assert locate("default").stat().st_size <= 14e6


@pytest.mark.parametrize("change", [lambda x: x / 300, lambda x: x / 2 + 0.2, np.negative])
def test_gain_dc_offset_and_polarity_change_nothing(change):
    tracker, sentence = emotide.Tracker(model()), sentences()[1]
    plain, changed = tracker.predict([model().features(sentence), model().features(change(sentence))])
    assert changed == pytest.approx(plain, abs=0.03)


def test_heavy_noise_and_a_snatch_of_speech_get_no_label():
    tracker, sentence = emotide.Tracker(model()), sentences()[1]
    hiss = acoustics.hiss(len(sentence), 0, np.random.default_rng(0))
    assert tracker.classify(sentence, RATE).label == "neutral"
    assert tracker.classify(acoustics.with_noise(sentence, hiss, -3), RATE).doubt in ("noise", "short")
    assert tracker.classify(sentence[4_000:8_000], RATE).doubt == "short"


def test_only_the_ordinary_class_is_presumed_and_only_until_two_classes_have_reports():
    limits = Abstention(confidence=0.6, ordinary="neutral")
    cases = ("neutral", set()), ("neutral", {"anger"}), ("neutral", {"anger", "neutral"}), ("sadness", set())
    assert [label_for(limits, name, 0.59, told) for name, told in cases] == ["neutral", "neutral", None, None]
    assert [label_for(limits, name, 0.61, told) for name, told in cases] == [name for name, _ in cases]


def test_an_untaught_emotion_needs_its_own_confidence():
    limits = Abstention(confidence=0.6, ordinary="neutral", cold={"sadness": 0.8}, calm={"sadness": 0.5})
    told = set(), {"sadness"}, {"neutral"}
    assert [label_for(limits, "sadness", 0.7, one) for one in told] == [None, "sadness", "sadness"]
    assert [label_for(limits, "sadness", 0.45, one) for one in told] == [None, None, "neutral"]


def test_a_studys_own_class_is_learned_from_reports():
    tracker = emotide.Tracker(model(), classes=[*model().classes, "anxious"])
    manners = {"neutral": lambda x: x, "anxious": lambda x: acoustics.faster(x, 1.25)}
    *taught, unheard = sentences()[:4]
    assert tracker.classify(manners["anxious"](unheard), RATE).probabilities["anxious"] == 0
    for label, manner in manners.items():
        for sentence in taught:
            tracker.report(tracker.classify(manner(sentence), RATE), label)
    tracker.adapt()
    for label, manner in manners.items():
        found = tracker.classify(manner(unheard), RATE).probabilities
        assert max(found, key=found.get) == label


def test_a_flood_of_neutral_reports_leaves_the_other_classes_alive():
    manners = {
        "neutral": lambda x: x,
        "sadness": lambda x: acoustics.low_passed(acoustics.faster(x, 0.85), 2_000),
    }
    heard = {name: np.stack([model().features(f(x)) for x in sentences()]) for name, f in manners.items()}
    rows = np.concatenate([np.tile(heard["neutral"][:4], (120, 1)), heard["sadness"][:2]])
    adapted = adapt(model(), rows, ["neutral"] * 480 + ["sadness"] * 2)
    for name, features in heard.items():
        assert [model().classes[i] for i in adapted.predict(features[4:]).argmax(1)] == [name] * 2
