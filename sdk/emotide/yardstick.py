"""Measure how far a change of model or personalisation moves the shares, on the wearer's own speech."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from emotide.protocol import wire

if TYPE_CHECKING:
    from emotide import Estimate, Tracker

SIZE = 3_000  # utterances; the errors of successive bridges add up, so each must be small
LEAST = 50  # with fewer, the measurement's noise would do more harm than most changes


class Judgement(NamedTuple):
    """What one classifier makes of the utterances."""

    model: str
    round: int
    weights: ArrayLike  # [utterance, class]
    probabilities: ArrayLike


class Yardstick:
    """The features of recent utterances, in memory only. Just the sums of their weights leave it.

    With those sums a hub can tell a changed model from a changed wearer.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self, features: int = 0, classes: int = 0) -> None:
        # Rings that are written in full now, so that a device's memory does not creep up over its first days.
        self._features = np.full((SIZE, features), np.nan, np.float16)
        self._readings = np.full((2, SIZE, classes), np.nan)  # weights, and probabilities
        self._kind: tuple[str, ...] = ()
        self._version, self._added = ("", 0), 0

    def add(self, estimate: Estimate, tracker: Tracker) -> wire.Bridge | None:
        """Take in an estimate that `tracker` has just made. The first after a change gives a bridge."""
        kind, version, found = (estimate.space, *tracker.classes), (estimate.model, estimate.round), None
        if kind != self._kind:
            self.clear(len(estimate.features), len(tracker.classes))
        if version != self._version and (count := min(self._added, SIZE)):
            features, readings = self._features[:count], self._readings[:, :count]
            before = Judgement(*self._version, *readings.copy())
            readings[:] = tracker.weigh(features), tracker.predict(features)
            found = bridge(before, Judgement(*version, *readings), tracker.classes)
        self._kind, self._version = kind, version
        if estimate.doubt in (None, "unsure"):  # no classifier would weigh the rest
            row = self._added % SIZE
            self._features[row] = estimate.features
            for ring, values in zip(self._readings, (estimate.weights, estimate.probabilities), strict=True):
                ring[row] = [values.get(name, 0) for name in tracker.classes]
            self._added += 1
        return found


def bridge(before: Judgement, after: Judgement, classes: Sequence[str]) -> wire.Bridge | None:
    """Tallies in hundredths of an utterance, unless there are too few utterances to trust them."""
    weights = np.array([before.weights, after.weights], float)
    count, sums = weights.shape[1], weights.sum(axis=1)
    weighed, labels_only = sums.sum(axis=1), np.isin(weights, (0, 1)).all()
    # Where weights only count labels, a round flips a few, which is noisy; probabilities show the same drift
    # smoothly. They cannot be compared between models, nor where the readiness to abstain has changed.
    small = before.model == after.model and abs(weighed[0] - weighed[1]) <= 0.1 * count
    if count < (LEAST if small else 2 * LEAST) or weighed.min() <= 0:
        return None
    if small and labels_only:
        sums = np.array([_leanings(one) for one in (before, after)])
    old, new = ({name: round(100 * value) for name, value in zip(classes, one, strict=True)} for one in sums)
    return wire.Bridge(before.model, before.round, after.model, after.round, old, new)


def _leanings(reading: Judgement) -> list[float]:
    sharpened = np.asarray(reading.probabilities, float) ** 2
    return (sharpened / sharpened.sum(axis=1, keepdims=True)).sum(axis=0).tolist()
