"""What the emotion model heard in each period, with its changes taken out as the flags take them out."""

from collections.abc import Sequence

import numpy as np

from emotide.share import intervals, possible
from emotide_hub.analysis.calendar import Periods
from emotide_hub.datasets import shares
from emotide_hub.flags.series import DailySeries
from emotide_hub.flags.shifts import Floats


class Speech:
    """Arrays by period; the shares and their intervals by period and class. NaN stands for no value."""

    def __init__(self, series: DailySeries, periods: Periods, classes: Sequence[str]) -> None:
        days = series.first + np.arange(len(series.chain))
        self.seconds = periods.sum(days, 60 * series.minutes)
        self.noise_db = periods.mean(days, np.nan_to_num(series.room), series.estimates)
        listener = periods.heaviest(days, series.listener, series.minutes)
        self.models = [series.listeners[at][1] if at >= 0 else None for at in listener.tolist()]

        # Only one chain's days can be averaged, as only one chain's stretches are within a day.
        chain = periods.heaviest(days, series.chain, series.weight_ms)
        kept = series.chain == np.r_[chain, -1][periods.index(days)]
        weight = series.weight_ms * kept
        self.weighed = periods.sum(days, series.weighed * kept)
        enough = shares.enough(self.weighed, periods.sum(days, weight))
        numbers = {one: number for number, one in enumerate(dict.fromkeys(chain[enough].tolist()), 1)}
        self.scale = np.where(enough, [numbers.get(one, 0) for one in chain.tolist()], np.nan)

        def mean(values: Floats) -> Floats:
            """[day, the series' class] to [period, class]. A class that was never heard has no share."""
            means = [periods.mean(days, column, weight) for column in values.T]
            return np.where(enough[:, None], np.array(means).reshape(len(means), len(periods)).T, np.nan)

        corrected, drift = _on_latest_scale(series)
        chosen = np.array([[name == own for name in classes] for own in series.classes], float)
        chosen = chosen.reshape(len(series.classes), len(classes))
        blank = np.where(enough, 0, np.nan)[:, None]
        self.shares, self.charted = (
            possible(mean(one)) @ chosen + blank for one in (corrected, series.shares)
        )
        count, error = np.maximum(self.weighed, 1)[:, None], periods.mean(days, series.error, weight)
        self.low, self.high = intervals(self.shares, count, error[:, None], mean(drift) @ chosen)


def _on_latest_scale(series: DailySeries) -> tuple[Floats, Floats]:
    """[day, class]: the mean weights that its chain's last classifier would have given, and their variance.

    That classifier is the best taught, and the one whose shares the participant's page shows now.
    """
    heard = np.flatnonzero(series.weight_ms)
    last = np.zeros(series.chain.max() + 1, np.int64)
    np.maximum.at(last, series.chain[heard], heard)
    latest = last[series.chain]
    since, drift = series.favour[latest] - series.favour, np.abs(series.drift[latest] - series.drift)
    counted = series.counted[:, None]
    ratios = possible(series.shares * np.exp(np.where(counted, since, 0)))
    moved = np.where(counted, ratios, series.shares + since)
    return moved, drift * np.where(counted, (ratios * (1 - ratios)) ** 2, 1)
