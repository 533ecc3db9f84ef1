"""Flaws in a study's corpora that would stop it, or make its scores mislead."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import stats

from emotide.adaptation import check_classes
from emotide.errors import InputError
from emotide.io.sheets import key
from emotide.model import Model
from emotide_training import extractors, features
from emotide_training.cache import Array
from emotide_training.corpora import LOADERS
from emotide_training.corpora.clip import Clip, listed, require_classes
from emotide_training.recipes.notices import WORKS
from emotide_training.study.methods import METHODS, Method
from emotide_training.study.plan import DEFAULT_SHOTS, StudyPlan

_STRONG = 0.3  # Cramér's V


def inspect(plan: StudyPlan, sources: Mapping[str, list[Clip]], target: list[Clip]) -> Iterator[str]:
    """Before any clip is measured, so that no method fails after another has run for long. Gives warnings."""
    methods, firsts = [METHODS[name] for name in plan.methods], [c[0] for c in (target, *sources.values())]
    for method in methods:
        _features(plan, method, firsts if method.sourced else firsts[:1])
        if method.features == "bundle":
            model = extractors.model(plan.features_of(method))
            check_classes(model, plan.classes_of(method))
            yield from heard_before(model, target)
    for classes in dict.fromkeys(map(plan.classes_of, methods)):
        require_classes(classes, target, "the target")
        if sources:
            require_classes(classes, (clip for clips in sources.values() for clip in clips), "the source")
        chosen = [clip for clip in target if clip.label in classes]
        yield from confounding("the target", chosen)
        for name, clips in sources.items():
            yield from confounding(name, [clip for clip in clips if clip.label in classes])
            yield from shared_speakers(name, clips, chosen)
        if others := Counter(clip.label for clip in target if clip.label not in classes):
            counted = listed([f"{label} ({count})" for label, count in others.items()])
            yield f"with the classes {', '.join(classes)}, the target's {counted} are left out"
    for method in methods:
        shots(plan, method, target)


def confounding(name: str, clips: Sequence[Clip]) -> Iterator[str]:
    if not clips:
        return
    speakers, labels = [clip.speaker for clip in clips], [clip.label for clip in clips]
    (names, _), counts = stats.contingency.crosstab(speakers, labels)
    if min(counts.shape) < 2:
        return
    strength = stats.contingency.association(counts)
    single = names[(counts > 0).sum(1) == 1]
    if (strength > _STRONG and stats.chi2_contingency(counts).pvalue < 0.05) or 4 * len(single) >= len(names):
        detail = f"; speakers with only one label: {listed(single)}" if len(single) else ""
        yield (
            f"speaker and label are confounded in {name} (Cramér's V {strength:.2f}{detail}):"
            " a method can score by recognising the speaker"
        )


def shared_speakers(name: str, source: Sequence[Clip], target: Sequence[Clip]) -> Iterator[str]:
    makers = {clips[0].corpus.split("-")[0] for clips in (source, target)}
    if len(makers) == 2 and source[0].corpus in LOADERS and target[0].corpus in LOADERS:
        return  # different makers number their actors alike
    in_source = {key(clip.speaker) for clip in source}
    if shared := sorted({clip.speaker for clip in target if key(clip.speaker) in in_source}):
        yield (
            f"speakers in both the source {name} and the target: {listed(shared)}."
            " If they are the same people, the scores overstate transfer to a new speaker"
        )


def heard_before(model: Model, target: Sequence[Clip]) -> Iterator[str]:
    """A bundle credits the known corpora that it was trained on; of a manifest it keeps no trace."""
    if (work := WORKS.get(target[0].corpus)) and work in model.manifest.notices:
        yield f"{model.id} was trained on {work.work}: the scores of 'bundle' are on its training data"


def shots(plan: StudyPlan, method: Method, target: Sequence[Clip]) -> list[int]:
    """Those to run, none for a method without shots, after a check that the target is large enough."""
    classes = plan.classes_of(method)
    cells = Counter((clip.speaker, clip.label) for clip in target if clip.label in classes)
    counts = np.array([[cells[speaker, label] for label in classes] for speaker in {s for s, _ in cells}])
    if method.protocol == "in-domain" and len(counts) < 2:
        raise InputError("leaving one speaker out needs a target with two speakers or more")
    if method.protocol == "active" and counts.sum(0).min() < 2:
        raise InputError("the SVMs need two target clips or more of each class")
    if method.protocol:
        return []
    most = int(counts.max(0).min()) - 1
    wanted = sorted(set(plan.shots or DEFAULT_SHOTS[: max(most, 1)]))
    if wanted[-1] > most:
        raise InputError(
            f"the target allows {most} shots at most: no speaker has more than {most + 1} clips of"
            f" {classes[counts.max(0).argmin()]}, and one must be left to score"
        )
    return wanted


def shortage(plan: StudyPlan, method: Method, counts: Array, shots: Sequence[int]) -> Iterator[str]:
    if method.protocol == "active" and counts.sum() < 2 * plan.settings.svm.samples:
        yield f"the SVMs ask for labels in half the target: {-(-counts.sum() // 2)} clips"
    if not method.protocol and (short := int(np.sum(counts <= shots[-1]))):
        yield (
            f"some speakers have too few clips of a class for {shots[-1]} shots ({short} of {counts.size}"
            " cases): they keep one clip to be scored, and give the rest"
        )


def _features(plan: StudyPlan, method: Method, firsts: list[Clip]) -> None:
    """From the first clip of each corpus that the method uses."""
    kind, tables = plan.features_of(method), [clip.columns for clip in firsts if clip.columns]
    if method.features in ("spectrogram", "bundle"):
        features.require_recordings(firsts)
    elif odd := sorted({name for columns in tables for name in {*columns} ^ {*tables[0]}}):
        raise InputError(f"the feature tables differ in the columns {listed(odd)}")
    elif len(tables) < len(firsts):
        size = len(extractors.probe(kind))
        if tables and size != len(tables[0]):
            raise InputError(
                f"{kind} gives {size} features, and the feature table (the file without a path column)"
                f" has {len(tables[0])}"
            )
