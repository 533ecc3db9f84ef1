"""Find sustained shifts in a daily series: the last few days against the like days before them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Days: standard errors added to the threshold. Long windows catch a small shift late, and get
# little of the allowance for false flags.
WINDOWS = {3: 0.4, 4: 0.0, 7: 1.0, 14: 0.9}
BASELINE = 56  # days, at most
_FULL_BASELINE = 28  # a level drifts, so more days than this are not counted as more certainty
LEAST_BASELINE = 7
ROOM = 5.0  # dB of background noise between two days that still count as the same surroundings
_LOOK_BACK = 112  # calendar days; the spread is taken from all like days in them
_AUTOCORRELATION = 0.3
_WILD = 3.0  # standard deviations from every other day of a window
_LAG = 3  # days that are far enough apart to be independent
_SETTLED = 0.7  # standard errors under the threshold at which an episode is over
_OVER = 3.0  # days back at the baseline, or their like, that end a shift


@dataclass(frozen=True)
class Rule:
    spread: float  # the least day-to-day standard deviation that is assumed
    rise: float = np.inf  # standard errors
    fall: float = np.inf
    usual: bool = True  # `spread` is also the likeliest; otherwise only the participant's own days can tell
    shortest: int = 0  # days of the shortest window that may raise a flag


@dataclass(frozen=True)
class Shift:
    direction: int  # +1 for a rise, -1 for a fall
    raised: int  # the day on whose close it was first seen
    window: Integers  # the shifted days, latest first
    baseline: Integers  # the days that they were compared with
    ongoing: bool = False  # the latest days are shifted too


class Comparison:
    """For each day, the earlier days that it can fairly be compared with."""

    def __init__(
        self,
        usable: NDArray[np.bool_],
        setting: Integers,
        room: Floats,
        *,
        quieter: float = ROOM,
        louder: float = ROOM,
    ) -> None:
        days = np.arange(len(usable))
        earlier = sliding_window_view(np.r_[np.full(_LOOK_BACK - 1, -1), days], _LOOK_BACK)[:, ::-1]
        room = _steadied(room, earlier)
        self._room, self._quieter, self._louder = room, quieter, louder
        self._usable, self._setting = usable, setting
        alike = (earlier >= 0) & usable[earlier] & usable[:, None] & (setting[earlier] == setting[:, None])
        alike &= self._same_room(room[:, None] - room[earlier], 1)
        order = np.argsort(~alike, axis=1, kind="stable")
        self._days = np.take_along_axis(earlier, order, axis=1)  # like days first, latest first
        self.count: Integers = alike.sum(axis=1)  # the day itself included

    def shifts(
        self,
        values: Floats,
        sampling: Floats,
        rule: Rule,
        drift: Floats | None = None,
        matters: Callable[[Shift], bool] = lambda _: True,
    ) -> Iterator[Shift]:
        """Each shift that `matters`, once, with all the days for which it lasted.

        `sampling` is the variance that each value owes to a finite sample, and `drift` that of an error which
        builds up from day to day.
        """
        drift = np.zeros(len(values)) if drift is None else drift
        variance = self._variance(values, sampling, rule)
        spreads = np.full(len(values), rule.spread) if rule.usual else np.sqrt(variance)
        scored = [self._scores(values, sampling, drift, variance, length) for length in WINDOWS]
        scores, sustained = (np.stack(part, axis=1) for part in zip(*scored, strict=True))
        sustained &= np.array(list(WINDOWS)) >= rule.shortest
        for direction, threshold in ((1, rule.rise), (-1, rule.fall)):
            evidence = np.where(sustained, direction * scores - list(WINDOWS.values()), 0).max(axis=1)
            # An episode ends once the evidence has faded, so a flag neither repeats nor hides the next.
            episode = np.cumsum((evidence < threshold - _SETTLED) & ~np.isnan(scores[:, 0]))
            alarms = np.flatnonzero(evidence > threshold)
            previous: Shift | None = None
            for raised in alarms[np.diff(episode[alarms], prepend=-1) > 0]:
                later = alarms[(episode[alarms] == episode[raised]) & (alarms < raised + max(WINDOWS))]
                after = -1
                if previous:  # this one began after that ended or, if it still lasts, after it was raised
                    after = previous.window[0] if previous.window[0] < raised else previous.raised
                shift = self._dated(direction, direction * values, later, after)
                if matters(shift) and not (previous and _repeats(shift, previous, values, spreads[raised])):
                    previous = self._followed(shift, direction * values)
                    yield previous

    def _dated(self, direction: int, values: Floats, alarms: Integers, after: int) -> Shift:
        """Later alarms, on days like the first, tell better when a shift began and how large it is."""
        raised = int(alarms[0])
        fits = [
            (*_onset(values[days], int((days >= raised).sum()), int((days > after).sum())), days)
            for days in (self._days[day, : self.count[day]] for day in alarms)
            if raised in days
        ]
        _, length, alike = max(fits, key=lambda fit: fit[0])
        return Shift(direction, raised, alike[:length], alike[length : length + BASELINE])

    def _followed(self, shift: Shift, values: Floats) -> Shift:
        """On to its end, against its own baseline: the moving one soon takes a lasting shift for normal."""
        last = shift.window[0]
        alike = self._usable & (self._setting == self._setting[last])
        later = np.flatnonzero(alike & self._same_room(self._room - self._room[last], 1))
        days = np.r_[shift.window[::-1], later[later > last]]
        sums = np.cumsum(values[days] - values[shift.baseline].mean()).tolist()
        length, doubt = len(shift.window), 0.0
        for seen in range(length + 1, len(days) + 1):
            # A cumulative sum, to which a day at the baseline adds 1 and a day at the shifted level -1.
            step = max(sums[length - 1] / length, 1e-9)
            doubt = seen - length - 2 * (sums[seen - 1] - sums[length - 1]) / step
            if doubt <= 0:
                length = seen
            elif doubt > _OVER:
                break
        ongoing = doubt < _OVER / 2 and days[length - 1] >= len(values) - max(WINDOWS)
        return replace(shift, window=days[:length][::-1], ongoing=bool(ongoing))

    def _same_room(self, change: Floats, fraction: float) -> NDArray[np.bool_]:
        # A day without speech has no noise level, which is no evidence of another room.
        return ~((change > fraction * self._louder) | (-change > fraction * self._quieter))

    def _variance(self, values: Floats, sampling: Floats, rule: Rule) -> Floats:
        """By day, the day-to-day variance before its last four days."""
        past, days = self._days[:, 4:], np.maximum(self.count - 4, _LAG + 1)
        known, seen = np.arange(past.shape[1]) < days[:, None], values[past]
        # From differences, which an earlier episode hardly swells; a wild day's are capped.
        steps, paired = np.abs(seen[:, _LAG:] - seen[:, :-_LAG]), known[:, _LAG:]
        typical = rule.spread if rule.usual else steps.mean(axis=1, where=paired, keepdims=True)
        own = (np.minimum(steps, 6 * typical) ** 2 / 2).mean(axis=1, where=paired)
        own -= sampling[past].mean(axis=1, where=known)
        # It counts only as far as it is clearly above a usual one. With none, few days call for caution.
        doubt = np.sqrt(2 / days)
        return np.maximum(rule.spread**2, own * (1 - doubt if rule.usual else 1 + doubt))

    def _scores(
        self, values: Floats, sampling: Floats, drift: Floats, variances: Floats, length: int
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """By day, the step at the start of its window in standard errors (or NaN), and whether it lasted."""
        today = np.arange(len(values))
        recent = today - self._days[:, length - 1] < 2 * length + 1
        rows = np.flatnonzero((self.count >= length + LEAST_BASELINE) & recent)
        window, baseline = self._days[rows, :length], self._days[rows, length : length + BASELINE]
        in_baseline = np.arange(BASELINE) < (self.count[rows] - length)[:, None]
        size, variance = np.minimum(self.count[rows] - length, _FULL_BASELINE), variances[rows]

        level = values[baseline].mean(axis=1, where=in_baseline)
        # Least squares for a step in autocorrelated noise; it also looks at the day before the step.
        weights, gain = _step_weights(length)
        edge = self._days[rows, : length + 1]
        above = values[edge] - level[:, None]
        above[:, :-1] = _tamed(above[:, :-1], _WILD * np.sqrt(variance + np.median(sampling[window], axis=1)))
        change = above @ weights
        sustained = np.median(above[:, :-1], axis=1) * change > 0.5 * change**2
        inflation = (1 + _AUTOCORRELATION) / (1 - _AUTOCORRELATION)
        level_error = (variance * inflation + sampling[baseline].mean(axis=1, where=in_baseline)) / size
        # Of a random walk, two thirds of the variance between the two means' times lies between the means.
        level_error += (
            2 / 3 * np.abs(drift[window].mean(axis=1) - drift[baseline].mean(axis=1, where=in_baseline))
        )
        error = variance * gain + sampling[edge] @ weights**2 + level_error * weights.sum() ** 2

        # A day between two rooms is like both of them, so the two means have to agree as well.
        moved = self._room[window].mean(axis=1) - self._room[baseline].mean(axis=1, where=in_baseline)
        scores, lasted = np.full(len(values), np.nan), np.zeros(len(values), bool)
        scores[rows], lasted[rows] = change / np.sqrt(error), sustained & self._same_room(moved, 0.7)
        return scores, lasted


def _tamed(windows: Floats, limit: Floats) -> Floats:
    """With the median in place of a day that stands alone, which is no sustained shift."""
    ordered = np.sort(windows, axis=1)
    wild = (windows > (ordered[:, -2] + limit)[:, None]) | (windows < (ordered[:, 1] - limit)[:, None])
    return np.where(wild, np.median(ordered, axis=1, keepdims=True), windows)


def _steadied(room: Floats, earlier: Integers) -> Floats:
    """Each day's noise as the mean of recent days near it, so that a room's ups and downs are not moves."""
    recent = earlier[:, :_FULL_BASELINE]
    near = (recent >= 0) & (np.abs(room[recent] - room[:, None]) <= 0.8 * ROOM)
    return np.where(
        np.isnan(room), np.nan, room[recent].sum(axis=1, where=near) / np.maximum(near.sum(axis=1), 1)
    )


def _repeats(shift: Shift, previous: Shift, values: Floats, spread: float) -> bool:
    """Whether it was raised while the previous one lasted, and is no clear step on from that."""
    if shift.raised > previous.window[0]:
        return False
    before = previous.window[previous.window < shift.window[-1]]
    if not len(before):
        return True
    return bool(shift.direction * (values[shift.window].mean() - values[before].mean()) < 1.5 * spread)


def _onset(values: Floats, least: int, most: int) -> tuple[float, int]:
    """The first values, from `least` to `most`, that stand out most: by how much, and how many."""

    def fit(length: int) -> tuple[float, int]:
        rest = values[length : length + BASELINE]
        return float((values[:length].mean() - rest.mean()) / np.sqrt(1 / length + 1 / len(rest))), length

    least = min(max(least, 2), len(values) - 1)
    most = max(least, min(most, least + max(WINDOWS), len(values) - LEAST_BASELINE))
    return max(map(fit, range(least, most + 1)))


def _step_weights(length: int) -> tuple[Floats, float]:
    """Weights on the window and the day before it, latest first, and the variance of their sum."""
    rho = _AUTOCORRELATION
    step = np.r_[np.full(length - 1, 1 - rho), 1.0]
    energy = float(step @ step)
    return np.convolve(step, [1, -rho]) / energy, (1 - rho**2) / energy
