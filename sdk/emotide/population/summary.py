"""The least that a refit needs of one speaker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from emotide.audio import Floats
from emotide.bundle.manifest import Manifest
from emotide.errors import InputError
from emotide.model import Model


@dataclass(frozen=True)
class Summary:
    """By class, how many labelled utterances one speaker has, and their mean in a model's views."""

    views: str  # as `Manifest.views`
    counts: dict[str, int]
    means: dict[str, Floats]


def summarise(model: Model, features: ArrayLike, labels: Sequence[str]) -> Summary:
    """It serves the model, and any refit of it."""
    views, rows = views_of(model), np.asarray(features, np.float32)
    if not len(labels):
        return Summary(views, {}, {})
    if rows.shape != (shape := (len(labels), model.manifest.size)):
        raise InputError(f"{len(labels)} labels need features shaped {shape}, not {rows.shape}")
    points = model.finite(model.views(rows), "views")
    groups = {name: points[[label == name for label in labels]] for name in sorted(set(labels))}
    counts = {name: len(group) for name, group in groups.items()}
    return Summary(views, counts, {name: group.mean(0) for name, group in groups.items()})


def width_of(manifest: Manifest) -> int:
    """The length of a mean: the views side by side, and how disturbed the sound was."""
    views, _, size = manifest.population["centres"]
    return views * size + 1


def views_of(model: Model) -> str:
    if model.manifest.views is None:
        raise InputError(
            f"model {model.id} cannot be refitted: start from the default model, or a refit of it"
        )
    return model.manifest.views
