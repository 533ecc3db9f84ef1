"""What one model's outcomes come to, in percent. Every class weighs alike, and within it every speaker."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emotide import share
from emotide.population import heldout
from emotide_training.cache import Array
from emotide_training.card import trial
from emotide_training.card.trial import Predictions

USUAL = 0.7  # of a usual day's speech is of the ordinary class, and the other classes share the rest
RISE = 0.3  # of an unusual day's speech is given over to one class


class Figure(NamedTuple):
    value: float
    low: float | None = None  # the 95% limits, which one speaker cannot give
    high: float | None = None

    @classmethod
    def of(cls, cells: Array) -> "Figure | None":
        """From [speakers, classes], with NaN where there is nothing to go by."""
        if not len(cells := cells[~np.isnan(cells).all(1)]):
            return None
        return cls(*heldout.interval([cells])[: 3 if len(cells) > 1 else 1])


@dataclass(frozen=True)
class Figures:
    outcome: Predictions
    classes: tuple[str, ...]
    ordinary: str | None

    @property
    def speakers(self) -> int:
        return len(np.unique(self.outcome.speakers))

    @property
    def clips(self) -> int:
        return len(np.unique(self.outcome.clips))

    @functools.cached_property
    def uar(self) -> Figure | None:
        return Figure.of(self._cells(self.outcome.right))

    def gain(self, other: "Figures") -> Figure | None:
        """In UAR, over another model on the same clips."""
        return Figure.of(self._cells(self.outcome.right) - other._cells(other.outcome.right))

    @functools.cached_property
    def confusion(self) -> Array:
        """[true, likeliest], with NaN for a class without clips."""
        return np.stack([_mean(self._cells(self.outcome.guess == name)) for name in self.classes], 1)

    @property
    def no_label(self) -> Figure | None:
        return Figure.of(self._cells(~self.outcome.labelled))

    @property
    def no_label_by_class(self) -> Array:
        return _mean(self._cells(~self.outcome.labelled))

    @property
    def labels_right(self) -> Figure | None:
        given, right = (
            np.nansum(self._cells(self.outcome.labelled & flags)) for flags in (True, self.outcome.right)
        )
        return Figure(100 * right / given) if given else None

    @property
    def calibration_error(self) -> Figure:
        return Figure(trial.calibration_error([self.outcome]))

    @property
    def bands(self) -> list[tuple[float, float, float]]:
        """For each band of confidence in use: its start, its share of the clips, and how many are right."""
        found = np.digitize(self.outcome.confidence, trial.BANDS[1:-1])
        return [
            (
                100 * trial.BANDS[band],
                100 * np.mean(found == band),
                100 * self.outcome.right[found == band].mean(),
            )
            for band in np.unique(found)
        ]

    @functools.cached_property
    def share_error(self) -> Figure | None:
        """Of a class's share, on days that are mixed from a speaker's scored clips."""
        outcome, errors = self.outcome, dict[str, list[float]]()
        truth = outcome.truth[:, None] == np.array(self.classes)
        for turn in np.unique(outcome.turns):
            rows = (outcome.turns == turn) & outcome.weights.any(1)
            counts = truth[rows].sum(0)
            if (has := counts > 0).sum() > 1:
                days, weights = self._days(has), truth[rows].T @ outcome.weights[rows]
                shown = share.possible(days @ (weights / np.maximum(counts, 1)[:, None]))
                errors.setdefault(outcome.speakers[rows][0], []).append(100 * np.abs(shown - days).mean())
        return Figure.of(np.array([np.mean(own) for own in errors.values()])[:, None])

    def _days(self, has: Array) -> Array:
        """[days, classes]: a usual one, and one with a rise in each class that is not the ordinary one."""
        ordinary = has & (np.array(self.classes) == self.ordinary)
        others = has & ~ordinary
        usual = USUAL * ordinary + (1 - USUAL * ordinary.any()) * others / others.sum()
        return np.vstack([usual, (1 - RISE) * usual + RISE * np.eye(len(has))[others]])

    def _cells(self, values: Array) -> Array:
        """[speakers, classes]"""
        return 100 * heldout.means(self.outcome.speakers, self._slots, values)[:, : len(self.classes)]

    @functools.cached_property
    def _slots(self) -> Array:
        return (self.outcome.truth[:, None] == np.array(self.classes)).argmax(1)


def _mean(cells: Array) -> Array:
    return np.ma.masked_invalid(cells).mean(0).filled(np.nan)
