"""Sustained shifts in the voice measures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from emotide.measures import MEASURES
from emotide.protocol.wire import THOUSAND
from emotide_hub.flags.history import History
from emotide_hub.flags.shifts import Comparison, Rule, Shift

# Six measures may each rise or fall, and there is hardly any allowance of false flags left for them.
THRESHOLD = 4.5  # standard errors
SHORTEST = 7  # days; in fewer, two odd ones would pass for a shift
LEAST_TURNS = 20  # a day


class MeasureScale(NamedTuple):
    """In the measure's unit, or for pitch in semitones."""

    turn: float  # the standard deviation among one speaker's turns
    day: float  # the least that is assumed among days; the wearer's own counts where it is more
    change: float  # the least that matters


SCALES = {
    "pitch_hz": MeasureScale(2.0, 0.25, 0.75),
    "pitch_range_st": MeasureScale(2.0, 0.2, 0.6),
    "speech_rate": MeasureScale(0.8, 0.06, 0.2),
    "pause_share": MeasureScale(0.1, 0.008, 0.025),
    "loudness_sd_db": MeasureScale(0.8, 0.08, 0.25),
    "harmonicity_db": MeasureScale(2.5, 0.3, 1.0),
}


def shifts(history: History) -> Iterator[tuple[str, Shift, str]]:
    """Each with its measure, and its change in words. Days compare by microphone, method and noise."""
    if not history.measures:
        return
    settings: dict[tuple[int, str], int] = {}
    days = np.zeros((history.last - history.first + 1, 4 + len(MEASURES)))
    # On a day with two devices, the one with more speech comes last and stays.
    for day, device, method, *sums in sorted(history.measures, key=lambda row: row[4]):
        days[day - history.first] = settings.setdefault((device, method), len(settings)), *sums
    setting, turns, speech_ms = days[:, :3].T
    room, *sums = days[:, 3:].T / np.where(turns > 0, speech_ms, np.nan)
    like_days = Comparison(turns >= LEAST_TURNS, setting.astype(np.int64), room)
    for (name, measure), total in zip(MEASURES.items(), sums, strict=True):
        scale, shown = SCALES[name], np.nan_to_num(total / THOUSAND)
        values = 12 * np.log2(np.maximum(shown, 1)) if name == "pitch_hz" else shown
        rule = Rule(scale.day, THRESHOLD, THRESHOLD, usual=False, shortest=SHORTEST)
        for shift in like_days.shifts(values, scale.turn**2 / np.maximum(turns, 1), rule):
            if (
                shift.direction * (values[shift.window].mean() - values[shift.baseline].mean())
                >= scale.change
            ):
                before, after = (shown[part].mean() for part in (shift.baseline, shift.window))
                change = f"from {before:.{measure.digits}f} to {after:.{measure.digits}f} {measure.unit}"
                yield name, shift, change.rstrip()
