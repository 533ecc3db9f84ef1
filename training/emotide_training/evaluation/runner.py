"""Bundles on one corpus: the same reports and the same scored clips for each."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emotide.adaptation import check_classes
from emotide.errors import InputError
from emotide.io.sheets import key
from emotide.model import Model
from emotide_training import corpora, extractors
from emotide_training.card import trial
from emotide_training.card.pool import Pool
from emotide_training.corpora.clip import Clip, listed
from emotide_training.evaluation.figures import Figures
from emotide_training.recipes.notices import WORKS

EVERYONE = "", ""
FEW = 10  # speakers, under which resampling gives too narrow an interval
MOST_GROUPS = 200  # of one column


@dataclass(frozen=True)
class GroupResult:
    shots: int
    group: tuple[str, str]  # a column and its value, or EVERYONE
    figures: list[Figures]  # of each model


@dataclass(frozen=True)
class Evaluation:
    target: str
    models: list[Model]
    classes: tuple[str, ...]
    results: list[GroupResult]
    warnings: list[str]


def run(
    names: Sequence[str], target: str, shots: Sequence[int], by: Sequence[str], classes: Sequence[str] | None
) -> Evaluation:
    """Without `classes`, those of all the models. `by` names columns of the manifest."""
    models = [extractors.model(name) for name in names]
    classes = tuple(classes or dict.fromkeys(name for model in models for name in model.classes))
    for model in models:
        check_classes(model, classes)
    by = list(dict.fromkeys(map(key, by)))
    listing = corpora.load(target, [column for column in by if column != "speaker"])
    clips = [clip for clip in listing if clip.label in classes]
    if not clips:
        found = listed(sorted({clip.label for clip in listing}))
        raise InputError(f"{target} has no clip of {', '.join(classes)}; choose --classes from {found}")
    _check(clips, shots, by)
    pools = _pools(names, clips)
    usable, results = pools[0].usable, []
    _check(usable, shots, by)
    warnings = [*_of_corpus(listing, usable, classes, max(shots)), *_of_models(models, classes, usable[0])]
    print(*(f"warning: {warning}\n" for warning in warnings), sep="", end="", file=sys.stderr)
    ordinary, groups = models[0].manifest.abstention.ordinary, _groups(usable, by)
    for count in sorted(set(shots)):
        plan = trial.CardTrial(dict.fromkeys(classes, count), most_scored=None)
        outcomes = [trial.run(plan, pool, trial.on_device(m)) for pool, m in zip(pools, models, strict=True)]
        for group, members in groups.items():
            if (rows := np.isin(outcomes[0].clips, members)).any():
                results.append(
                    GroupResult(count, group, [Figures(o.take(rows), classes, ordinary) for o in outcomes])
                )
    return Evaluation(target, models, classes, results, warnings)


def _pools(names: Sequence[str], clips: list[Clip]) -> list[Pool]:
    """Of the clips that every model can use."""
    pools = []
    for name in names:
        pools.append(Pool(name, name, Path(), clips))
        clips = pools[-1].usable
    return [pool if pool.usable == clips else Pool(pool.name, pool.model, Path(), clips) for pool in pools]


def _groups(clips: Sequence[Clip], by: Sequence[str]) -> dict[tuple[str, str], list[int]]:
    groups = {EVERYONE: list(range(len(clips)))}
    for column in by:
        values = [clip.groups.get(column, clip.speaker) or "(empty)" for clip in clips]
        for at in np.argsort(values, kind="stable").tolist():
            groups.setdefault((column, values[at]), []).append(at)
    return groups


def _check(clips: Sequence[Clip], shots: Sequence[int], by: Sequence[str]) -> None:
    most = max(Counter((clip.speaker, clip.label) for clip in clips).values())
    if max(shots) >= most:
        raise InputError(
            f"the target allows --shots {most - 1} at most: no speaker has more than {most} clips of a class,"
            " and one must be left to score"
        )
    for column, count in Counter(column for column, _ in _groups(clips, by)).items():
        if count > MOST_GROUPS:
            raise InputError(f"--by {column} makes {count:,} groups, and the limit is {MOST_GROUPS}")


def _of_corpus(listing: list[Clip], usable: list[Clip], classes: Sequence[str], shots: int) -> Iterator[str]:
    others = Counter(clip.label for clip in listing if clip.label not in classes)
    if others:
        counted = listed([f"{label} ({count})" for label, count in others.items()])
        yield f"clips of {counted} are left out; --classes can name them"
    if lost := len(listing) - others.total() - len(usable):
        yield f"clips that are unusable, or copies of others, are left out ({lost})"
    if missing := [name for name in classes if name not in {clip.label for clip in usable}]:
        yield f"there is no clip of {', '.join(missing)}: UAR is over the other classes"
    cells = Counter((clip.speaker, clip.label) for clip in usable)
    if short := sum(count <= shots for count in cells.values()):
        yield (
            f"some speakers have too few clips of a class for {shots} reports ({short} of {len(cells)}"
            " cases): they keep one clip to be scored, and report the rest"
        )
    if (speakers := len({clip.speaker for clip in usable})) < FEW:
        yield f"with so few speakers ({speakers}), the intervals are too narrow"


def _of_models(models: Sequence[Model], classes: Sequence[str], clip: Clip) -> Iterator[str]:
    for model in models:
        if unknown := [name for name in classes if name not in model.classes]:
            yield f"{model.id} has not learned {', '.join(unknown)}, and cannot name that before a report"
        if (work := WORKS.get(clip.corpus)) and work in model.manifest.notices:
            yield f"{model.id} was trained on {work.work}, so its figures are too good"
        if model.manifest.base:
            yield (
                f"{model.id} is a refit, measured on {model.manifest.measured_on}. If any of those speakers"
                " are scored here, its figures are too good"
            )
