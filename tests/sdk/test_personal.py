import socket
import subprocess
import sys
import threading
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from emotide import InputError, Tracker
from tests.voices import SAMPLE, model, read, sentences

RATE = 16_000
LABELS = ["sadness", "happiness", "neutral", "anger"]
both_models = pytest.mark.parametrize("name", ["default", "is09"])


def taught(name="default", labels=LABELS, **options):
    tracker = Tracker(model(name), **options)
    for sentence, label in zip(sentences(), labels, strict=False):
        tracker.report(tracker.classify(sentence, RATE), label)
    tracker.adapt()
    return tracker


def opinion(tracker, sentence=0):
    return tracker.classify(sentences()[sentence], RATE).probabilities


@both_models
@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(1_600),
        np.ones(RATE),
        np.full(RATE, 1e300),
        np.random.default_rng(0).normal(0, 1e4, 25 * RATE),
    ],
    ids=["zeros", "ones", "huge", "long roar"],
)
def test_classify_gives_probabilities_but_no_label_without_speech(name, samples):
    estimate = Tracker(model(name)).classify(samples, RATE)
    assert sum(estimate.probabilities.values()) == pytest.approx(1)
    assert estimate.label is None


def test_classify_refuses_a_clip_under_a_tenth_of_a_second():
    with pytest.raises(InputError, match=r"0\.1 s"):
        Tracker(model()).classify(np.zeros(1_599), RATE)


def test_classify_takes_unscaled_16_bit_values_for_what_they_are():
    tracker, sentence = Tracker(model()), sentences()[0]
    assert tracker.classify(sentence * 32_768, RATE) == tracker.classify(sentence, RATE)


def test_classify_changes_no_state():
    tracker, samples = Tracker(model()), read(SAMPLE)
    found = tracker.feed(samples[: 2 * RATE], RATE)
    before = tracker.save()
    tracker.classify(sentences()[3], RATE)
    assert tracker.save() == before
    assert found + tracker.feed(samples[2 * RATE :], RATE) == Tracker(model()).feed(samples, RATE)


def test_clipped_speech_gets_no_label():
    estimate = Tracker(model()).classify(np.clip(30 * sentences()[0], -1, 1), RATE)
    assert (estimate.label, estimate.doubt) == (None, "clipping")


@both_models
@pytest.mark.parametrize("labels", [LABELS, ["sadness"], ["sadness"] * 3], ids=["each", "one", "one class"])
def test_reports_move_later_estimates_towards_their_label(name, labels):
    assert opinion(taught(name, labels))["sadness"] > opinion(Tracker(model(name)))["sadness"]


def test_trackers_that_share_a_model_stay_apart():
    before = opinion(Tracker(model()))
    taught()
    assert opinion(Tracker(model())) == before


def test_a_mistyped_label_is_an_error():
    tracker = Tracker(model())
    with pytest.raises(InputError, match=r"'sad'.*sadness"):
        tracker.report(tracker.classify(sentences()[0], RATE), "sad")
    assert tracker.reports == []


def test_a_second_report_on_an_estimate_replaces_the_first():
    tracker = taught()
    tracker.report(tracker.classify(sentences()[0], RATE), "neutral")
    assert [report.label for report in tracker.reports] == ["neutral", *LABELS[1:]]


def test_undo_forgets_what_was_learned():
    tracker = taught()
    tracker.undo(tracker.reports[-1].id)
    assert opinion(tracker) == opinion(taught(labels=LABELS[:-1]))
    with pytest.raises(InputError, match="no report"):
        tracker.undo("gone")


@both_models
def test_a_restored_tracker_gives_the_same_estimates(name):
    tracker = taught(name, [*LABELS[:3], "anxious"], classes=[*LABELS, "anxious"])
    tracker.report(tracker.classify(sentences()[4], RATE), "anger")  # waits for the next round
    restored = Tracker.restore(model(name), tracker.save())
    assert restored.classify(sentences()[5], RATE) == tracker.classify(sentences()[5], RATE)
    assert (restored.reports, restored.round) == (tracker.reports, 1)


def test_reports_outlast_a_model_with_other_features():
    saved = taught().save()
    elsewhere = Tracker.restore(model("is09"), saved)
    assert opinion(elsewhere) == opinion(Tracker(model("is09")))
    assert opinion(Tracker.restore(model(), elsewhere.save())) == opinion(taught())


def test_switching_models_in_mid_utterance_loses_no_speech():
    tracker, samples = Tracker(model("is09")), read(SAMPLE)
    tracker.feed(samples[: 2 * RATE], RATE)
    tracker.switch(model())
    assert tracker.feed(samples[2 * RATE :], RATE) == Tracker(model()).feed(samples, RATE)


def test_damaged_state_is_refused():
    saved = taught().save()
    middle = len(saved) // 2
    for data in (b"", saved[:-1], saved[:middle] + bytes([saved[middle] ^ 1]) + saved[middle + 1 :], "text"):
        with pytest.raises(InputError, match="damaged"):
            Tracker.restore(model(), data)
    with pytest.raises(InputError, match="format 2"):
        Tracker.restore(model(), msgspec.msgpack.encode((2, 0, b"")))


def test_a_tracker_uses_no_network_or_threads(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    before = threading.active_count()
    assert len(taught().feed(read(SAMPLE), RATE)) == 6
    assert threading.active_count() == before


def test_the_sdk_runs_without_heavy_libraries():
    program = """
import sys, numpy, emotide
tracker = emotide.Tracker(emotide.load_model())
tracker.report(tracker.classify(numpy.sin(numpy.arange(9_000)), 16_000), "anger")
tracker.adapt()
print([name for name in ("torch", "pandas", "scipy", "sklearn", "av", "opensmile") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_a_tracker_keeps_the_latest_150_reports_of_each_class():
    tracker = taught("is09", ["sadness"])
    (rare,), estimate = tracker.reports, tracker.classify(sentences()[1], RATE)
    made = [tracker.report(replace(estimate, features=estimate.features + n), "neutral") for n in range(153)]
    tracker.adapt()
    assert tracker.reports == [rare, *made[3:]]
    assert opinion(Tracker.restore(model("is09"), tracker.save())) == opinion(tracker)


def test_predict_takes_any_number_of_rows_and_names_a_wrong_shape():
    tracker = taught()
    estimates = [tracker.classify(sentence, RATE) for sentence in sentences()[:3]]
    rows = np.tile([estimate.features for estimate in estimates], (150, 1))
    expected = np.tile([list(estimate.probabilities.values()) for estimate in estimates], (150, 1))
    assert tracker.predict(rows) == pytest.approx(expected, abs=1e-4)
    assert tracker.labels(expected[:3]) == [estimate.label for estimate in estimates]
    assert tracker.predict(rows[:0]).shape == (0, 4)
    with pytest.raises(InputError, match="shaped"):
        tracker.predict(rows[0])
