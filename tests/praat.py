"""Praat's own analyses at their standard settings, as the reference for the voice measures."""

import itertools

import numpy as np
import parselmouth
from parselmouth.praat import call
from scipy.signal import find_peaks

from emotide import decode
from emotide.audio import RATE
from emotide.listening.segmenter import utterances
from emotide.measures import MEASURES


def measures(samples):
    """Praat has no speech rate: this counts the voiced peaks of its intensity that stand out by 2 dB."""
    sound = parselmouth.Sound(samples.astype(float), RATE)
    pitch, intensity = sound.to_pitch(), sound.to_intensity(100)
    if pitch.count_voiced_frames() < 10:
        return {}
    median, contour = call(pitch, "Get quantile", 0, 0, 0.5, "Hertz"), pitch.selected_array["frequency"]
    semitones = 12 * np.log2(contour[contour > 0] / median)
    low, high = np.percentile(semitones[abs(semitones) < 9], [10, 90])

    grid = call(intensity, "To TextGrid (silences)", -25, 0.1, 0.05, "", "sounding")
    spans = [
        (call(grid, "Get start time of interval", 1, n), call(grid, "Get end time of interval", 1, n))
        for n in range(1, call(grid, "Get number of intervals", 1) + 1)
        if call(grid, "Get label of interval", 1, n)
    ]
    length, levels = spans[-1][1] - spans[0][0], intensity.values[0]

    slow = sound.to_intensity(50)
    peaks, _ = find_peaks(slow.values[0], slow.values.max() - 25, prominence=2)
    return {
        "pitch_hz": median,
        "pitch_range_st": high - low,
        "speech_rate": sum(np.isfinite(pitch.get_value_at_time(time)) for time in slow.xs()[peaks]) / length,
        "pause_share": 1 - sum(end - start for start, end in spans) / length,
        "loudness_sd_db": levels[levels > levels.max() - 25].std(),
        "harmonicity_db": call(sound.to_harmonicity(), "Get mean", 0, 0),
    }


def pairs(model, folder):
    """Ours and Praat's, for up to five utterances of each file. Ours are NaN where we give none."""
    files = [path for path in sorted(folder.rglob("*")) if path.suffix in (".opus", ".flac")]
    for number in np.random.default_rng(0).permutation(len(files)):
        for utterance in itertools.islice(utterances(model, decode.blocks(files[number])), 5):
            if theirs := measures(utterance.samples):
                ours = model.measures(utterance.clean)
                yield [[each.get(name, np.nan) for name in MEASURES] for each in (ours, theirs)]
