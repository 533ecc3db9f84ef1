"""Which target clips a method may learn from, and which it is scored on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from emotide_training.cache import Array, Arrays
from emotide_training.study.domain import Domain
from emotide_training.study.settings import MethodSettings

UNSCORED = -1


@dataclass(frozen=True)
class Episode:
    """One adaptation: indices of the target's clips."""

    labelled: Array
    scored: Array


@dataclass(frozen=True)
class Trial:
    """One repeat of one method. It gives "predicted": a class for each target clip, or `UNSCORED`."""

    target: Domain
    trained: Arrays  # what the method learned from the source
    settings: MethodSettings
    protocol: str
    shots: int
    repeat: int
    seed: int  # of this repeat

    def episodes(self) -> list[Episode]:
        """Every method and protocol gets the same clips, and more shots only add to them."""
        target = self.target
        labelled = np.zeros(len(target.labels), bool)
        for cell in cells(target, np.random.default_rng(self.seed)):
            labelled[cell[: min(self.shots, len(cell) - 1)]] = True
        groups = target.speakers if self.protocol == "wearer" else np.zeros_like(target.speakers)
        members = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])
        taught = [own for own in members if labelled[own].any() or not self.shots]
        return [Episode(own[labelled[own]], own[~labelled[own]]) for own in taught]

    def outcome(self, episodes: list[Episode], results: list[tuple[Array, Array]]) -> Arrays:
        """From each episode's predictions and last hidden layer; the first repeat keeps one to plot."""
        predicted = np.full(len(self.target.labels), UNSCORED, np.int16)
        for episode, (classes, _) in zip(episodes, results, strict=True):
            predicted[episode.scored] = classes
        if self.repeat:
            return {"predicted": predicted}
        return {"predicted": predicted, "embedding": results[0][1], "embedded": episodes[0].scored}


def cells(domain: Domain, random: np.random.Generator) -> Iterator[Array]:
    """Each speaker's clips of each class, shuffled."""
    order = np.lexsort((random.random(len(domain.labels)), domain.labels, domain.speakers))
    return (cell for cell in np.split(order, np.cumsum(domain.counts)[:-1]) if len(cell))
