"""Voice measures: what the bundle's graph gives for one turn, and their summary over many."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from emotide.estimate import Estimate


class Measure(NamedTuple):
    title: str
    unit: str
    digits: int  # worth showing after the point
    meaning: str


# In the order of the graph's outputs, and of the wire.
MEASURES = {
    "pitch_hz": Measure("Pitch", "Hz", 1, "The median pitch, in hertz."),
    "pitch_range_st": Measure(
        "Pitch range",
        "semitones",
        2,
        "Semitones from a turn's 10th to its 90th percentile, within 9 of the median.",
    ),
    "speech_rate": Measure("Speech rate", "syllables a second", 2, "Syllables a second, pauses included."),
    "pause_share": Measure(
        "Share of pauses",
        "",
        3,
        "The part of the talk that is 25 dB under its peak for over 0.1 s, from 0 to 1.",
    ),
    "loudness_sd_db": Measure(
        "Loudness variation", "dB", 2, "The standard deviation of a turn's level, pauses aside, in dB."
    ),
    "harmonicity_db": Measure("Harmonicity", "dB", 2, "The harmonics-to-noise ratio under 2 kHz, in dB."),
}
LONGEST_PAUSE = 2.0  # seconds; after a longer silence, the talk has stopped


class TurnMeasures(NamedTuple):
    """One turn."""

    seconds: float
    pause: float  # before it; see Estimate.pause
    measures: Mapping[str, float]

    @classmethod
    def of(cls, estimate: Estimate) -> "TurnMeasures":
        """With no measures where singing, noise or clipping would spoil them."""
        measures = estimate.measures if estimate.doubt in (None, "unsure") else {}
        return cls(estimate.end - estimate.start, estimate.pause, measures)


def summary(turns: Iterable[TurnMeasures]) -> dict[str, float]:
    """Of one speaker's turns: the median pitch, and the other measures' means over time.

    A pause of a third of a second ends a turn, so the short ones between turns count too.

    >>> fluent = dict.fromkeys(MEASURES, 0.0)
    >>> summary([TurnMeasures(3, 60, fluent), TurnMeasures(3, 2, fluent)])["pause_share"]
    0.25
    """
    if not (kept := [turn for turn in turns if turn.measures]):
        return {}
    lengths = [turn.seconds for turn in kept]
    values = np.array([[turn.measures[name] for name in MEASURES] for turn in kept])
    found = dict(zip(MEASURES, (lengths @ values / sum(lengths)).tolist(), strict=True))
    spoken = sum(lengths) / (sum(lengths) + sum(turn.pause for turn in kept if turn.pause <= LONGEST_PAUSE))
    middle = np.sort(values[:, 0])[[len(kept) // 2, (len(kept) - 1) // 2]]  # np.median imports numpy.ma
    return found | {
        "pitch_hz": float(middle.mean()),
        "speech_rate": found["speech_rate"] * spoken,
        "pause_share": 1 - (1 - found["pause_share"]) * spoken,
    }
