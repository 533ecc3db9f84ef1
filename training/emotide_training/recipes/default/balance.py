"""Rescale the encoder's inner channels so that int8 loses less. In floats it computes just what it did."""

from typing import cast

import torch
from torch import Tensor, nn

from emotide_training.recipes.channel import PaddedClips
from emotide_training.recipes.default.encoder import WIDTH, Block, Encoder


@torch.no_grad()
def balance(encoder: Encoder, batch: PaddedClips) -> None:
    """A few of Whisper's channels dwarf the rest, and int8 has one step size for a layer's whole input."""
    peaks: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[layer] = inputs[0].abs().amax((0, 1))

    layers = [layer for layer in encoder.blocks.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    encoder(batch.samples, batch.lengths)
    for hook in hooks:
        hook.remove()
    for block in cast(list[Block], encoder.blocks):
        sources: dict[nn.Linear, nn.Linear | nn.LayerNorm] = {
            block.attended: block.attend,  # through the values, its last outputs
            block.attend: block.before_attention,
            block.widen: block.before_mixing,
        }
        for layer, source in sources.items():
            # Half of each channel's excess moves into the weights, which have a step size for each output.
            excess = (peaks[layer] / layer.weight.abs().amax(0)).sqrt().clamp(min=1e-3)
            excess /= excess.median()
            layer.weight *= excess
            source.weight.view(len(source.weight), -1)[-WIDTH:] /= excess[:, None]
            source.bias[-WIDTH:] /= excess
