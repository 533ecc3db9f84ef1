"""Measure how far a change of model or personalisation moves the labels, on the wearer's own speech."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from emotide.protocol import wire

if TYPE_CHECKING:
    from emotide import Estimate, Tracker

SIZE = 3_000  # utterances; the errors of successive bridges add up, so each must be small
LEAST = 50  # with fewer, the measurement's noise would do more harm than most changes


class Reading(NamedTuple):
    """What one classifier makes of the utterances."""

    model: str
    round: int
    labels: Sequence[str | None]
    probabilities: ArrayLike  # [utterance, class]


class Yardstick:
    """The features of recent utterances, in memory only. Just the sums of their labels leave it.

    With those sums a hub can tell a changed model from a changed wearer.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self, features: int = 0, classes: int = 0) -> None:
        # Rings that are written in full now, so that a device's memory does not creep up over its first days.
        self._features = np.full((SIZE, features), np.nan, np.float16)
        self._probabilities = np.full((SIZE, classes), np.nan)
        self._labels: list[str | None] = [None] * SIZE
        self._kind: tuple[str, ...] = ()
        self._version, self._added = ("", 0), 0

    def add(self, estimate: Estimate, tracker: Tracker) -> wire.Bridge | None:
        """Take in an estimate that `tracker` has just made. The first after a change gives a bridge."""
        kind, version, found = (estimate.space, *tracker.classes), (estimate.model, estimate.round), None
        if kind != self._kind:
            self.clear(len(estimate.features), len(tracker.classes))
        if version != self._version and (count := min(self._added, SIZE)):
            before = Reading(*self._version, self._labels[:count], self._probabilities[:count].copy())
            self._probabilities[:count] = tracker.predict(self._features[:count])
            self._labels[:count] = tracker.labels(self._probabilities[:count])
            after = Reading(*version, self._labels[:count], self._probabilities[:count])
            found = bridge(before, after, tracker.classes)
        self._kind, self._version = kind, version
        if estimate.doubt in (None, "unsure"):  # no classifier would label the rest
            row = self._added % SIZE
            self._features[row], self._labels[row] = estimate.features, estimate.label
            self._probabilities[row] = list(estimate.probabilities.values())
            self._added += 1
        return found


def bridge(before: Reading, after: Reading, classes: Sequence[str]) -> wire.Bridge | None:
    """Tallies in hundredths of an utterance, unless there are too few utterances to trust them."""
    count, counted = len(before.labels), [Counter(filter(None, one.labels)) for one in (before, after)]
    # A round flips a few labels, and counting so few is noisy; probabilities show the same drift smoothly.
    # They cannot be compared between models, nor where the readiness to abstain has changed.
    soft = before.model == after.model and abs(counted[0].total() - counted[1].total()) <= 0.1 * count
    if count < (LEAST if soft else 2 * LEAST) or not all(counted):
        return None
    sums = (
        [_leanings(one) for one in (before, after)]
        if soft
        else [[own[name] for name in classes] for own in counted]
    )
    old, new = ({name: round(100 * value) for name, value in zip(classes, one, strict=True)} for one in sums)
    return wire.Bridge(before.model, before.round, after.model, after.round, old, new)


def _leanings(reading: Reading) -> list[float]:
    sharpened = np.asarray(reading.probabilities, float) ** 2
    return (sharpened / sharpened.sum(axis=1, keepdims=True)).sum(axis=0).tolist()
