"""What rooms, noise, microphones and soft voices do to a 16 kHz recording."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import soxr
from scipy import fft, signal

from emotide.audio import RATE, Floats


def at_level(samples: Floats, decibels: float) -> Floats:
    """Scaled to an RMS level in dBFS."""
    return samples * np.float32(10 ** (decibels / 20) / (np.sqrt(np.mean(samples**2)) + 1e-12))


def in_room(samples: Floats, response: Floats) -> Floats:
    direct = int(np.abs(response).argmax())  # keeps the speech where it was in time
    return signal.fftconvolve(samples, response)[direct : direct + len(samples)].astype(np.float32)


def with_noise(samples: Floats, noise: Floats, snr_db: float) -> Floats:
    level = 10 * np.log10(np.mean(samples**2) + 1e-24)
    return samples + at_level(np.resize(noise, len(samples)), level - snr_db)


def in_noisy_room(
    samples: Floats,
    rooms: Sequence[Floats],
    sounds: Sequence[Floats],
    snr_db: float,
    rng: np.random.Generator,
) -> Floats:
    wet = in_room(samples, rooms[int(rng.integers(len(rooms)))])
    return with_noise(wet, sounds[int(rng.integers(len(sounds)))], snr_db)


def hiss(length: int, slope: float, rng: np.random.Generator) -> Floats:
    """Steady noise whose power falls with frequency to the power `slope`: 0 is white, 1 pink, 2 brown."""
    size = fft.next_fast_len(length, real=True)
    spectrum = fft.rfft(rng.standard_normal(size, np.float32))
    shape = np.maximum(fft.rfftfreq(size, 1 / RATE), 50).astype(np.float32) ** (-slope / 2)
    return fft.irfft(spectrum * shape, size)[:length]


def low_passed(samples: Floats, hertz: float) -> Floats:
    return signal.sosfilt(signal.butter(4, hertz, fs=RATE, output="sos"), samples).astype(np.float32)


def faster(samples: Floats, factor: float) -> Floats:
    """Tempo, pitch and formants together, as from a smaller speaker."""
    return soxr.resample(samples, RATE * factor, RATE, "LQ")


def whispered(samples: Floats, rng: np.random.Generator) -> Floats:
    """A simulated whisper: the spectral envelope over noise, without the lowest formant's strength."""
    weak_lows = np.minimum(fft.rfftfreq(512, 1 / RATE) / 800, 1)[:, None]
    noise = _spectra(rng.standard_normal(len(samples), np.float32))
    return _samples(noise * _envelope(_spectra(samples)) * weak_lows, len(samples))


def higher(samples: Floats, factor: float) -> Floats:
    """The pitch alone raised, as in a scream or a sob. The grains make it rough, as those are."""
    quick = np.pad(faster(samples, factor), (512, 1_536))
    starts = (np.arange(len(samples) // 512 + 2) * 512 / factor).astype(int)
    grains = quick[starts[:, None] + np.arange(1_024)] * signal.get_window("hann", 1_024).astype(np.float32)
    spectra = _spectra((grains[:-1, 512:] + grains[1:, :512]).ravel()[: len(samples)])
    return _samples(spectra * _envelope(_spectra(samples)) / _envelope(spectra), len(samples))


def _spectra(samples: Floats) -> Any:
    return signal.stft(samples, nperseg=512, noverlap=384)[2]


def _samples(spectra: Any, length: int) -> Floats:
    return signal.istft(spectra, nperseg=512, noverlap=384)[1][:length].astype(np.float32)


def _envelope(spectra: Any) -> Any:
    cepstra = fft.irfft(np.log(np.abs(spectra) + 1e-9), axis=0)
    cepstra[26:-25] = 0  # pitch lies beyond 1.6 ms
    return np.exp(fft.rfft(cepstra, axis=0).real)
