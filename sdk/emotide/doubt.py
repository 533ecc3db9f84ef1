"""When an estimate gets no label, and why."""

import math
from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from emotide.audio import Floats
from emotide.bundle.manifest import Abstention
from emotide.listening.segmenter import Utterance

FRAME = 320  # samples
QUIETEST_DB = -120.0
FAMILIAR = 0.25  # a condition in more than this share of a wearer's reports is their usual one


@dataclass(frozen=True)
class Quality:
    noise_db: float  # the background, in dBFS
    snr_db: float
    clipped: float  # share of samples at the peak

    @classmethod
    def of(cls, utterance: Utterance) -> "Quality":
        frames = utterance.clean[: len(utterance.clean) // FRAME * FRAME].reshape(-1, FRAME)
        powers = np.sort(np.einsum("ij,ij->i", frames, frames) / FRAME)
        ends = powers[[len(powers) // 20, len(powers) * 9 // 10]]
        noise, speech = (10 * np.log10(np.maximum(ends, 10 ** (QUIETEST_DB / 10)))).tolist()
        size = np.abs(utterance.samples)
        return cls(noise, speech - noise, np.count_nonzero(size > 0.95 * size.max()) / len(size))


def sound_doubt(limits: Abstention, quality: Quality, speech: float) -> str | None:
    if speech < limits.speech:
        return "short"
    if quality.clipped > limits.clipped:
        return "clipping"
    return "noise" if quality.snr_db < limits.snr_db else None


def unfamiliar(limits: Abstention, reports: Floats) -> dict[str, float]:
    """The conditions and their limits, given their chances in each of a wearer's reports.

    One that the wearer has taught the model in, such as a dull microphone, is never a doubt.
    """
    return {
        name: math.inf if np.sum(chances > limit / 2) > FAMILIAR * len(reports) else limit
        for (name, limit), chances in zip(limits.conditions.items(), reports.T, strict=True)
    }


def label_for(limits: Abstention, likeliest: str, confidence: float, reported: Set[str]) -> str | None:
    """`reported` names the classes that have reports.

    Before a wearer has shown any contrast, no probability is high. Most speech is ordinary, so that class is
    presumed, and naming an emotion takes evidence.
    """
    if likeliest == limits.ordinary and len(reported) < 2:
        return likeliest
    if limits.calm and reported == {limits.ordinary}:
        return likeliest if confidence >= limits.calm.get(likeliest, 0) else limits.ordinary
    cold = {} if reported & {likeliest, limits.ordinary} else limits.cold
    return likeliest if confidence > cold.get(likeliest, limits.confidence) else None
