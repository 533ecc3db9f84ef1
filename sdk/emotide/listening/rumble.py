"""Takes out what lies below any voice: a DC offset, mains hum, wind and footsteps."""

import numpy as np
from numpy.typing import NDArray

from emotide.audio import RATE, Floats

STOP_HZ, PASS_HZ = 65, 100
MARGIN = 1_024  # samples in which the filter's ringing dies away
STEP = 4_096  # between FFT sizes: few, and quick ones


def gains(hertz: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.sin(np.pi / 2 * np.clip((hertz - STOP_HZ) / (PASS_HZ - STOP_HZ), 0, 1)) ** 2


def remove(samples: Floats) -> Floats:
    """From a whole utterance, with no delay."""
    size = -(-(len(samples) + 2 * MARGIN) // STEP) * STEP
    # Continued in value and slope, or a hum that is cut off would click.
    padded = np.pad(samples, (MARGIN, size - len(samples) - MARGIN), "reflect", reflect_type="odd")
    # Unscaled, numpy would work in double precision, and take three times as long.
    spectrum, low = np.fft.rfft(padded, norm="ortho"), PASS_HZ * size // RATE
    spectrum[:low] *= gains(np.arange(low) * (RATE / size))
    return np.asarray(np.fft.irfft(spectrum, size, norm="ortho")[MARGIN : MARGIN + len(samples)], np.float32)


def basis(length: int) -> Floats:
    """[length, shapes]: orthonormal, and spanning the same sounds within one short frame."""
    angles = np.outer(np.arange(length), np.linspace(0, 2 * np.pi * STOP_HZ / RATE, 16))
    shapes, strengths, _ = np.linalg.svd(np.hstack([np.cos(angles), np.sin(angles)]), full_matrices=False)
    return np.asarray(shapes[:, strengths > strengths[0] / 50], np.float32)
