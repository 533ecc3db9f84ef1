"""Put the shares of different models and personalisation rounds on one scale, as a price index is chained."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from emotide import yardstick
from emotide.protocol.wire import Bridge
from emotide_hub.flags.shifts import Floats

_LEAST_SHARE = 0.02  # nearer to 0 or 1, the logit would magnify a few utterances
# The variance of a change among utterances, over its mean squared. Set in simulation, so that restarts add
# no false flags.
_SCATTER = 1.5


class Scale(NamedTuple):
    chain: int  # shares can be compared within one chain only
    # [method, class]: how much this classifier favours it. For counted labels that is the logarithm of a
    # ratio. For weights, whose sums may be negative, it is a difference.
    offset: Floats
    variance: Floats  # of that, summed over the chain's bridges that were measured on few utterances


class Scales:
    def __init__(self, classes: Sequence[str], bridges: Sequence[tuple[int, Bridge]]) -> None:
        self._classes = classes
        self._known: dict[tuple[int, str], dict[int, Scale]] = {}  # by device and model, then by round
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
        for (device, bridge), step, variance in zip(bridges, steps, variances, strict=True):
            old = self.of(device, bridge.from_model, bridge.from_round)
            new = Scale(old.chain, old.offset + step, old.variance + variance)
            self._known.setdefault((device, bridge.model), {}).setdefault(bridge.round, new)

    def of(self, device: int, model: str, round: int) -> Scale:
        """With no bridge, a round is taken to change nothing, and a model or device starts a new chain."""
        rounds = self._known.setdefault((device, model), {})
        if not rounds:
            rounds[round] = Scale(len(self._known), *np.zeros((2, 2, len(self._classes))))
        if round in rounds:
            return rounds[round]
        return rounds[max((known for known in rounds if known < round), default=min(rounds))]

    def _shares(self, tallies: Sequence[Mapping[str, int]]) -> tuple[Floats, Floats]:
        """[tally, class] shares, and [tally, 1] utterances. A tally is in hundredths of an utterance."""
        counts = np.array([[tally.get(name, 0) for name in self._classes] for tally in tallies])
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
