"""The adaptive SVM, and Abdelwahab and Busso's incremental use of it.

A classifier is a matrix [classes, features] of one-against-the-rest hyperplanes. Its bias is the weight of a
constant feature, which the caller appends.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import optimize

from emotide_training.cache import Array

Stop = Literal["none", "all", "first", "criterion-1", "criterion-2", "criterion-3"]


@dataclass(frozen=True)
class AdaptedPlanes:
    planes: Array
    samples: int
    iterations: int


def shift(plane: Array, values: Array, signs: Array, c: float) -> Array:
    """The change d that minimises |d|²/2 + c Σ max(0, 1 - sign (plane + d)·value), through its dual."""
    signed = signs[:, None] * values.astype(np.float64)
    shortfall = 1 - signed @ plane

    def dual(alpha: Array) -> tuple[float, Array]:
        pull = signed @ (alpha @ signed)
        return alpha @ (pull / 2 - shortfall), pull - shortfall

    options = {"ftol": 1e-14, "gtol": 1e-7}
    solution = optimize.minimize(
        dual, np.zeros(len(signs)), jac=True, method="L-BFGS-B", bounds=optimize.Bounds(0, c), options=options
    )
    return solution.x @ signed


def adapt(planes: Array, values: Array, labels: Array, c: float) -> Array:
    return planes + np.stack(
        [shift(plane, values, np.where(labels == label, 1, -1), c) for label, plane in enumerate(planes)]
    )


def least_confident(planes: Array, values: Array, count: int) -> Array:
    """The rows whose two best classes are closest."""
    scores = np.sort(values @ planes.T, axis=1)
    return np.argsort(scores[:, -1] - scores[:, -2], kind="stable")[:count]


def incremental(planes: Array, values: Array, labels: Array, c: float, stop: Stop) -> AdaptedPlanes:
    """Adapt on the unused samples that are predicted correctly, again and again, until `stop`.

    Criterion 1 stops when those lack a class, and criterion 2 when they have only one. Criterion 3 then
    adapts on all that are left. "first" stops after one iteration; "none" and "all" are the baselines.
    """
    unused, iterations = np.ones(len(labels), bool), 0
    classes_needed = {"first": 1, "criterion-1": len(planes)}.get(stop, 2)
    while stop not in ("none", "all") and not (stop == "first" and iterations):
        right = unused & ((values @ planes.T).argmax(1) == labels)
        if len(np.unique(labels[right])) < classes_needed:
            break
        planes = adapt(planes, values[right], labels[right], c)
        unused &= ~right
        iterations += 1
    if stop in ("all", "criterion-3") and unused.any():
        return AdaptedPlanes(adapt(planes, values[unused], labels[unused], c), len(labels), iterations + 1)
    return AdaptedPlanes(planes, int((~unused).sum()), iterations)
