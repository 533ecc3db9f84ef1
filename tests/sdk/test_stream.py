import itertools
import tracemalloc

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from emotide import InputError, Tracker
from emotide.listening.segmenter import Segmenter
from emotide.listening.speech import FRAME
from emotide_training import acoustics
from tests.needs import corpus
from tests.voices import SAMPLE, model, read, sentences

RATE = 16_000


def play(samples, rate=RATE, sizes=(8_000,), tracker=None):
    tracker, found, at = tracker or Tracker(model()), [], 0
    for size in itertools.cycle(sizes):
        if at >= len(samples):
            return found + tracker.flush()
        found += tracker.feed(samples[at : at + size], rate)
        at += size


def spans(estimates):
    return np.array([(e.start, e.end) for e in estimates])


def shares(estimates):
    return np.array([list(e.probabilities.values()) for e in estimates])


def quiet(seconds):
    return np.random.default_rng(0).normal(0, 1e-4, int(seconds * RATE)).astype("float32")


def test_each_sentence_gives_one_estimate():
    estimates = play(read(SAMPLE))
    assert spans(estimates)[:, 0] == pytest.approx([0.5, 5.3, 9.7, 14.1, 17.9, 22.4], abs=0.25)
    assert shares(estimates).sum(1) == pytest.approx(1)
    assert all(list(e.probabilities) == ["anger", "happiness", "sadness", "neutral"] for e in estimates)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(0, 40_000), max_size=5), st.integers(37, 3_000), st.sampled_from([16_000, 44_100])
)
def test_block_sizes_do_not_change_the_estimates(sizes, last, rate):
    samples = soxr.resample(read(SAMPLE)[: 10 * RATE], RATE, rate)
    whole, pieces = play(samples, rate, [len(samples)]), play(samples, rate, [*sizes, last])
    assert len(whole) >= 2
    assert spans(pieces).tolist() == spans(whole).tolist()
    assert shares(pieces) == pytest.approx(shares(whole), abs=1e-4)


def test_a_caller_may_reuse_its_buffer():
    tracker, buffer, found = Tracker(model()), np.empty(160, "float32"), []
    samples = read(SAMPLE)[: 5 * RATE]
    for block in samples.reshape(-1, 160):
        buffer[:] = block
        found += tracker.feed(buffer, RATE)
    assert found + tracker.flush() == play(samples)


@pytest.mark.parametrize(
    ("convert", "rate"),
    [
        (lambda x: (x * 32768).astype("int16"), RATE),
        (lambda x: (x * 2.0**31).astype("int32"), RATE),
        (lambda x: x.astype("float64").tolist(), RATE),
        (lambda x: x[:, None], RATE),
        (lambda x: np.stack([2 * x, 0 * x], 1), RATE),
        (lambda x: soxr.resample(x, RATE, 48_000), 48_000),
        (lambda x: soxr.resample(np.stack([x, x], 1), RATE, 22_050), 22_050),
    ],
)
def test_every_sample_format_gives_the_same_result(convert, rate):
    samples = read(SAMPLE)[: 9 * RATE]
    plain, converted = play(samples), play(convert(samples), rate)
    assert spans(converted) == pytest.approx(spans(plain), abs=0.07)
    assert shares(converted) == pytest.approx(shares(plain), abs=0.06)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.array([0, np.nan], "float32"), RATE, "NaN"),
        (np.array([0, np.inf]), RATE, "infinity"),
        (np.full(100, 3_000.0), RATE, "between -1 and 1"),
        (np.zeros((2, 16_000)), RATE, "transpose"),
        (np.zeros((4, 4, 4)), RATE, "shaped"),
        (np.zeros(100, "int64"), RATE, "int64"),
        (b"RIFF", RATE, "bytes"),
        ("speech.wav", RATE, "str"),
        (None, RATE, "NoneType"),
        (np.zeros(100), 16, "sample rate"),
        (np.zeros(100), "16000", "sample rate"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(samples, rate, cause):
    tracker, speech = Tracker(model()), read(SAMPLE)[: 5 * RATE]
    found = tracker.feed(speech[: 2 * RATE], RATE)
    with pytest.raises(InputError, match=cause):
        tracker.feed(samples, rate)
    assert found + play(speech[2 * RATE :], tracker=tracker) == play(speech)


def test_an_estimate_comes_within_a_second_of_the_speech():
    for sentence in sentences():
        tracker = Tracker(model())
        tracker.feed(np.concatenate([quiet(3), sentence]), RATE)
        assert tracker.speaking
        assert len(tracker.feed(quiet(0.5), RATE)) == 1
        assert not tracker.speaking


def test_a_gap_ends_the_utterance_and_moves_the_clock():
    tracker, sentence = Tracker(model()), sentences()[0]
    assert tracker.feed(sentence[: 2 * RATE], RATE) == []
    (cut,) = tracker.gap(100)
    (later,) = play(sentence, tracker=tracker)
    assert cut.end <= 2
    assert later.start == pytest.approx(102, abs=0.2)
    assert tracker.flush() == []


def test_speech_without_a_pause_is_cut_into_pieces_that_lose_nothing():
    talk = np.concatenate([sentence[3_200:-3_200] for sentence in sentences()] * 2)
    found = spans(play(talk))
    assert (found[:, 1] - found[:, 0]).max() < 10
    assert (found[1:, 0] >= found[:-1, 1]).all()
    assert np.sum(found[:, 1] - found[:, 0]) > 0.95 * len(talk) / RATE


def test_memory_stays_flat_over_a_long_stream():
    tracker, minute = Tracker(model("is09")), np.concatenate([read(SAMPLE), quiet(34)])
    tracemalloc.start()
    used = []
    for _ in range(8):
        tracker.feed(minute, RATE)
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] < used[1] + 100_000 < 2_000_000


@pytest.mark.parametrize(
    "sound",
    [
        np.zeros(5 * RATE),
        np.full(5 * RATE, 0.5),
        np.random.default_rng(0).normal(0, 0.1, 5 * RATE),
        0.5 * np.sin(np.arange(5 * RATE) * 2 * np.pi * 440 / RATE),
        0.2 * np.sign(np.sin(np.arange(5 * RATE) * 2 * np.pi * 50 / RATE)),
    ],
    ids=["zeros", "offset", "hiss", "tone", "hum"],
)
def test_sound_without_speech_gives_nothing(sound):
    assert play(np.concatenate([quiet(2), sound, quiet(1)])) == []


@pytest.mark.parametrize("manner", ["soft", "whispered", "low-passed", "across a room"])
def test_quiet_sad_speech_is_heard_after_a_silence(manner):
    rng = np.random.default_rng(0)
    rooms = sorted((corpus("rooms") / "test").iterdir())
    change = {
        "soft": lambda x: x,
        "whispered": lambda x: acoustics.whispered(x, rng),
        "low-passed": lambda x: acoustics.low_passed(x, 1_000),
        "across a room": lambda x: acoustics.in_room(x, read(rng.choice(rooms))),
    }[manner]
    clips = sorted(corpus("ravdess").glob("*/03-01-04-01-01-01-*"))
    heard = []
    for clip in clips:
        scene = np.pad(acoustics.at_level(change(read(clip)), -50), (4 * RATE, RATE))
        heard.append(
            bool(play(scene + quiet(len(scene) / RATE + 1)[: len(scene)], tracker=Tracker(model("is09"))))
        )
    assert len(heard) == 24
    assert np.mean(heard) >= 0.95


def test_judging_frames_in_batches_delays_no_utterance():
    segmenter, rules, delays = Segmenter(model()), model().manifest.utterances, []
    samples = np.concatenate([np.pad(sentence, (3_001, RATE)) for sentence in sentences()[:4]])
    for at in range(0, len(samples), FRAME):
        delays += [segmenter.position - found.end for found in segmenter.feed(samples[at : at + FRAME])]
    assert delays == [(rules.pause - rules.tail) * FRAME] * 4
