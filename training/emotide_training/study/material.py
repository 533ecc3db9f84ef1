"""From a plan's corpora to the domains that its methods run on."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emotide.bundle.archive import digest
from emotide.errors import InputError
from emotide.io.sheets import key
from emotide_training import corpora, extractors, features
from emotide_training.cache import code_version
from emotide_training.corpora.clip import Clip, listed, require_classes
from emotide_training.features import MeasuredClips
from emotide_training.study import checks, spectrogram
from emotide_training.study.domain import Domain, standardised
from emotide_training.study.methods import Method
from emotide_training.study.plan import StudyPlan


@dataclass(frozen=True)
class Material:
    source: Domain | None  # None for a method that learns nothing from one
    target: Domain
    clips: list[Clip]  # the target's
    features: str


class StudyCorpora:
    """Reads and checks the corpora at once, and measures them when a method asks."""

    def __init__(self, plan: StudyPlan, jobs: int | None) -> None:
        self.warnings: list[str] = []
        self._plan, self._jobs = plan, jobs
        self._sources = {name: corpora.load(name) for name in plan.sources}
        self.target = _of_speakers(corpora.load(plan.target), plan.speakers)
        self._material: dict[object, Material] = {}
        self.warn(checks.inspect(plan, self._sources, self.target))

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self.warnings:
                self.warnings.append(warning)
                print(f"warning: {warning}", file=sys.stderr)

    def material(self, method: Method) -> Material:
        raw = method.features == "bundle"  # a bundle does its own scaling
        choice = (self._plan.classes_of(method), self._plan.features_of(method), raw, method.sourced)
        if choice not in self._material:
            self._material[choice] = self._build(*choice)
        return self._material[choice]

    def _build(self, classes: tuple[str, ...], kind: str, raw: bool, sourced: bool) -> Material:
        target = self._without_repeats(self._measure(self.target, classes, kind))
        require_classes(classes, target.clips, "the target")
        sources = [
            self._measure(clips, classes, kind)
            for clips in self._sources.values()
            if sourced and any(clip.label in classes for clip in clips)
        ]
        sources = self._without_target(sources, target, classes)
        shared = [row for table in sources for row in table.rows] if self._plan.scaling == "source" else []
        return Material(
            _domain(sources, classes, shared, raw) if sources else None,
            _domain([target], classes, shared, raw),
            target.clips,
            "table" if target.clips[0].columns else Path(kind).stem,
        )

    def _measure(self, clips: list[Clip], classes: Sequence[str], kind: str) -> MeasuredClips:
        clips = [clip for clip in clips if clip.label in classes]
        if clips[0].columns:
            table = self._tabulate(clips)
        elif kind == "spectrogram":
            space = f"spectrogram-{code_version(spectrogram.__name__)[:8]}"
            table = features.extract(clips, spectrogram.log_mel, space, self._jobs)
        else:
            table = features.extract(clips, extractors.function(kind), extractors.space(kind), self._jobs)
        if table.skipped:
            skipped = listed([clip.path.name for clip, _ in table.skipped])
            self.warn([f"unusable clips were skipped ({len(table.skipped)}): {skipped}"])
        return table

    def _tabulate(self, clips: list[Clip]) -> MeasuredClips:
        """Every table in the column order of the first."""
        first = next(c[0] for c in (self.target, *self._sources.values()) if c[0].columns)
        places = {name: place for place, name in enumerate(clips[0].columns)}
        values = np.array([clip.features for clip in clips])[:, [places[name] for name in first.columns]]
        return MeasuredClips(clips, list(values), [digest(row.tobytes()) for row in values], [])

    def _without_repeats(self, target: MeasuredClips) -> MeasuredClips:
        """A copy of a labelled clip must not be scored."""
        kept = target.distinct()
        if repeats := len(target.clips) - len(kept.clips):
            self.warn([f"copies of other clips in the target are left out ({repeats})"])
        return kept

    def _without_target(
        self, sources: list[MeasuredClips], target: MeasuredClips, classes: Sequence[str]
    ) -> list[MeasuredClips]:
        scored = set(target.digests)
        clean = [t.subset([i for i, code in enumerate(t.digests) if code not in scored]) for t in sources]
        shared = sum(len(table.clips) for table in sources) - sum(len(table.clips) for table in clean)
        if sources:
            require_classes(classes, (clip for table in sources for clip in table.clips), "the source")
        if shared and {clip.label for table in clean for clip in table.clips} != set(classes):
            self.warn(
                [f"the source's clips are the target's own ({shared}): these are scores on training data"]
            )
            return sources
        if shared:
            self.warn([f"clips that are in the target too are left out of the source ({shared})"])
        return [table for table in clean if table.clips]


def _domain(
    tables: list[MeasuredClips], classes: tuple[str, ...], shared: list[np.ndarray], raw: bool
) -> Domain:
    """Each corpus is standardised by its own clips, or by the `shared` ones."""
    rows = [np.atleast_2d(row) for table in tables for row in table.rows]
    if not raw:
        rows = [row for table in tables for row in standardised(table.rows, shared or table.rows)]
    names = [f"{index}/{clip.speaker}" for index, table in enumerate(tables) for clip in table.clips]
    return Domain(
        classes,
        np.concatenate(rows),
        np.array([classes.index(clip.label) for table in tables for clip in table.clips]),
        np.unique(names, return_inverse=True)[1],
        np.array([len(row) for row in rows]),
    )


def _of_speakers(clips: list[Clip], speakers: Sequence[str] | None) -> list[Clip]:
    if not speakers:
        return clips
    known = {key(clip.speaker): clip.speaker for clip in clips}
    if unknown := [speaker for speaker in speakers if key(speaker) not in known]:
        raise InputError(f"the target has no speaker {unknown[0]}; it has {listed(known.values())}")
    chosen = {known[key(speaker)] for speaker in speakers}
    return [clip for clip in clips if clip.speaker in chosen]
