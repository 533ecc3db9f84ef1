"""What the export needs of a network, and its methods as pure functions of one flat weight vector."""

from typing import Any

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """The personal part of a model. Parameters that require a gradient are the ones that devices adapt.

    Labels are one-hot over the class slots, and `classes` is 1 at each slot in use.
    """

    def prepare(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Reports [R, D], [R, slots] -> a context [K], and the reports as `loss` takes them [R, d].

        A row without a label is padding.
        """
        raise NotImplementedError

    def classify(self, features: Tensor, context: Tensor, classes: Tensor) -> Tensor | tuple[Tensor, ...]:
        """[N, D] -> probabilities [N, slots], alone or with share weights [N, slots] and their error [1].

        Without those, shares count labels.
        """
        raise NotImplementedError

    def loss(
        self,
        context: Tensor,
        classes: Tensor,
        left: Tensor,
        right: Tensor,
        left_labels: Tensor,
        right_labels: Tensor,
    ) -> Tensor:
        """What one step on a batch of pairs minimises."""
        raise NotImplementedError

    def forward(self, method: str, *inputs: Tensor) -> Any:
        return getattr(self, method)(*inputs)

    def adaptable(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.named_parameters() if value.requires_grad}

    def flat_weights(self) -> Tensor:
        return torch.cat([value.detach().flatten() for value in self.adaptable().values()])

    def classify_with(self, features: Tensor, weights: Tensor, context: Tensor, classes: Tensor) -> Any:
        return torch.func.functional_call(
            self, self._split(weights), ("classify", features, context, classes)
        )

    def gradient(self, weights: Tensor, *inputs: Tensor) -> Tensor:
        with torch.enable_grad():
            leaves = {name: part.detach().requires_grad_() for name, part in self._split(weights).items()}
            loss = torch.func.functional_call(self, leaves, ("loss", *inputs))
            parts = torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    def _split(self, weights: Tensor) -> dict[str, Tensor]:
        shapes = {name: value.shape for name, value in self.adaptable().items()}
        parts = weights.split([shape.numel() for shape in shapes.values()])
        return {name: part.view(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}
