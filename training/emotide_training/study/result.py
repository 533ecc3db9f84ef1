"""The scores of one method at one number of shots, in percent, with their uncertainty over speakers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from emotide_training.cache import Array, Arrays
from emotide_training.corpora import Clip
from emotide_training.study.domain import Domain
from emotide_training.study.protocol import UNSCORED

Metric = Callable[[Array], Array]  # of confusion matrices [..., true, predicted]


@dataclass(frozen=True)
class ScoreInterval:
    """With a 95% interval, which is None where there are too few speakers for one."""

    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class MethodResult:
    method: str
    protocol: str
    shots: int
    features: str
    target: Domain
    clips: list[Clip]
    outcomes: list[Arrays]  # one a repeat

    @functools.cached_property
    def predicted(self) -> Array:
        """[repeats, clips]"""
        return np.stack([outcome["predicted"] for outcome in self.outcomes])

    @functools.cached_property
    def confusions(self) -> Array:
        """[speakers, true, predicted], over all repeats; each repeat scores as many clips of a class."""
        target = self.target
        repeats, clips = np.nonzero(self.predicted != UNSCORED)
        counts = np.zeros((*target.counts.shape, len(target.classes)))
        np.add.at(counts, (target.speakers[clips], target.labels[clips], self.predicted[repeats, clips]), 1)
        return counts

    def score(self, metric: Metric) -> ScoreInterval:
        score = _jackknife(metric, self.confusions)
        if score.low is None or score.high is None:
            return score
        return ScoreInterval(score.value, max(score.low, 0), min(score.high, 100))

    def lead(self, other: "MethodResult", metric: Metric) -> ScoreInterval:
        """This result minus another on the same speakers."""
        both = np.stack([self.confusions, other.confusions], axis=1)
        return _jackknife(lambda counts: metric(counts[..., 0, :, :]) - metric(counts[..., 1, :, :]), both)

    def each(self, name: str) -> list[float]:
        """A number that every repeat recorded, if this method records it."""
        return [float(outcome[name]) for outcome in self.outcomes if name in outcome]


def uar(confusions: Array) -> Array:
    return 100 * (confusions.diagonal(0, -2, -1) / confusions.sum(-1)).mean(-1)


def f1(confusions: Array) -> Array:
    """The mean of the classes' F1."""
    return 200 * (confusions.diagonal(0, -2, -1) / (confusions.sum(-1) + confusions.sum(-2))).mean(-1)


def _jackknife(metric: Metric, by_speaker: Array) -> ScoreInterval:
    """Leaves out each speaker in turn. With Student's t it stays honest on a handful, unlike a bootstrap."""
    by_speaker = by_speaker[by_speaker.reshape(len(by_speaker), -1).any(1)]
    count, total = len(by_speaker), by_speaker.sum(0)
    with np.errstate(invalid="ignore"):
        value, without = float(metric(total)), metric(total - by_speaker)
    if count < 2 or np.isnan(without).any():
        return ScoreInterval(value, None, None)
    margin = float(stats.t.ppf(0.975, count - 1) * np.sqrt((count - 1) * without.var()))
    return ScoreInterval(value, value - margin, value + margin)
