"""Each speaker plays a new wearer, under a population that was fitted without them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from emotide.bundle.manifest import SLOTS
from emotide.model import Model
from emotide.population.fit import Array, ClassMeans, Population, packed

TURNS = 96  # at least: the speakers in turn, with other reports drawn each time
MOST_SCORED = 12  # utterances of a class in one turn
TALKERS = 100
RESAMPLES = 2_000
MANNER = 0.25  # variance of speakers' own ways with a class, over that of one speaker's utterances


class LabelledSpeech(NamedTuple):
    """One speaker's labelled utterances."""

    views: Array
    slots: Array


Speakers = Sequence[tuple[Population, LabelledSpeech]]  # each with the population that is to hear them


class Scored(NamedTuple):
    """One row for each scored utterance."""

    speakers: Array
    truth: Array
    probabilities: Array
    weights: Array

    def means(self, values: Array) -> Array:
        return means(self.speakers, self.truth, values)

    @property
    def recalls(self) -> Array:
        """[speakers, slots], in percent."""
        return 100 * self.means(self.probabilities.argmax(1) == self.truth)


def means(speakers: Array, truth: Array, values: Array) -> Array:
    """[speakers, slots, ...]: by the true class, and NaN for one that a speaker lacks."""
    who = np.unique(speakers, return_inverse=True)[1]
    sums = np.zeros((who.max() + 1, SLOTS, *values.shape[1:]))
    counts = np.zeros_like(sums)
    np.add.at(sums, (who, truth), values)
    np.add.at(counts, (who, truth), 1)
    return sums / np.where(counts, counts, np.nan)


def hear(model: Model, speakers: Speakers, reports: Array, trained: Array, used: Array) -> Scored | None:
    """Through the model's closed-form step. By slot: the reports, and whether it is trained and in use."""
    turns = len(speakers) * (-(-TURNS // len(speakers)) if reports.any() else 1)
    rows = []
    for turn in range(turns):
        rng, (population, speech) = np.random.default_rng(turn), speakers[turn % len(speakers)]
        own = [rng.permutation(np.flatnonzero(speech.slots == slot)) for slot in np.flatnonzero(used)]
        counts = [max(min(wanted, len(one) - 1), 0) for one, wanted in zip(own, reports[used], strict=True)]
        taught = np.concatenate([one[:count] for one, count in zip(own, counts, strict=True)])
        most = MOST_SCORED if reports.any() else None
        scored = np.concatenate([one[count:][:most] for one, count in zip(own, counts, strict=True)])
        if not len(scored) or (reports.any() and not len(taught)):
            continue
        # The first row has no label, and so is padding.
        labels = np.vstack([np.zeros(SLOTS), np.eye(SLOTS)[speech.slots[taught]]]).astype(np.float32)
        context, _ = model.graph("prepare")(speech.views[[0, *taught]], labels, packed(population))
        mask = ((trained & used) | labels.any(0)).astype(np.float32)
        probabilities, weights, _ = model.graph("classify")(
            speech.views[scored], model.weights, context, mask
        )
        rows.append(
            (np.full(len(scored), turn % len(speakers)), speech.slots[scored], probabilities, weights)
        )
    return Scored(*map(np.concatenate, zip(*rows, strict=True))) if rows else None


def simulated(cohort: ClassMeans) -> list[LabelledSpeech]:
    """Utterances around each mean, which stray as the speaker's means stray from the others'."""
    rng, has = np.random.default_rng(0), cohort.counts[..., None] > 0
    gaps = cohort.means - cohort.means.sum(0) / np.maximum(has.sum(0), 1)
    found = []
    for counts, centres, own in zip(cohort.counts, cohort.means, gaps, strict=True):
        slots = np.flatnonzero(counts)
        strays = (own[slots] - own[slots].mean(0)) / np.sqrt(max(len(slots) - 1, 1))
        slots = slots.repeat(MOST_SCORED)
        # A mean of few utterances holds part of their noise already.
        scale = np.sqrt((1 - 1 / counts[slots]) / (MANNER + np.mean(1 / counts[slots])))
        noise = scale[:, None] * rng.standard_normal((len(slots), len(strays))) @ strays
        noise[:, -1] = 0  # that value is no direction, but how disturbed the sound was
        found.append(LabelledSpeech((centres[slots] + noise).astype(np.float32), slots))
    return found


def talk(prior: Population, ordinary: int) -> list[LabelledSpeech]:
    """Simulated everyday neutral speech, which varies far more than a corpus's: half of it by speaker."""
    rng, (mean, *axes) = np.random.default_rng(0), prior["talk"]
    own, each = (rng.standard_normal((TALKERS, count, len(axes))) for count in (1, 2 * MOST_SCORED))
    views = mean + (own + each) / np.sqrt(2) @ np.array(axes)
    return [LabelledSpeech(rows, np.full(len(rows), ordinary)) for rows in views.astype(np.float32)]


def interval(groups: Sequence[Array]) -> tuple[float, float, float]:
    """The mean of the groups' means, and its 95% limits from resampling the speakers of each group.

    A group is [speakers], or [speakers, classes] with NaN for a class that one lacks. Classes weigh alike.
    """
    rng, found = np.random.default_rng(0), []
    for group in groups:
        values = group.reshape(len(group), -1)
        drawn = rng.multinomial(len(group), np.full(len(group), 1 / len(group)), 1 + RESAMPLES).astype(float)
        drawn[0] = 1
        counts = drawn @ ~np.isnan(values)
        classes = drawn @ np.nan_to_num(values) / np.maximum(counts, 1)
        found.append(classes.sum(1) / np.where(counts.any(1), (counts > 0).sum(1), np.nan))
    mean, *others = np.mean(found, 0).tolist()
    low, high = np.nanpercentile(others, [2.5, 97.5]).tolist()
    return mean, low, high
