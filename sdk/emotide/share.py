"""Each class's share of some speech: the one definition, for apps and for the hub.

Counting labels is biased, since a model confuses classes and abstains on some more than on others. So each
estimate carries weights whose mean is the true share, given the mistakes expected at its level of teaching.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from emotide.estimate import Estimate

Share = TypeVar("Share", float, NDArray[np.floating])

Z = 1.96  # standard errors either side, for 95%
SPILL = 0.35  # a wearer's false alarms vary by this part of what their hits vary by
NOISE = 3.0  # the variance of one estimate's weight beyond a label's, over its squared error


@dataclass
class Sums:
    """All that shares and their intervals need of some speech. Sums add, so they can be kept by the hour."""

    weights: dict[str, float] = field(default_factory=dict)  # each class's, times seconds of speech
    error: float = 0.0  # times seconds of speech
    count: int = 0  # estimates with weights

    @classmethod
    def of(cls, estimates: Iterable[Estimate]) -> Sums:
        """Of whatever estimates it is given."""
        sums = cls()
        for estimate in estimates:
            weights = {
                name: estimate.speech * estimate.weights.get(name, 0) for name in estimate.probabilities
            }
            counts = bool(estimate.weights)
            sums.add(weights, counts * estimate.speech * estimate.error, counts)
        return sums

    def add(self, weights: Mapping[str, float], error: float, count: int) -> None:
        """Count in more speech, given as this class's fields."""
        for name, weight in weights.items():
            self.weights[name] = self.weights.get(name, 0.0) + weight
        self.error += error
        self.count += count

    @property
    def seconds(self) -> float:
        """Of speech that has weights."""
        return sum(self.weights.values())

    def shares(self) -> dict[str, float]:
        """They add up to 1, or are all 0 without speech."""
        if self.seconds <= 0:
            return dict.fromkeys(self.weights, 0.0)
        # As `possible`, whose arrays would take most of the time of a table by the hour.
        kept = sum(weight for weight in self.weights.values() if weight > 0)
        return {name: max(weight, 0.0) / kept for name, weight in self.weights.items()}

    def intervals(self) -> dict[str, tuple[float, float]]:
        """Those that hold the true shares 95% of the time, the model's mistakes included."""
        if self.seconds <= 0:
            return dict.fromkeys(self.weights, (0.0, 1.0))
        return {
            name: interval(part, self.count, self.error / self.seconds)
            for name, part in self.shares().items()
        }


def shares(estimates: Iterable[Estimate]) -> dict[str, float]:
    """Each class's share of that speech, corrected for the model's confusions, abstentions and teaching.

    It counts whatever it is given, so leave out unverified speech.

    >>> shares([])
    {}
    """
    return Sums.of(estimates).shares()


def interval(share: float, count: int, error: float) -> tuple[float, float]:
    """Wilson's for so many estimates, widened by their mean `error`, which more speech does not shrink.

    >>> [round(end, 2) for end in (*interval(0.1, 300, 0), *interval(0.1, 300, 0.2))]
    [0.07, 0.14, 0.0, 0.24]
    """
    low, high = intervals(np.asarray(share), count, error)
    return float(low), float(high)


def intervals(
    share: NDArray[np.floating], count: ArrayLike, error: ArrayLike, variance: ArrayLike = 0.0
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """`interval` for many shares at once, which may have some more `variance` from elsewhere."""
    weight = np.divide(Z**2, count)
    centre = (share + weight / 2) / (1 + weight)
    sampling = weight * (share * (1 - share) + weight / 4) / (1 + weight) ** 2
    mistakes = np.square(error) * (reach(share) ** 2 + np.divide(NOISE, count))
    half = np.sqrt(sampling + Z**2 * (mistakes + variance))
    return np.maximum(centre - half, 0.0), np.minimum(centre + half, 1.0)


def reach(share: Share) -> Share:
    """The standard error of a share of much speech, over the estimates' `error`."""
    return (share**2 + (SPILL * (1 - share)) ** 2) ** 0.5


def possible(sums: NDArray[np.floating]) -> NDArray[np.floating]:
    """[..., classes] sums of weights -> shares. A rare class's sum may be negative, which no share can be."""
    kept = np.maximum(sums, 0)
    return kept / np.maximum(kept.sum(-1, keepdims=True), 1e-12)
