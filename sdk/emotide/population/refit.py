"""A bundle and a population's labelled speech give a bundle in the same feature space, measured on it."""

import itertools
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from emotide.audio import Floats
from emotide.bundle.archive import POPULATION, Bundle
from emotide.bundle.manifest import SLOTS, Abstention, Label, Manifest
from emotide.errors import InputError
from emotide.model import Model, retested
from emotide.population import calibration, heldout
from emotide.population.fit import Array, ClassMeans, Population, fit, packed, population_of
from emotide.population.heldout import LabelledSpeech, Scored, Speakers
from emotide.population.summary import Summary, summarise, views_of, width_of

FEWEST = 3  # speakers: in all, and of a class to add
FOLDS = 8
MOST_HEARD = 200  # speakers that are scored
REPORTS = 3  # of each class, for a taught wearer


def refit(
    bundle: Bundle, summaries: Sequence[Summary], *, name: str | None = None, source: str = ""
) -> Bundle:
    """From means alone, so it is measured on utterances that are simulated around them.

    `source` says in words who the speakers are.
    """
    work = _Refit(bundle, [one for one in summaries if any(one.counts.values())])
    where = f"utterances simulated from the class means of {source or f'{len(summaries)} speakers'}"
    return work.finish(heldout.simulated(work.cohort), name, where, recorded=False)


def refit_recorded(
    bundle: Bundle,
    speakers: Sequence[tuple[Floats, Sequence[str]]],
    *,
    name: str | None = None,
    source: str = "",
) -> Bundle:
    """The same fit from each speaker's features and labels, which also show how it does with reports."""
    model = Model(bundle)
    work = _Refit(bundle, [summarise(model, *speaker) for speaker in speakers])
    speech = []
    for features, labels in speakers:
        slots = np.array([work.classes.index(label) if label in work.classes else -1 for label in labels])
        speech += [LabelledSpeech(model.views(features)[slots >= 0], slots[slots >= 0])] * bool(
            slots.max() >= 0
        )
    return work.finish(speech, name, source or f"{len(speakers)} speakers", recorded=True)


def classes_for(model: Model, names: Sequence[str]) -> tuple[str, ...]:
    """Those of a refit, given each speaker's classes one after another."""
    common = sorted(name for name, speakers in Counter(names).items() if speakers >= FEWEST)
    if len(common) < 2:
        raise InputError(f"a refit needs two or more classes, each from at least {FEWEST} speakers")
    added, room = [name for name in common if name not in model.classes], SLOTS - len(model.classes)
    if len(added) > room:
        raise InputError(
            f"{model.id} has room for {room} more classes, so choose among {', '.join(added[:20])}"
        )
    try:
        return (*model.classes, *msgspec.convert(added, list[Label]))
    except msgspec.ValidationError:
        raise InputError("the name of a class has at most 64 characters, and no control character") from None


def fault(manifest: Manifest) -> str | None:
    """Why a refit should not take the place of its base, if anything speaks against it."""
    scores = manifest.scores
    if scores["uar_low_0_reports"] <= scores["chance"]:
        return "it is not clearly better than chance on held-out speakers, so check their labels"
    if (gain := scores["gain_0_reports"]) < 0:
        return f"with no reports it is {-gain:.1f} points of UAR worse than {manifest.base}"
    # Reports leave few clips to score, so there a loss counts if it is clear, or outweighs that gain.
    taught, at_best = (scores.get(f"{name}_{REPORTS}_reports", 0) for name in ("gain", "gain_high"))
    if at_best < 0 or gain + taught < 0:
        return f"with {REPORTS} reports a class it is {-taught:.1f} points of UAR worse than {manifest.base}"
    return None


class _Refit:
    def __init__(self, bundle: Bundle, summaries: Sequence[Summary]) -> None:
        self.bundle, self.model = bundle, Model(bundle)
        if other := {one.views for one in summaries} - {views_of(self.model)}:
            raise InputError(f"a summary is of the views {min(other)}, which are not those of {bundle.id}")
        names = [name for one in summaries for name, count in one.counts.items() if count]
        self.classes = classes_for(self.model, names)
        summaries = [one for one in summaries if any(map(one.counts.get, self.classes))]
        self.prior = population_of(self.model)
        self.cohort = ClassMeans.of(summaries, self.classes, width_of(bundle.manifest))
        self._known, self._every = (
            np.arange(SLOTS) < len(names) for names in (self.model.classes, self.classes)
        )
        # Added classes would flatter a refit beside its base, which cannot name them without reports.
        comparable = sum(names.count(name) >= FEWEST for name in self.model.classes) > 1
        self._shared = self._known if comparable else self._every

    def finish(
        self, speech: list[LabelledSpeech], name: str | None, source: str, *, recorded: bool
    ) -> Bundle:
        """Only recordings show how it does with reports of every class."""
        folds = [self._without(fold) for fold in range(min(FOLDS, len(speech)))]
        speakers = list(zip(itertools.cycle(folds), speech[:MOST_HEARD]))
        scores = {"chance": 100 / self.cohort.counts[:, self._shared[: len(self.classes)]].any(0).sum()}
        for count in (0, REPORTS) if recorded else (0,):
            scores |= self._scores(speakers, count)
        population, limits = self._calibrated(speakers)
        manifest = msgspec.structs.replace(
            self.bundle.manifest,
            name=name or self.bundle.manifest.name,
            classes=self.classes,
            abstention=limits,
            base=self.bundle.id,
            scores={key: round(float(value), 1) for key, value in scores.items()},
            measured_on=" ".join(f"{source}, held out in turn".split())[-300:],
        )
        return retested(manifest, {**self.bundle.parts, POPULATION: packed(population).tobytes()})

    def _without(self, fold: int | None) -> Population:
        kept = np.arange(len(self.cohort.counts)) % FOLDS != fold
        fitted = fit(self.prior, ClassMeans(*(part[kept] for part in self.cohort)), len(self.model.classes))
        return fitted | {"corrections": np.zeros_like(fitted["corrections"])}

    def _hear(self, speakers: Speakers, reports: Array, **changes: Array) -> Scored | None:
        changed = [(population | changes, speech) for population, speech in speakers]
        return heldout.hear(self.model, changed, reports, self._every, self._every)

    def _scores(self, speakers: Speakers, count: int) -> dict[str, float]:
        reports, unchanged = count * self._every, [(self.prior, speech) for _, speech in speakers]
        before = heldout.hear(self.model, unchanged, reports, self._known, self._shared)
        after = heldout.hear(self.model, speakers, reports, self._every, self._shared)
        if not before or not after:  # with one utterance of a class, none can be spared for a report
            return {}
        names = "uar", "uar_low", "uar_high", "gain", "gain_low", "gain_high"
        values = *heldout.interval([after.recalls]), *heldout.interval([after.recalls - before.recalls])
        scores = dict(zip(names, values, strict=True), base_uar=heldout.interval([before.recalls])[0])
        if (self._shared != self._every).any() and (whole := self._hear(speakers, reports)):
            scores["uar_all_classes"] = heldout.interval([whole.recalls])[0]
        return {f"{name}_{count}_reports": value for name, value in scores.items()}

    def _calibrated(self, speakers: Speakers) -> tuple[Population, Abstention]:
        limits = self.model.manifest.abstention
        slot = self.classes.index(limits.ordinary or "")
        ordinary = np.arange(SLOTS) == slot
        none, calm, taught = 0 * ordinary, REPORTS * ordinary, REPORTS * self._every
        first = self._hear(speakers, none)
        assert first
        temper = calibration.temper(self.prior["temper"], first)
        heard = [self._hear(speakers, reports, temper=temper) for reports in (none, calm, taught)]
        corrections = np.stack([calibration.correction(one, ordinary) for one in heard])
        population = self._without(None) | {"temper": temper, "corrections": corrections}
        talkers = [(population, speech) for speech in heldout.talk(self.prior, slot)]
        for speech in (heard[:2], [self._hear(talkers, reports) for reports in (none, calm)]):
            limits = calibration.abstention(limits, self.classes, *speech)
        return population, limits
