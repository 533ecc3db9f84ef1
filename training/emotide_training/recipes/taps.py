"""A convolution over time as one matrix product, which runtimes can do in int8."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


def gelu(values: Tensor) -> Tensor:
    if not torch.compiler.is_exporting():
        return functional.gelu(values)
    return values * 0.5 * ((values / 2**0.5).erf() + 1)  # the one spelling that ONNX Runtime fuses


class Taps(nn.Linear):
    """[clips, frames, inputs] -> [clips, frames, outputs], with zeros beyond the ends."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        taps: int,
        stride: int = 1,
        gap: int = 1,
        activation: Callable[[Tensor], Tensor] = gelu,
    ) -> None:
        super().__init__(taps * inputs, outputs)
        self.taps, self.stride, self.gap, self.activation = taps, stride, gap, activation

    @classmethod
    def of(cls, convolution: nn.Conv1d, activation: Callable[[Tensor], Tensor] = gelu) -> "Taps":
        outputs, inputs, count = convolution.weight.shape
        taps = cls(inputs, outputs, count, convolution.stride[0], convolution.dilation[0], activation)
        taps.load_state_dict({"weight": convolution.weight.mT.flatten(1), "bias": convolution.bias})
        return taps

    def forward(self, input: Tensor) -> Tensor:
        reach, count = self.taps // 2 * self.gap, input.shape[1]
        padded = functional.pad(input, (0, 0, reach, reach))
        shifted = [padded[:, at : at + count : self.stride] for at in range(0, 2 * reach + 1, self.gap)]
        return self.activation(super().forward(torch.cat(shifted, 2)))
