"""What an estimate adds to each class's share: on average, 1 for its true class and 0 for the others."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from emotide import share
from emotide.bundle.manifest import SLOTS
from emotide_training.recipes.descent import minimise

MOST_REPORTS = 10  # of a class; more change little
HIDDEN, STEPS, BATCH = 24, 500, 120
BIAS = 30.0  # the cost of an error that all wearers share, against one that differs between them
ESTIMATES = 60  # on a day, which is as long as the noise of single weights has to average out


class Guess(NamedTuple):
    """All that the weights depend on. Any leading axes run over wearers."""

    probabilities: Tensor  # [N, slots]
    disturbance: Tensor  # [N, 1]: how much a room or noise has changed the features
    reports: Tensor  # [slots]
    reach: Tensor  # [slots]: each class's squared distance from the wearer's ordinary speech


class Weighing(nn.Module):
    """One small network serves every class, a study's own too. Unfitted, it changes nothing."""

    ordinary: Tensor  # [slots]: 1 at the class that most speech has
    known: Tensor  # [slots]: 1 at the classes that training saw
    into: Tensor
    out: Tensor
    errors: Tensor  # the log error with no reports, and its change as every class gains them

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("ordinary", torch.zeros(SLOTS))
        self.register_buffer("known", torch.ones(SLOTS))
        self.register_buffer("into", torch.zeros(10 + SLOTS, HIDDEN))
        self.register_buffer("out", torch.zeros(HIDDEN))
        self.register_buffer("errors", torch.tensor([-30.0, 0]))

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
        change = hidden @ self.out
        # What the others gain, one class must lose: the ordinary one, where it is in use.
        giver = classes * (ordinary + 1e-4)
        change = change * classes
        change = change - change.sum(-1, keepdim=True) * giver / giver.sum()
        return own + change, self._error(guess.reports)

    def _error(self, reports: Tensor) -> Tensor:
        known = self.known[: reports.shape[-1]]
        level = (_taught(reports) * known).sum(-1, keepdim=True) / known.sum()
        return (self.errors[0] + self.errors[1] * level).exp()

    def fit(self, guesses: Guess, ordinary: int | None) -> None:
        """On simulated wearers. The leading axes are [teachings, wearers], and N is [classes, tests]."""
        count, wearers = guesses.probabilities.shape[-1], guesses.probabilities.shape[1]
        self.known = (torch.arange(SLOTS) < count).float()
        self.ordinary = (torch.arange(SLOTS) == (-1 if ordinary is None else ordinary)).float()
        self.into = (
            0.5 * torch.randn_like(self.into) * (torch.arange(len(self.into)) < 10)[:, None]
        ).requires_grad_()
        self.out = torch.zeros_like(self.out, requires_grad=True)
        days = torch.distributions.Dirichlet(0.6 + 3 * self.ordinary[:count]).sample((24,))

        def misses(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            weights = self(Guess(*(part[:, rows] for part in guesses)), torch.ones(count))[0]
            wrong = weights.unflatten(2, (count, -1)) - torch.eye(count)[:, None]
            # The product of two halves' misses leaves out their noise, which a real day averages away.
            first, second = (days @ half.mean(3) for half in wrong.chunk(2, 3))
            return first * second, wrong.mean((1, 3)).square().mean(), wrong.var(3).mean()

        def loss() -> Tensor:
            between, shared, within = misses(torch.randint(wearers, [BATCH]))
            return between.mean() + BIAS * shared / count + within / ESTIMATES

        minimise(loss, [self.into, self.out], STEPS, rate=0.03, decay=0.01)
        self.into, self.out = self.into.detach(), self.out.detach()
        variances = (
            misses(torch.arange(wearers))[0] / torch.from_numpy(share.reach(days.numpy())) ** 2
        ).mean((1, 2, 3))
        self.errors = torch.zeros(2, requires_grad=True)
        minimise(
            lambda: (self._error(guesses.reports[:, 0])[:, 0] - variances.sqrt()).square().mean(),
            [self.errors],
            300,
            rate=0.1,
        )
        self.errors = self.errors.detach()


def _taught(reports: Tensor) -> Tensor:
    return reports.clamp(max=MOST_REPORTS).log1p() / math.log1p(MOST_REPORTS)
