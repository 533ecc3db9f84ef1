"""Methods that each lack one part of the default model's closed-form step."""

import copy
from collections.abc import Sequence

import numpy as np
import torch

from emotide.bundle.manifest import SLOTS
from emotide_training.cache import Array
from emotide_training.card.pool import Pool
from emotide_training.card.trial import Judged, Method
from emotide_training.corpora.clip import EMOTIONS
from emotide_training.recipes.default import population
from emotide_training.recipes.default.encoder import HEAD
from emotide_training.recipes.default.personal import SIZE, PersonalModel

IS09 = 64


def refitted(acted: Pool, ordinary: Pool) -> dict[str, Method]:
    """A bundle holds no torch modules, so these are fitted anew to its features of clean training speech."""
    whole = _fit(acted, ordinary, embedding=True)
    unshifted, impersonal = copy.deepcopy(whole), copy.deepcopy(whole)
    unshifted.offset_precision += 1e6 * torch.eye(SIZE)
    impersonal.spreads *= 0
    return {
        "Everything": _method(whole),
        "No embedding: IS09 alone": _method(_fit(acted, ordinary, embedding=False), embedding=False),
        "No wearer's offset": _method(unshifted),
        "The offset alone: no personal class centres": _method(impersonal),
    }


def _fit(acted: Pool, ordinary: Pool, embedding: bool) -> PersonalModel:
    def measured(pool: Pool) -> population.Measured:
        rows = _rows(pool.features(), embedding)
        emotions = torch.tensor([EMOTIONS.index(label) for label in pool.labels])
        return population.Measured(rows, rows, rows, pool.speakers, emotions)

    return population.fit(measured(acted), measured(ordinary))


def _rows(features: Array, embedding: bool) -> torch.Tensor:
    rows = torch.tensor(features)
    if not embedding:
        rows[:, IS09:] = 0
        rows[:, -HEAD : IS09 - HEAD] = rows[:, :IS09]  # so that the second view has it too
    return rows


def _method(wearer: PersonalModel, embedding: bool = True) -> Method:
    @torch.no_grad()
    def method(rows: Array, labels: Sequence[str], classes: Sequence[str], tests: Array) -> Judged:
        one_hot = torch.eye(SLOTS)[[classes.index(label) for label in labels]]
        context = wearer.infer(wearer.project(_rows(rows, embedding))[0], one_hot)
        mask = (torch.arange(SLOTS) < len(classes)).float()
        probabilities = wearer.classify(wearer.views(_rows(tests, embedding)), context, mask)[0]
        found = probabilities[:, : len(classes)].numpy()
        return found, np.full(len(tests), None), found

    return method
