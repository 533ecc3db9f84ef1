"""What an estimate adds to each class's share: on average, 1 for its true class and 0 for the others."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from emotide import share
from emotide.bundle.manifest import SLOTS
from emotide_training.recipes.descent import minimise

MOST_REPORTS = 10  # of a class; more change little
HIDDEN, STEPS, BATCH = 20, 800, 90
# The cost of an error that all wearers share, against one that differs between them. Before any emotion is
# taught, the least error would come from hiding every rise.
BIAS, UNTAUGHT_BIAS = 3.0, 30.0
ESTIMATES = 150  # on a day, which is as long as the noise of single weights has to average out


class Guess(NamedTuple):
    """All that the weights depend on. Any leading axes run over wearers."""

    probabilities: Tensor  # [N, slots]
    disturbance: Tensor  # [N, 1]: how much a room or noise has changed the features
    reports: Tensor  # [slots]
    reach: Tensor  # [slots]: each class's squared distance from the wearer's ordinary speech


class Weighing(nn.Module):
    """A small network serves every class, a study's own too. Unfitted, it changes nothing.

    It has one set of units for wearers who have taught an emotion, and one for those who have not.
    """

    ordinary: Tensor  # [slots]: 1 at the class that most speech has
    known: Tensor  # [slots]: 1 at the classes that training saw
    into: Tensor
    out: Tensor
    errors: (
        Tensor  # the log error with no reports, and its change with the first emotion and as all are taught
    )

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("ordinary", torch.zeros(SLOTS))
        self.register_buffer("known", torch.ones(SLOTS))
        self.register_buffer("into", torch.zeros(10 + SLOTS, 2 * HIDDEN))
        self.register_buffer("out", torch.zeros(2 * HIDDEN))
        self.register_buffer("errors", torch.tensor([-30.0, 0, 0]))

    def forward(self, guess: Guess, classes: Tensor) -> tuple[Tensor, Tensor]:
        """Weights [N, slots], which add up to 1 over the classes in use, and their error [1]."""
        own, count = guess.probabilities, guess.probabilities.shape[-1]
        ordinary, taught = self.ordinary[:count], _taught(guess.reports)[..., None, :]
        plain, calm = ((values * ordinary).sum(-1, keepdim=True) for values in (own, taught))
        signs = (
            *(
                own,
                plain,
                ((own + 0.02) / (plain + 0.02)).log() / 2,
                own.amax(-1, keepdim=True),
                guess.disturbance,
            ),
            *(taught, calm, taught * own, (1 + guess.reach[..., None, :]).log() - 2, torch.ones(1)),
        )
        which = (self.known[:, None] * self.into[len(signs) :])[:count]
        hidden = (
            torch.stack([sign + 0 * own for sign in signs], -1) @ self.into[: len(signs)] + which
        ).tanh()
        changes = hidden @ (self.out[:, None] * torch.eye(2).repeat(HIDDEN, 1))
        change = changes[..., 0].lerp(changes[..., 1], self._shown(guess.reports)[..., None])
        # What the others gain, one class must lose: the ordinary one, where it is in use.
        giver = classes * (ordinary + 1e-4)
        change = change * classes
        change = change - change.sum(-1, keepdim=True) * giver / giver.sum()
        return own + change, self._error(guess.reports)

    def _error(self, reports: Tensor) -> Tensor:
        known = self.known[: reports.shape[-1]]
        level = (_taught(reports) * known).sum(-1, keepdim=True) / known.sum()
        return (self.errors[0] + self.errors[1] * self._shown(reports) + self.errors[2] * level).exp()

    def _shown(self, reports: Tensor) -> Tensor:
        """[1]: 1 where any emotion has a report."""
        return ((reports * (1 - self.ordinary[: reports.shape[-1]])).sum(-1, keepdim=True) > 0).float()

    def fit(self, guesses: Guess, ordinary: int, mild: Tensor) -> None:
        """On simulated wearers. The leading axes are [teachings, wearers], and N is [classes, tests].

        Only reports of emotions show how strongly a wearer voices them. Without any, the `mild` ones count.
        """
        count, wearers = guesses.probabilities.shape[-1], guesses.probabilities.shape[1]
        self.known = (torch.arange(SLOTS) < count).float()
        self.ordinary = (torch.arange(SLOTS) == ordinary).float()
        self.into = (
            0.5 * torch.randn_like(self.into) * (torch.arange(len(self.into)) < 10)[:, None]
        ).requires_grad_()
        self.out = torch.zeros_like(self.out, requires_grad=True)
        days = torch.distributions.Dirichlet(0.6 + 3 * self.ordinary[:count]).sample((24,))
        untaught = self._shown(guesses.reports[:, 0]) == 0
        counted, cost = (mild | ~untaught).float(), torch.where(untaught, UNTAUGHT_BIAS, BIAS)

        def misses(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            weights = self(Guess(*(part[:, rows] for part in guesses)), torch.ones(count))[0]
            wrong = weights.unflatten(2, (count, -1)) - torch.eye(count)[:, None]
            # The product of two halves' misses leaves out their noise, which a real day averages away.
            first, second = (days @ half.mean(3) for half in wrong.chunk(2, 3))
            parts = (counted[:, rows] / counted[:, rows].sum(1, keepdim=True))[..., None, None]
            between, shared, within = (
                (parts * v).sum(1) for v in (first * second, wrong.mean(3), wrong.var(3))
            )
            return between, (cost * shared.square().flatten(1)).mean(), within.mean()

        def loss() -> Tensor:
            between, shared, within = misses(torch.randint(wearers, [BATCH]))
            return between.mean() + shared / count + within / ESTIMATES

        minimise(loss, [self.into, self.out], STEPS, rate=0.03, decay=0.01)
        self.into, self.out = self.into.detach(), self.out.detach()
        variances = (
            misses(torch.arange(wearers))[0] / torch.from_numpy(share.reach(days.numpy())) ** 2
        ).mean((1, 2))
        self.errors = torch.zeros(3, requires_grad=True)
        minimise(
            lambda: (self._error(guesses.reports[:, 0])[:, 0] - variances.sqrt()).square().mean(),
            [self.errors],
            300,
            rate=0.1,
        )
        self.errors = self.errors.detach()


def _taught(reports: Tensor) -> Tensor:
    return reports.clamp(max=MOST_REPORTS).log1p() / math.log1p(MOST_REPORTS)
