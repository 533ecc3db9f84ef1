"""What one short piece of speech tells of its speaker: their voice, how near they are, and their effort."""

import copy
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval
from transformers.audio_utils import mel_filter_bank

from emotide.audio import RATE
from emotide_export import graphs
from emotide_training.recipes.taps import Taps
from emotide_training.spectrum import FRAME, HOP, Power, frames

BANDS, WIDTH, POOLED, HIDDEN = 72, 256, 384, 384
STRIDE = 4 * HOP  # samples between the network's outputs
VOICE = 96
SIZE = VOICE + 3  # a print: the voice, then nearness, effort and level, in tens of dB
AROUND = 101  # frames whose loudness a frame is measured against
FLOOR = 3e-6  # of that loudness
ROUNDING = 0.03  # the most that int8 may move a value of a print


class Layer(nn.Sequential):
    """Over [clips, frames, channels]."""

    def __init__(self, inputs: int, outputs: int, taps: int, stride: int = 1, gap: int = 1) -> None:
        convolution = nn.Conv1d(inputs, outputs, taps, stride, taps // 2 * gap, gap, bias=False)
        super().__init__(convolution, nn.BatchNorm1d(outputs), nn.ReLU())

    def forward(self, input: Tensor) -> Tensor:
        states: Tensor = super().forward(input.mT)
        return states.mT

    def fused(self) -> Taps:
        convolution, norm, activation = cast(tuple[nn.Conv1d, nn.BatchNorm1d, nn.Module], self)
        return Taps.of(fuse_conv_bn_eval(convolution, norm), activation)


class Voiceprint(nn.Module):
    """Samples [n] and spans [pieces, 2] of them -> prints [pieces, SIZE]."""

    window: Tensor
    mel: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.power = Power()
        mel = mel_filter_bank(FRAME // 2 + 1, BANDS, 80, 7_600, RATE, "slaney", "slaney")
        self.register_buffer("window", torch.hann_window(FRAME), persistent=False)
        self.register_buffer("mel", torch.from_numpy(mel / mel.sum(0).max()).float(), persistent=False)
        self.stem = nn.Sequential(Layer(BANDS, WIDTH, 3, 2), Layer(WIDTH, WIDTH, 3, 2))
        self.blocks = nn.ModuleList(
            [Layer(WIDTH, WIDTH, 3), Layer(WIDTH, WIDTH, 3, gap=2), Layer(WIDTH, WIDTH, 1)]
        )
        self.widen = Layer(WIDTH, POOLED, 1)
        self.summary = nn.Sequential(nn.BatchNorm1d(2 * POOLED), nn.Linear(2 * POOLED, HIDDEN))
        self.voice = nn.Linear(HIDDEN, VOICE)
        self.manner = nn.Linear(HIDDEN, 2)

    def forward(self, samples: Tensor, spans: Tensor) -> Tensor:
        hidden, level = self.pool(samples[None], spans[None])
        return torch.cat([functional.normalize(self.voice(hidden)), self.manner(hidden), level], 1)

    def pool(self, samples: Tensor, spans: Tensor) -> tuple[Tensor, Tensor]:
        """[clips, n] and [clips, pieces, 2] -> a row for each piece, of HIDDEN values and of its level."""
        power = (self.power(frames(samples) * self.window) @ self.mel) + 1e-14
        energy = power.sum(2)[:, None]
        # Against its surroundings alone, since one utterance may hold a loud speaker and a faint one.
        # Weighted by itself, so that pauses do not lower it.
        loudness = _around(energy.square()) / _around(energy)
        states = self.stem((power / loudness.mT + FLOOR).log() / 4 + 2)
        for block in self.blocks:
            states = states + block(states)
        states, energy = self.widen(states), energy[..., ::4]
        times = torch.arange(states.shape[1]) * STRIDE + FRAME / 2
        inside = ((times >= spans[..., :1]) & (times < spans[..., 1:])) + 1e-9
        weights = inside * (energy / loudness[..., ::4]).clamp(max=0.01).sqrt()
        weights = weights / weights.sum(2, keepdim=True)
        mean = weights @ states
        spread = (weights @ states.square() - mean.square()).clamp(min=1e-4).sqrt()
        level = (weights * energy).sum(2, keepdim=True).log10()
        return self.summary(torch.cat([mean, spread], 2).flatten(0, 1)), level.flatten(0, 1)


def _around(values: Tensor) -> Tensor:
    return functional.avg_pool1d(values, AROUND, 1, AROUND // 2)


def to_graph(network: Voiceprint, probes: Sequence[Tensor]) -> bytes:
    cuts = [torch.linspace(0, len(probe), count + 2) for count, probe in enumerate(probes)]
    cases = [(probe, torch.stack([at[:-1], at[1:]], 1)) for probe, at in zip(probes, cuts, strict=True)]
    fused = copy.deepcopy(network.eval())
    for name, module in network.named_modules():
        if isinstance(module, Layer):
            fused.set_submodule(name, module.fused())
    data = graphs.convert(
        fused, dict(zip(("samples", "spans"), cases[-1], strict=True)), ["prints"], "samples", "spans"
    )
    graphs.verify("voice", data, network, cases)
    data = graphs.quantise(data, [fused.stem[1], fused.blocks, fused.widen])
    graphs.verify("int8 voice", data, network, cases, ROUNDING)
    return data
