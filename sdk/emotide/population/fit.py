"""A population's centres, noise and offsets, from its speakers' means by class.

The model is that of the bundle's own graphs: in each view, a speaker's mean is the class's centre, plus their
offset, their own way with the class, and noise. The bundle's population is the prior.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emotide.errors import InputError, ModelError
from emotide.model import Model
from emotide.population.summary import Summary

Array = NDArray[Any]
Population = dict[str, Array]  # as `Manifest.population` names them

MOST_COUNT = 10  # that one speaker's utterances of a class are worth
FARTHEST = 3.0  # times the usual distance from the middle of all speakers, at which a mean is cut off
ROUNDS = 3  # of weighing down the means that fit badly
NOISE = 0.6  # variance of one utterance in a corpus that the views were not fitted to
# Variances, as shares of those between any wearers that the prior gives.
SHARED_OFFSET, SHARED_MANNER = 0.5, 0.5  # of what a whole population has in common
OWN_OFFSET = 0.4  # of offsets within it
OFFSET_PRIOR = 8  # speakers' worth of belief in that
LEAST_PRIOR = 0.3  # share that it always keeps: a study's wearers use other rooms than its corpus did
NOISE_PRIOR = 50  # means' worth of belief that noise is alike in all directions
SLIPS = 0.5  # share of the scatter between classes that is put down to wrong labels, and not to noise


class ClassMeans(NamedTuple):
    counts: Array  # [speakers, classes]
    means: Array  # [speakers, classes, views * size + 1]; zero without a count

    @classmethod
    def of(cls, summaries: Sequence[Summary], classes: Sequence[str], width: int) -> "ClassMeans":
        """Counts and distances are bounded here, and with them any one speaker's influence."""
        counts = np.array(
            [[min(s.counts.get(name, 0), MOST_COUNT) for name in classes] for s in summaries], float
        )
        means = np.zeros((*counts.shape, width))
        for speaker, slot in np.argwhere(counts):
            mean = np.asarray(summaries[speaker].means.get(classes[slot], ()), np.float32)
            if counts[speaker, slot] < 0 or mean.shape != (width,) or not np.isfinite(mean).all():
                raise InputError(
                    f"summary {speaker + 1} needs a count and {width} finite values for each class"
                )
            means[speaker, slot] = mean
        has = counts[..., None] > 0
        middle = np.median(means.mean(1, where=has), 0)
        distances = np.linalg.norm(means - middle, axis=2, keepdims=True) + 1e-9
        limit = FARTHEST * np.median(distances.mean(1, where=has))
        return cls(counts, has * (middle + (means - middle) * np.minimum(limit / distances, 1)))


def population_of(model: Model) -> Population:
    shapes = model.manifest.population
    sizes = [math.prod(shape) for shape in shapes.values()]
    if model.population is None or sum(sizes) != len(model.population):
        raise ModelError(f"model {model.id} has no population of the shapes that its manifest gives")
    parts = np.split(model.population.astype(float), np.cumsum(sizes)[:-1])
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}


def packed(population: Population) -> Array:
    return np.concatenate([values.ravel() for values in population.values()]).astype("<f4")


def fit(prior: Population, cohort: ClassMeans, known: int) -> Population:
    """The first `known` classes are the prior's own."""
    (views, _, size), (speakers, classes) = prior["centres"].shape, cohort.counts.shape
    # From here on the axes are [views, speakers, classes, size].
    means = cohort.means[..., :-1].reshape(speakers, classes, views, size).transpose(2, 0, 1, 3)
    means = means @ prior["whitening"][:, None]
    spreads, doubts = prior["spreads"].copy(), prior["spreads"][:, :classes].copy()
    spreads[:, known:classes] = spreads[:, :known].mean(1, keepdims=True)
    doubts[:, :known] *= SHARED_MANNER
    counts, between = cohort.counts[..., None], np.linalg.inv(prior["offset_precision"])
    precisions = counts / (counts * spreads[:, None, :classes] + NOISE)

    gaps, trust = means - prior["centres"][:, None, :classes], np.ones_like(counts)
    for _ in range(ROUNDS):
        weights = trust * precisions
        moves, offsets = map(np.stack, zip(*map(_solve, gaps, weights, between, doubts), strict=True))
        residuals = gaps - moves[:, None] - offsets[:, :, None]
        misses = (precisions * residuals**2).sum((0, 3))[..., None] + 1e-9
        trust = np.minimum(np.median(misses[counts > 0]) / misses, 1)

    centres = prior["centres"] + moves[:, :known].mean(1, keepdims=True)
    centres[:, :classes] = prior["centres"][:, :classes] + moves
    scatter = (np.sqrt(trust * precisions) * residuals)[:, cohort.counts > 0]
    whitening = np.stack(
        [_whitening(*view, speakers) for view in zip(scatter, centres[:, :classes], strict=True)]
    )
    kept = max(OFFSET_PRIOR / (OFFSET_PRIOR + speakers), LEAST_PRIOR)
    between = kept * OWN_OFFSET * between + (1 - kept) * offsets.mT @ offsets / speakers
    return prior | {
        "whitening": prior["whitening"] @ whitening,
        "centres": centres @ whitening,
        "spreads": spreads,
        "offset_precision": np.linalg.inv(whitening @ between @ whitening),
    }


def _solve(gaps: Array, weights: Array, between: Array, doubts: Array) -> tuple[Array, Array]:
    """In one view, the likeliest moves of the centres [classes, size], and offsets [speakers, size]."""
    _, classes, size = gaps.shape
    unknown = np.linalg.inv(np.linalg.inv(OWN_OFFSET * between) + weights.sum(1)[:, None] * np.eye(size))

    def offsets(gaps: Array) -> Array:
        return np.einsum("sij,sj->si", unknown, (weights * gaps).sum(1))

    explained = np.einsum("sai,sij,sbj->aibj", weights, unknown, weights).reshape(classes * size, -1)
    expected = np.kron(np.ones((classes, classes)), SHARED_OFFSET * between) + np.diag(doubts.ravel())
    precision = np.linalg.inv(expected) + np.diag(weights.sum(0).ravel()) - explained
    pull = (weights * (gaps - offsets(gaps)[:, None])).sum(0)
    moves = np.linalg.solve(precision, pull.ravel()).reshape(classes, size)
    return moves, offsets(gaps - moves)


def _whitening(scatter: Array, centres: Array, speakers: int) -> Array:
    """Of one view's noise, whose overall size stays."""
    contrasts = np.linalg.qr((centres[1:] - centres[0]).T)[0]
    scatter = scatter - SLIPS * scatter @ contrasts @ contrasts.T
    seen, size = scatter.T @ scatter + 1e-9 * np.eye(scatter.shape[1]), scatter.shape[1]
    evidence = len(scatter) - speakers
    variances, axes = np.linalg.eigh(size * seen / np.trace(seen))
    variances = variances + (1 - variances) * max(NOISE_PRIOR / (NOISE_PRIOR + evidence), LEAST_PRIOR)
    return axes / np.sqrt(variances) @ axes.T
