"""Voice measures: what the bundle's graph gives for one turn, and their summary over many."""

import itertools
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple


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


class Measured(NamedTuple):
    """One turn."""

    start: float  # seconds
    end: float
    measures: Mapping[str, float]


def summary(turns: Sequence[Measured]) -> dict[str, float]:
    """Of one speaker's turns, in order: the median pitch, and the other measures' means over time.

    A pause of a third of a second ends a turn, so the short gaps between turns count as pauses too.

    >>> fluent = dict.fromkeys(MEASURES, 0.0)
    >>> summary([Measured(0, 2, fluent), Measured(3, 4, fluent), Measured(60, 61, fluent)])["pause_share"]
    0.2
    """
    if not (turns := [turn for turn in turns if turn.measures]):
        return {}
    lengths = [turn.end - turn.start for turn in turns]
    found = {name: statistics.fmean([turn.measures[name] for turn in turns], lengths) for name in MEASURES}
    gaps = (later.start - earlier.end for earlier, later in itertools.pairwise(turns))
    spoken = sum(lengths) / (sum(lengths) + sum(gap for gap in gaps if 0 < gap <= LONGEST_PAUSE))
    return found | {
        "pitch_hz": statistics.median(turn.measures["pitch_hz"] for turn in turns),
        "speech_rate": found["speech_rate"] * spoken,
        "pause_share": round(1 - (1 - found["pause_share"]) * spoken, 9),
    }
