"""What follows from mistakes on held-out speakers: sharpness, share weights and limits for labels."""

from collections.abc import Sequence

import msgspec
import numpy as np

from emotide.bundle.manifest import SLOTS, Abstention
from emotide.population.fit import Array
from emotide.population.heldout import Scored

POWERS = np.geomspace(1 / 3, 1.5, 31)  # of the probabilities; a corpus is easier than life, so few sharpen
TAUGHT = 0.75  # how far the graphs count three reports a class as taught
CAUTION = 0.02  # the cost of correcting share weights, against that of their bias
SINGLE = 0.3  # likewise that of the errors in which speakers differ
ORDINARY = 4  # and that of an error on the class that most speech has
INVENTED = 0.01  # share of neutral speech that may get any one untaught emotion's label


def temper(prior: Array, heard: Scored) -> Array:
    """The log sharpness with no reports, and its rise with them. That of a taught wearer stays."""

    def surprise(power: float) -> float:
        odds = heard.probabilities.astype(float) ** power
        right = odds[np.arange(len(odds)), heard.truth] / odds.sum(1)
        return float(np.nanmean(heard.means(-np.log(right + 0.01))))  # a wrong label costs only so much

    return prior + np.log(min(POWERS, key=surprise)) * np.array([1, -1 / TAUGHT])


def correction(heard: Scored | None, ordinary: Array) -> Array:
    """[slots, slots]: weights plus their product with it average 1 at the true class, and 0 at the others."""
    square, pull = CAUTION * np.eye(SLOTS), np.zeros((SLOTS, SLOTS))
    for slot, rows in enumerate(heard.means(heard.weights).swapaxes(0, 1) if heard else ()):
        if len(rows := rows[~np.isnan(rows[:, 0])]) > 1:
            # Correcting must blow up neither single speakers' errors, nor that of a mean of few.
            mean, doubt = rows.mean(0), np.cov(rows.T) * (SINGLE + 1 / len(rows))
            often = ORDINARY if ordinary[slot] else 1
            square += often * (np.outer(mean, mean) + doubt)
            pull += often * (np.outer(mean, np.eye(SLOTS)[slot] - mean) - doubt)
    return np.linalg.solve(square, pull)


def abstention(
    prior: Abstention, classes: Sequence[str], cold: Scored | None, calm: Scored | None
) -> Abstention:
    """High enough for this ordinary speech, with no reports and after neutral ones alone. No limit falls."""

    def raised(limits: dict[str, float], heard: Scored | None) -> dict[str, float]:
        least = dict.fromkeys(classes, prior.confidence) | limits
        if heard and len(rows := heard.probabilities[np.array(classes)[heard.truth] == prior.ordinary]):
            found = zip(classes, np.quantile(rows, 1 - INVENTED, 0).tolist(), strict=False)
            least = {name: max(least[name], round(value, 3)) for name, value in found}
        return {name: value for name, value in least.items() if name != prior.ordinary} if limits else {}

    return msgspec.structs.replace(prior, cold=raised(prior.cold, cold), calm=raised(prior.calm, calm))
