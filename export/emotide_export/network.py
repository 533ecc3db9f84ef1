"""What the export needs of a network, and its methods as pure functions of one flat weight vector."""

from typing import Any

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """The personal part of a model. Parameters that require a gradient are the ones that devices adapt.

    Labels are one-hot over the class slots, and `classes` is 1 at each slot in use.
    """

    def population(self) -> dict[str, Tensor]:
        """The buffers that a bundle keeps outside its graphs, so that changing them costs little."""
        return {}

    def views(self, features: Tensor) -> Tensor:
        """[N, D] -> what `prepare` and `classify` take. Only a network with a population may change them."""
        return features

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
        """Call a method by its name, as `functional_call` calls only this one."""
        return getattr(self, method)(*inputs)

    def adaptable(self) -> dict[str, Tensor]:
        """The parameters that a round changes, by name."""
        return {name: value for name, value in self.named_parameters() if value.requires_grad}

    def flat_weights(self) -> Tensor:
        """The adaptable parameters as one vector."""
        return flat(self.adaptable())

    def prepare_with(self, features: Tensor, labels: Tensor, population: Tensor) -> tuple[Tensor, Tensor]:
        """The population travels on in the context, so a host hands it over once."""
        buffers = _split(population, self.population())
        context, inputs = torch.func.functional_call(self, buffers, ("prepare", features, labels))
        return torch.cat([context, population]), inputs

    def classify_with(self, features: Tensor, weights: Tensor, context: Tensor, classes: Tensor) -> Any:
        """`classify` with these flat weights."""
        context, buffers = self._carried(context)
        values = _split(weights, self.adaptable()) | buffers
        return torch.func.functional_call(self, values, ("classify", features, context, classes))

    def gradient(self, weights: Tensor, context: Tensor, *inputs: Tensor) -> Tensor:
        """Of `loss` at these flat weights."""
        context, buffers = self._carried(context)
        with torch.enable_grad():
            leaves = {
                n: part.detach().requires_grad_() for n, part in _split(weights, self.adaptable()).items()
            }
            loss = torch.func.functional_call(self, leaves | buffers, ("loss", context, *inputs))
            parts = torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    def _carried(self, context: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        if not (like := self.population()):
            return context, {}
        size = sum(value.numel() for value in like.values())
        return context[:-size], _split(context[-size:], like)


def flat(values: dict[str, Tensor]) -> Tensor:
    return torch.cat([value.detach().flatten() for value in values.values()])


def _split(values: Tensor, like: dict[str, Tensor]) -> dict[str, Tensor]:
    parts = values.split([value.numel() for value in like.values()])
    return {name: part.view(value.shape) for (name, value), part in zip(like.items(), parts, strict=True)}
