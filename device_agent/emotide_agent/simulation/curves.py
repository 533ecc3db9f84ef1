"""How well the model knows a simulated wearer, day by day and prompt by prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from emotide.audio import RATE
from emotide.model import Model
from emotide.tracker import Tracker
from emotide_agent.simulation.cast import Places, Role
from emotide_agent.simulation.life import Habits
from emotide_agent.simulation.wearer import SimulatedWearer

Array = NDArray[np.float64]
QUIET, NOISY = 0, Places.count - 1


class Exam:
    """The recordings that the wearer never plays, each in a quiet place and in a noisy one."""

    def __init__(self, role: Role, places: Places, model: Model) -> None:
        takes = [(clip, place) for clip in role.scored for place in (QUIET, NOISY)]
        tracker = Tracker(model)
        self._features = np.stack([tracker.classify(places.render(*take), RATE).features for take in takes])
        self._labels = np.array([clip.label for clip, _ in takes])

    def uar(self, tracker: Tracker) -> float:
        """Unweighted average recall of the likeliest class, in percent."""
        guesses = np.array(tracker.classes)[tracker.predict(self._features).argmax(1)]
        return 100 * float(np.mean([np.mean(guesses[self._labels == c] == c) for c in set(self._labels)]))


@dataclass
class Curve:
    """Each list starts before the first day or prompt."""

    policy: str
    speaker: str
    participant: str
    recordings: int  # distinct ones that were scored
    by_prompt: list[float] = field(default_factory=list)  # UAR
    prompts_by_day: list[int] = field(default_factory=list)  # put so far
    reports_by_day: list[int] = field(default_factory=list)

    @property
    def by_day(self) -> list[float]:
        return [self.by_prompt[prompts] for prompts in self.prompts_by_day]

    def follow(self, wearer: SimulatedWearer, exam: Exam, days: int, habits: Habits) -> None:
        def score() -> None:
            self.by_prompt.append(exam.uar(wearer.agent.tracker))

        score()
        for day in range(days + 1):
            self.prompts_by_day.append(len(self.by_prompt) - 1)
            self.reports_by_day.append(len(wearer.agent.tracker.reports))
            if day < days:
                wearer.live_day(day, habits, after_prompt=score)


@dataclass(frozen=True)
class Saving:
    random: int  # prompts
    uar: float  # that they reach
    needed: float  # prompts of the other policy for the same UAR; infinite if it never gets there
    low: float  # a 90% interval, by resampling speakers
    high: float


def per_speaker(curves: Sequence[Curve], policy: str) -> Array:
    """Mean UAR as [speakers, prompts], as far as nine lives in ten got; the others keep their last value."""
    length = int(np.quantile([len(curve.by_prompt) for curve in curves], 0.1))
    rows: dict[str, list[Array]] = {}
    for curve in curves:
        if curve.policy == policy:
            padded = np.pad(curve.by_prompt, (0, length), "edge")[:length]
            rows.setdefault(curve.speaker, []).append(padded)
    return np.array([np.mean(rows[speaker], axis=0) for speaker in sorted(rows)])


def savings(curves: Sequence[Curve], policy: str) -> list[Saving]:
    """At a quarter, a half and the whole of the random prompts."""
    random, other = per_speaker(curves, "random"), per_speaker(curves, policy)
    draws = np.random.default_rng(0).integers(len(random), size=(500, len(random)))
    found = []
    for count in sorted({(random.shape[1] - 1) // part for part in (4, 2, 1)} - {0}):
        resampled = [matched(random[draw].mean(0), other[draw].mean(0), count)[1] for draw in draws]
        low, high = np.quantile(resampled, [0.05, 0.95], method="nearest")
        found.append(Saving(count, *matched(random.mean(0), other.mean(0), count), low, high))
    return found


def matched(random: Array, other: Array, count: int) -> tuple[float, float]:
    """The UAR of `count` random prompts, and how many of the others reach it.

    Both curves are sorted first, so that neither gains from a lucky early peak.
    """
    uar = float(np.sort(random)[count])
    return uar, float(np.sum(other < uar)) if other.max() >= uar else np.inf
