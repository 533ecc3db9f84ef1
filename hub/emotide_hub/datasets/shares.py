"""The speech in one window of time, and when it is enough for shares. `emotide.share` defines them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from emotide.share import Sums, interval

LEAST_ESTIMATES = 10
LEAST_SECONDS = 30
COLUMNS = (
    "estimates",
    "speech_ms",
    "weighed",
    "error_ms",
    "weight_ms",
)  # of the sums, for `WindowSpeech.add`


class Band(NamedTuple):
    share: float
    low: float  # the ends of its 95% interval
    high: float


@dataclass
class WindowSpeech:
    sums: Sums = field(default_factory=Sums)
    labelled: int = 0  # estimates
    labelled_ms: int = 0
    unsure_ms: int = 0
    unverified_ms: int = 0  # in none of the above

    def add(
        self,
        label: str,
        verified: bool,
        estimates: int,
        speech_ms: int,
        weighed: int,
        error: int,
        weight: int,
    ) -> None:
        if not verified:
            self.unverified_ms += speech_ms
            return
        sums = self.sums
        sums.error += error / 1000
        sums.count += weighed
        if label:
            sums.weights[label] = sums.weights.get(label, 0) + weight / 1000
            self.labelled_ms += speech_ms
            self.labelled += estimates
        else:
            self.unsure_ms += speech_ms

    @property
    def speech_ms(self) -> int:
        return self.labelled_ms + self.unsure_ms

    def bands(self, classes: Sequence[str]) -> Sequence[Band | None]:
        """One for each class, or None for each where there is too little speech."""
        count, seconds = self.sums.count, self.sums.seconds
        if not enough(count, round(1000 * seconds)):
            return [None] * len(classes)
        shares, error, bands = self.sums.shares(), self.sums.error / seconds, []
        for name in classes:
            low, high = interval(share := shares.get(name, 0.0), count, error)
            bands.append(Band(round(share, 4), round(low, 4), round(high, 4)))
        return bands


def enough(estimates: int, speech_ms: int) -> bool:
    """Whether this much speech with weights has shares."""
    return estimates >= LEAST_ESTIMATES and speech_ms >= 1000 * LEAST_SECONDS
