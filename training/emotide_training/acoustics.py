"""What rooms, noise, microphones and soft voices do to a 16 kHz recording."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import soxr
from scipy import fft, signal

from emotide.audio import RATE, Floats

WINDOW, HOP = 512, 128  # samples


def at_level(samples: Floats, decibels: float) -> Floats:
    """Scaled to an RMS level in dBFS."""
    return samples * np.float32(10 ** (decibels / 20) / (np.sqrt(np.mean(samples**2)) + 1e-12))


def spoken(samples: Floats) -> Floats:
    """From its first loud frame to its last, but for half a second at least, at an RMS of 1."""
    power = samples[: len(samples) // 320 * 320].reshape(-1, 320).var(1)
    first, last = 320 * np.flatnonzero(power >= power.max() / 500)[[0, -1]]
    return at_level(samples[first : max(last + 320, first + RATE // 2)] - samples.mean(), 0)


def echo_of(response: Floats) -> Floats:
    """An impulse response without its direct sound."""
    return np.pad(response[np.abs(response).argmax() + 32 :], (32, 0))


def at_distance(samples: Floats, echo: Floats, farther_db: float, nearness_db: float) -> Floats:
    """Distance weakens the direct sound, and leaves the echoes `nearness_db` under what that was."""
    tail = signal.oaconvolve(samples, echo)[: len(samples)]
    tail *= np.linalg.norm(samples) / (np.linalg.norm(tail) + 1e-9)
    return (samples * 10 ** (-farther_db / 20) + tail * 10 ** (-nearness_db / 20)).astype(np.float32)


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


def telephoned(samples: Floats) -> Floats:
    band = signal.butter(2, 300, "highpass", fs=RATE, output="sos")
    return soxr.resample(soxr.resample(signal.sosfilt(band, samples), RATE, 7_400), 7_400, RATE).astype(
        np.float32
    )


def faster(samples: Floats, factor: float) -> Floats:
    """Tempo, pitch and formants together, as from a smaller speaker."""
    return soxr.resample(samples, RATE * factor, RATE, "LQ")


def whispered(samples: Floats, rng: np.random.Generator) -> Floats:
    """A simulated whisper: the spectral envelope over noise, without the lowest formant's strength."""
    weak_lows = np.minimum(fft.rfftfreq(512, 1 / RATE) / 800, 1)[:, None]
    noise = spectra(rng.standard_normal(len(samples), np.float32))
    return samples_of(noise * envelope(spectra(samples)) * weak_lows, len(samples))


def higher(samples: Floats, factor: float) -> Floats:
    """The pitch alone raised, as in a scream or a sob. The grains make it rough, as those are."""
    quick = np.pad(faster(samples, factor), (512, 1_536))
    starts = (np.arange(len(samples) // 512 + 2) * 512 / factor).astype(int)
    grains = quick[starts[:, None] + np.arange(1_024)] * signal.get_window("hann", 1_024).astype(np.float32)
    raised = spectra((grains[:-1, 512:] + grains[1:, :512]).ravel()[: len(samples)])
    return samples_of(raised * envelope(spectra(samples)) / envelope(raised), len(samples))


def spectra(samples: Floats) -> Any:
    return signal.stft(samples, nperseg=WINDOW, noverlap=WINDOW - HOP)[2]


def samples_of(spectra: Any, length: int) -> Floats:
    return signal.istft(spectra, nperseg=WINDOW, noverlap=WINDOW - HOP)[1][:length].astype(np.float32)


def envelope(spectra: Any) -> Any:
    cepstra = fft.irfft(np.log(np.abs(spectra) + 1e-9), axis=0)
    cepstra[26:-25] = 0  # pitch lies beyond 1.6 ms
    return np.exp(fft.rfft(cepstra, axis=0).real)
