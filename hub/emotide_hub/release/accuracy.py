"""A bundle's measured accuracy beside that of the models which it would replace."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row

from emotide.bundle.archive import Bundle
from emotide.population.refit import fault
from emotide_hub.release import models
from emotide_hub.wording import counted

# Points of UAR.
PLAINLY = 5.0  # lower on the same speakers
PLAINLY_ELSEWHERE = 15.0  # lower on other speakers, between whom one model's score moves too
ABOVE_CHANCE = 10.0  # the least


@dataclass(frozen=True)
class ModelScores:
    model: str
    role: str
    scores: dict[str, float]  # UAR in percent, by what was measured
    speakers: str = ""

    @property
    def figures(self) -> str:
        named = (f"{value:.1f} ({_spoken(name)})" for name, value in self.scores.items())
        on = f", on {self.speakers}" if self.scores and self.speakers else ""
        return (", ".join(named) or "not measured") + on


@dataclass(frozen=True)
class AccuracyComparison:
    lines: list[ModelScores]
    objection: str | None  # which only force overrides


def measured(bundle: Bundle, prefix: str = "") -> dict[str, float]:
    """With the prefix `base_`, the scores of the model that it was refitted from, on the same speakers."""
    wanted = re.compile(f"{prefix}uar(?!_low_|_high_)").match  # without the limits of intervals
    return {
        name.removeprefix(prefix): value for name, value in bundle.manifest.scores.items() if wanted(name)
    }


def _line(bundle: Bundle, role: str) -> ModelScores:
    return ModelScores(bundle.id, role, measured(bundle), bundle.manifest.measured_on)


def compare(connection: Connection, bundle: Bundle, fleet: Iterable[Row[Any]]) -> AccuracyComparison:
    """The default model stands in where there is no device, or its model is unknown here."""
    running = models.running(connection, fleet)
    rivals = [(rival, f"runs on {counted(count, 'device')}") for rival, count in running if rival]
    if not running or len(rivals) < len(running):
        rivals.append((models.default(), "comes with the agent"))
    lines = [_line(bundle, "this one")]
    if base := measured(bundle, "base_"):
        lines.append(ModelScores(bundle.manifest.base or "its base", "on the same speakers", base))
    rivals = [(rival, role) for rival, role in rivals if rival.id != bundle.id]
    lines += [_line(rival, role) for rival, role in rivals]
    objections = (_alone(bundle), *(_against(bundle, rival) for rival, _ in rivals))
    return AccuracyComparison(lines, next(filter(None, objections), None))


def _alone(bundle: Bundle) -> str | None:
    scores = measured(bundle)
    chance = 100 / len(bundle.manifest.classes)
    if not scores:
        return "it carries no measured accuracy"
    if bundle.manifest.scores.keys() >= {"chance", "uar_low_0_reports", "gain_0_reports"}:
        return fault(bundle.manifest)
    if (best := max(scores.values())) < chance + ABOVE_CHANCE:
        return f"it scores {best:.1f}, where chance is {chance:.1f}"
    return None


def _against(bundle: Bundle, rival: Bundle) -> str | None:
    if bundle.manifest.base == rival.id:
        return _lower(measured(bundle), measured(bundle, "base_"), PLAINLY, rival.id)
    if rival.manifest.base == bundle.id:
        return _lower(measured(rival, "base_"), measured(rival), PLAINLY, rival.id)
    if bundle.manifest.measured_on and bundle.manifest.measured_on == rival.manifest.measured_on:
        return _lower(measured(bundle), measured(rival), PLAINLY, rival.id)
    # Recipes name their scores as they like, and put that for a new wearer first.
    ours, theirs = (dict(zip(["first"], measured(each).values(), strict=False)) for each in (bundle, rival))
    return _lower(ours, theirs, PLAINLY_ELSEWHERE, rival.id)


def _lower(ours: dict[str, float], theirs: dict[str, float], margin: float, rival: str) -> str | None:
    for name, value in ours.items():
        if value < theirs.get(name, 0) - margin:
            return f"it is plainly worse: it scores {value:.1f}, against {theirs[name]:.1f} for {rival}"
    return None


def _spoken(name: str) -> str:
    return name.removeprefix("uar").replace("_", " ").strip() or "held out"
