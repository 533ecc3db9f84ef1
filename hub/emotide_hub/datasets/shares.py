"""The speech in one window of time, and when it is enough for shares. `emotide.share` defines them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from emotide.share import intervals, possible

LEAST_ESTIMATES = 10
LEAST_SECONDS = 30


class Band(NamedTuple):
    share: float
    low: float  # the ends of its 95% interval
    high: float


@dataclass(slots=True)
class WindowSpeech:
    # The sums of `emotide.share.Sums`, in whole milliseconds.
    weights_ms: dict[str, int] = field(default_factory=dict)
    error_ms: int = 0
    weighed: int = 0
    labelled: int = 0  # estimates
    labelled_ms: int = 0
    unsure_ms: int = 0
    unverified_ms: int = 0  # in none of the above

    @property
    def speech_ms(self) -> int:
        return self.labelled_ms + self.unsure_ms

    def bands(self, classes: Sequence[str]) -> Sequence[Band | None]:
        return [own and Band(*own) for own in bands([self], classes)[0] or [None] * len(classes)]


def bands(windows: Sequence[WindowSpeech], classes: Sequence[str]) -> list[list[Any] | None]:
    """For each window, every class's share and the ends of its interval, or None with too little speech."""
    names = list(dict.fromkeys([*classes, *(name for one in windows for name in one.weights_ms)]))
    sums = [(one.weighed, one.error_ms, *(one.weights_ms.get(name, 0) for name in names)) for one in windows]
    count, error_ms, weights = np.split(np.array(sums, float).reshape(-1, 2 + len(names)), [1, 2], axis=1)
    whole, shares = weights.sum(axis=1, keepdims=True), possible(weights)[:, : len(classes)]
    ends = intervals(shares, np.maximum(count, 1), error_ms / np.maximum(whole, 1))
    found = np.stack([shares, *ends], axis=2).round(4).tolist()
    return [own if shown else None for own, shown in zip(found, enough(count, whole).flat, strict=True)]


def enough(estimates: Any, speech_ms: Any) -> Any:
    """Whether this much speech with weights has shares. It takes arrays too."""
    return (estimates >= LEAST_ESTIMATES) & (speech_ms >= 1000 * LEAST_SECONDS)
