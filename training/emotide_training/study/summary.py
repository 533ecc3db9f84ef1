"""A study's tables."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from emotide_training.corpora import Clip
from emotide_training.study.result import MethodResult, ScoreInterval, f1, uar

_CONSISTENT = 0.9  # of the times that a clip was scored
_LEAST_TIMES = 3


@dataclass(frozen=True)
class Miss:
    clip: Clip
    taken_for: str
    wrong: int
    scored: int


def rows(results: Sequence[MethodResult]) -> Iterator[dict[str, Any]]:
    """For results.csv."""
    for result in results:
        recall, balance = result.score(uar), result.score(f1)
        row: dict[str, Any] = {
            "method": result.method,
            "shots": result.shots,
            "uar": recall.value,
            "uar_low": recall.low,
            "uar_high": recall.high,
            "f1": balance.value,
            "f1_low": balance.low,
            "f1_high": balance.high,
            "protocol": result.protocol,
            "features": result.features,
            "classes": " ".join(result.target.classes),
            "speakers": len(result.target.counts),
            "repeats": len(result.outcomes),
        }
        for name in ("samples", "iterations"):
            row[name] = float(np.mean(values)) if (values := result.each(name)) else None
        row = {name: round(value, 2) if isinstance(value, float) else value for name, value in row.items()}
        yield {**row, "cpu_seconds": round(float(np.median(result.each("cpu_seconds"))), 4)}


def leads(results: Sequence[MethodResult], reference: str) -> dict[str, dict[int, ScoreInterval]]:
    """The UAR of `reference` minus that of each other method, by shots, among one protocol's results."""
    ours = {result.shots: result for result in results if result.method == reference}
    table: dict[str, dict[int, ScoreInterval]] = defaultdict(dict)
    for other in results:
        own = ours.get(other.shots)
        if own and own is not other and own.clips == other.clips:
            table[other.method][other.shots] = own.lead(other, uar)
    return dict(table)


def misses(results: Sequence[MethodResult]) -> list[Miss]:
    """The clips that nearly every method and repeat got wrong, worst first."""
    guesses: dict[Clip, Counter[str]] = defaultdict(Counter)
    # The results of one method share their list of clips, and are counted together.
    for _, group in itertools.groupby(results, lambda result: id(result.clips)):
        alike = list(group)
        classes = alike[0].target.classes
        votes = sum((result.predicted[..., None] == np.arange(len(classes))).sum(0) for result in alike)
        for clip, row in zip(alike[0].clips, np.asarray(votes).tolist(), strict=True):
            guesses[clip].update(dict(zip(classes, row, strict=True)))
    found = []
    for clip, counts in guesses.items():
        scored = counts.total()
        wrong = scored - counts.pop(clip.label, 0)
        if scored >= _LEAST_TIMES and wrong >= _CONSISTENT * scored:
            found.append(Miss(clip, counts.most_common(1)[0][0], wrong, scored))
    return sorted(found, key=lambda miss: (-miss.wrong / miss.scored, -miss.scored, miss.clip.path))
