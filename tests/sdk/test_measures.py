"""The voice measures of sounds whose values are known, and of speech against Praat."""

import doctest
import itertools

import numpy as np
import pytest

import emotide.measures
from emotide import Tracker
from tests import praat
from tests.needs import corpus
from tests.voices import OTHER_VOICE, SAMPLE, model, read, sentences

RATE = 16_000


def syllables(hertz, seconds=3, rate=4):
    """A steady buzz whose level swings by 12 dB."""
    time = np.arange(seconds * RATE) / RATE
    buzz = sum(np.sin(2 * np.pi * hertz * n * time) / n for n in range(1, 9))
    return (0.1 * buzz * 10 ** (-0.3 * np.cos(2 * np.pi * rate * time))).astype(np.float32)


@pytest.mark.parametrize("hertz", [80, 106, 150, 233, 420, 580])
def test_a_known_voice_gives_its_values_at_any_level_and_length(hertz):
    found = model().measures(syllables(hertz))
    assert found["pitch_hz"] == pytest.approx(hertz, rel=0.01) and found["pitch_range_st"] < 0.2
    assert (found["speech_rate"], found["pause_share"]) == pytest.approx((4, 0), abs=0.1)
    assert found["loudness_sd_db"] == pytest.approx(6 / 2**0.5, abs=0.3)
    assert model().measures(syllables(hertz) / 300) == pytest.approx(found, abs=0.05)
    assert model().measures(syllables(hertz, 25))["pitch_hz"] == pytest.approx(hertz, rel=0.01)


def test_a_pause_counts_but_the_silence_around_a_turn_does_not():
    second = np.zeros(RATE, np.float32)
    found = model().measures(np.concatenate([second, syllables(150, 2), second, syllables(150, 1), second]))
    assert (found["pause_share"], found["speech_rate"]) == pytest.approx((0.25, 3), abs=0.03)


def test_sound_without_a_voice_has_no_measures():
    hiss = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
    assert [model().measures(sound) for sound in (hiss, 0 * hiss, 0 * hiss[:1_600])] == [{}] * 3


def test_a_pause_is_the_wearers_only_if_nobody_spoke_in_it():
    tracker = Tracker(model())
    tracker.add_voice(read(SAMPLE), RATE)
    talk = *sentences()[:2], sentences(OTHER_VOICE)[0], sentences()[2]
    heard = [*tracker.feed(np.concatenate([np.pad(one, RATE // 2) for one in talk]), RATE), *tracker.flush()]
    assert [one.pause for one in heard] == [0, pytest.approx(1, abs=0.15), 0]


def test_a_summary_counts_short_gaps_as_pauses_as_its_example_shows():
    assert doctest.testmod(emotide.measures).failed == 0


def test_real_speech_agrees_with_praat():
    both = list(itertools.islice(praat.pairs(model(), corpus("ravdess")), 100))
    ours, theirs = np.transpose(both, (1, 2, 0))
    assert np.mean(np.abs(12 * np.log2(ours[0] / theirs[0])) <= 1) >= 0.9
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(ours[1:], theirs[1:], strict=True)) >= 0.9
