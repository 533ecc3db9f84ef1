"""The paper's Siamese network (SNN) and its MeL-S head."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotide.bundle.manifest import SLOTS
from emotide_export.network import Network

PairLoss = Literal["cross-entropy", "distance"]
KAPPA = 1.0  # of equation 1
MASKED = -1e4
OFFSET_PRIOR = 1.0  # reports' worth of belief that a wearer has no offset


class Siamese(Network):
    mean: Tensor
    scale: Tensor
    centres: Tensor  # [slots, size]: each trained class's mean in the source, standardised
    trained: Tensor  # [slots]: 1 for those classes
    leaning: Tensor  # [slots]: toward the ordinary class, until there are reports

    def __init__(
        self, size: int = 64, pair_loss: PairLoss = "cross-entropy", supervised: bool = True
    ) -> None:
        """Without supervision it is plain MeL, whose head goes unused."""
        super().__init__()
        self.pair_loss, self.supervised = pair_loss, supervised
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("centres", torch.zeros(SLOTS, size))
        self.register_buffer("trained", torch.zeros(SLOTS))
        self.register_buffer("leaning", torch.zeros(SLOTS))
        self.embed = nn.Sequential(
            nn.Linear(size, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU()
        )
        self.same = nn.Linear(16, 1)
        self.head = nn.Sequential(nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, SLOTS))

    def standardise(self, features: Tensor, context: Tensor) -> Tensor:
        return (features - self.mean) / self.scale - context[SLOTS:]

    def prepare(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The context marks the classes that have reports, and then gives the wearer's offset.

        The paper assumes reports of every class, and with them the offset is zero. Until then pairs can
        teach little, so the wearer is moved by how far their reports lie from those classes in the source.
        """
        reported, known = labels.amax(0), labels * self.trained
        gaps = (features - self.mean) / self.scale - known @ self.centres
        offset = (known.sum(1, keepdim=True) * gaps).sum(0) / (known.sum() + OFFSET_PRIOR)
        context = torch.cat([reported, offset * (self.trained * (1 - reported)).amax(0)])
        return context, self.standardise(features, context)

    def classify(self, features: Tensor, context: Tensor, classes: Tensor) -> Tensor:
        logits = self.head(self.embed(self.standardise(features, context)))
        return (logits + self.leaning * (context[:SLOTS].sum() == 0) + MASKED * (1 - classes)).softmax(1)

    def loss(
        self,
        context: Tensor,
        classes: Tensor,
        left: Tensor,
        right: Tensor,
        left_labels: Tensor,
        right_labels: Tensor,
    ) -> Tensor:
        reported, embedded = context[:SLOTS], self.embed(torch.cat([left, right]))
        pairs = self.pair_term(
            embedded[: len(left)], embedded[len(left) :], (left_labels * right_labels).sum(1)
        )
        # Only reported classes compete, and one class alone has no contrast to learn from:
        # either would teach the model that the wearer never feels the others.
        supervised = self.class_term(embedded, torch.cat([left_labels, right_labels]), reported)
        return (reported.sum() > 1) * (pairs + supervised if self.supervised else pairs)

    def pair_term(self, left: Tensor, right: Tensor, same: Tensor) -> Tensor:
        if self.pair_loss == "distance":  # equation 1
            # Bounded, or the loss would fall for ever as the embedding grows, and swamp equation 2.
            distance = ((left - right).square().sum(1) + 1e-6).sqrt().tanh()
            return (distance * (same - KAPPA * (1 - same))).mean()
        return functional.binary_cross_entropy_with_logits(self.same((left - right).abs())[:, 0], same)

    def class_term(self, embedded: Tensor, labels: Tensor, classes: Tensor) -> Tensor:
        """Equation 2."""
        return -(labels * (self.head(embedded) + MASKED * (1 - classes)).log_softmax(1)).sum(1).mean()
