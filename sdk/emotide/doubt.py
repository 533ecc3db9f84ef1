"""When an estimate gets no label, and why."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from emotide.audio import Floats
from emotide.bundle.manifest import Abstention

Doubt = Literal["short", "clipping", "noise", "unsure"]

FRAME = 320  # samples
QUIETEST_DB = -120.0


@dataclass(frozen=True)
class Quality:
    noise_db: float  # the background, in dBFS
    snr_db: float
    clipped: float  # share of samples at the peak

    @classmethod
    def of(cls, samples: Floats) -> "Quality":
        frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
        # Without the mean, so that a microphone's DC offset is not taken for noise.
        powers = np.sort(np.einsum("ij,ij->i", frames, frames) / FRAME - (frames.sum(1) / FRAME) ** 2)
        ends = powers[[len(powers) // 20, len(powers) * 9 // 10]]
        noise, speech = (10 * np.log10(np.maximum(ends, 10 ** (QUIETEST_DB / 10)))).tolist()
        size = np.abs(samples)
        return cls(noise, speech - noise, np.count_nonzero(size > 0.95 * size.max()) / len(size))


def limits_for(limits: Abstention, likeliest: str, reported: int) -> Abstention:
    """`reported` counts the classes that have reports.

    Before a wearer has shown any contrast, no probability is high. Naming an emotion still takes evidence,
    but speech that sounds most like the ordinary class is called ordinary.
    """
    presumed = likeliest == limits.ordinary and reported < 2
    return msgspec.structs.replace(limits, confidence=0) if presumed else limits


def doubt(limits: Abstention, quality: Quality, speech: float, confidence: float) -> Doubt | None:
    if speech < limits.speech:
        return "short"
    if quality.clipped > limits.clipped:
        return "clipping"
    if quality.snr_db < limits.snr_db:
        return "noise"
    return "unsure" if confidence < limits.confidence else None
