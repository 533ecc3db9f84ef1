"""Gradient descent for the recipes' small fits."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


@torch.enable_grad()
def minimise(
    loss: Callable[[], Tensor], parameters: Iterable[Tensor], steps: int, *, rate: float, decay: float = 0
) -> None:
    """By AdamW, at a rate that falls to nothing."""
    values = list(parameters)
    optimiser = torch.optim.AdamW(values, rate, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward(inputs=values)
        torch.nn.utils.clip_grad_norm_(values, 5)
        optimiser.step()
        schedule.step()
