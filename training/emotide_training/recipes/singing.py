"""Simulated singing, made from speech: there is no singing whose licence allows training."""

import numpy as np

from emotide.audio import RATE, Floats
from emotide_training import acoustics

HOP = acoustics.HOP


def sung(samples: Floats, rng: np.random.Generator) -> Floats:
    """Its vowels drawn out, on the notes of a tune."""
    envelopes = acoustics.envelope(acoustics.spectra(samples))
    dwell = np.cumsum(
        1 + rng.uniform(0.5, 3) * _voicing(envelopes) * _wander(envelopes.shape[1], 30, rng) ** 2
    )
    envelopes = envelopes[:, np.searchsorted(dwell, np.arange(int(dwell[-1])))]
    count = envelopes.shape[1]
    beats = rng.integers(25, 50) * rng.choice([1, 1, 1, 2, 3], count)
    notes = np.repeat(np.cumsum(rng.choice([-4, -3, -2, -1, 0, 0, 1, 2, 3, 4], count)), beats)[: count + 9]
    glide = np.convolve(notes, np.hanning(10) / np.hanning(10).sum(), "valid")
    vibrato = rng.uniform(0, 0.7) ** 2 * np.sin(np.arange(count) * 2 * np.pi * rng.uniform(5, 7) * HOP / RATE)
    return _voiced(envelopes, glide + vibrato + 0.25 * _wander(count, 12, rng), rng)


def respoken(samples: Floats, rng: np.random.Generator) -> Floats:
    """Through the same vocoder, but at the pace and with the glides of talk, so the vocoder is no clue."""
    envelopes = acoustics.envelope(acoustics.spectra(samples))
    count = envelopes.shape[1]
    return _voiced(envelopes, rng.uniform(1, 4) * _wander(count, 18, rng) + 0.5 * _wander(count, 5, rng), rng)


def _voiced(envelopes: Floats, semitones: Floats, rng: np.random.Generator) -> Floats:
    length = (envelopes.shape[1] - 1) * HOP
    pitch = 110 * 3 ** rng.random() * 2 ** ((semitones - semitones.mean()).clip(-9, 9) / 12)
    hertz = np.interp(np.arange(length) / HOP, np.arange(len(pitch)), pitch)
    half_phase, harmonics = np.pi * np.cumsum(hertz) / RATE + 0.1, RATE // 2 // hertz.max()
    pulses = np.sin((2 * harmonics + 1) * half_phase) / np.sin(half_phase) - 1  # equal harmonics
    breath = np.maximum(
        1 - _voicing(envelopes), np.linspace(0.1, 1, len(envelopes))[:, None] ** rng.uniform(1, 2.5)
    )
    tone, noise = (acoustics.spectra(x / x.std()) for x in (pulses, rng.standard_normal(length)))
    return acoustics.samples_of(envelopes * ((1 - breath) * tone + breath * noise), length)


def _voicing(envelopes: Floats) -> Floats:
    """0 to 1 for each frame: loud, and mostly in the lows."""
    power = envelopes**2
    lows = power[: len(power) // 6].sum(0)
    return lows / (power.sum(0) + lows.mean() / 300)


def _wander(count: int, frames: int, rng: np.random.Generator) -> Floats:
    knots = rng.standard_normal(count // frames + 2)
    return np.interp(np.arange(count) / frames, np.arange(len(knots)), knots).astype(np.float32)
