"""Put the shares of different models and personalisation rounds on one scale, as a price index is chained."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np

from emotide import yardstick
from emotide.protocol.wire import Bridge
from emotide_hub.flags.shifts import Floats, Integers

_LEAST_SHARE = 0.02  # nearer to 0 or 1, the logit would magnify a few utterances
# The variance of a change among utterances, over its mean squared. Set in simulation, so that restarts add
# no false flags.
_SCATTER = 1.5


class Scale(NamedTuple):
    """Of one classifier, or with a first axis for many."""

    chain: Integers  # shares can be compared within one chain only
    # [method, class]: how much this classifier favours it. For counted labels that is the logarithm of a
    # ratio. For weights, whose sums may be negative, it is a difference.
    offset: Floats
    variance: Floats  # of that, summed over the chain's bridges that were measured on few utterances


class Scales:
    def __init__(self, classes: Sequence[str], bridges: Sequence[tuple[int, Bridge]]) -> None:
        self._classes = classes
        before, utterances = self._shares([bridge.before for _, bridge in bridges])
        after = self._shares([bridge.after for _, bridge in bridges])[0]
        ratios, differences = np.log(bounded(after) / bounded(before)), after - before
        # The thresholds allow for the error of a full yardstick, but a restart empties it.
        thinness = np.maximum(1 / utterances - 1 / yardstick.SIZE, 0)
        scatters = np.broadcast_arrays(
            (bounded(before) * ratios**2).sum(axis=1, keepdims=True) / bounded(before),
            (differences**2).sum(axis=1, keepdims=True),
        )
        steps = np.stack([ratios, differences], axis=1)
        variances = _SCATTER * thinness[:, None] * np.stack(scatters, axis=1)

        # By device and model, then by round: the chain, and the last bridge on the way there (or -1).
        self._known: dict[tuple[int, str], dict[int, tuple[int, int]]] = {}
        # [bridge, offset or variance, method, class], summed along its chain; and last, zeros for none.
        self._totals = np.zeros((len(bridges) + 1, 2, 2, len(classes)))
        self._totals[:-1] = np.stack([steps, variances], axis=1)
        earlier = np.full(len(bridges) + 1, -1)
        for index, (device, bridge) in enumerate(bridges):
            chain, earlier[index] = self._find(device, bridge.from_model, bridge.from_round)
            self._known.setdefault((device, bridge.model), {}).setdefault(bridge.round, (chain, index))
        while earlier.max() >= 0:  # each pass doubles how far back the sums reach
            self._totals, earlier = self._totals + self._totals[earlier], earlier[earlier]

    def of(self, device: int, model: str, round: int) -> Scale:
        return Scale(*(part[0] for part in self.of_each([(device, model, round)])))

    def of_each(self, classifiers: Iterable[tuple[int, str, int]]) -> Scale:
        chain, last = np.array(list(starmap(self._find, classifiers)), np.int64).reshape(-1, 2).T
        return Scale(chain, self._totals[last, 0], self._totals[last, 1])

    def _find(self, device: int, model: str, round: int) -> tuple[int, int]:
        """With no bridge, a round is taken to change nothing, and a model or device starts a new chain."""
        rounds = self._known.setdefault((device, model), {})
        if not rounds:
            rounds[round] = len(self._known), -1
        if round in rounds:
            return rounds[round]
        return rounds[max((known for known in rounds if known < round), default=min(rounds))]

    def _shares(self, tallies: Sequence[Mapping[str, int]]) -> tuple[Floats, Floats]:
        """[tally, class] shares, and [tally, 1] utterances. A tally is in hundredths of an utterance."""
        counts = np.array([tally.get(name, 0) for tally in tallies for name in self._classes])
        totals = np.array([max(sum(tally.values()), 1) for tally in tallies])[:, None]
        return counts.reshape(len(tallies), len(self._classes)) / totals, totals / 100


def rescaled(shares: Floats, offset: Floats) -> Floats:
    """[row, class]: the shares that the first classifier of the chain would have given."""
    weights = bounded(shares) * np.exp(-offset)
    return weights / weights.sum(axis=1, keepdims=True)


def bounded(share: Floats) -> Floats:
    return np.minimum(np.maximum(share, _LEAST_SHARE), 1 - _LEAST_SHARE)


def logit(share: Floats) -> Floats:
    return np.log(share / (1 - share))


def expit(value: Floats) -> Floats:
    return 1 / (1 + np.exp(-value))
