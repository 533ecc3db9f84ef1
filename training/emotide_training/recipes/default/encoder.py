"""Speech to an embedding: the first two blocks of Whisper's smallest encoder, and a head on them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotide.audio import RATE
from emotide_training.is09 import IS09
from emotide_training.recipes.channel import level
from emotide_training.recipes.taps import Taps, gelu
from emotide_training.spectrum import FRAME, HOP, Power, frames

PRETRAINED = "openai/whisper-tiny"
BANDS, WIDTH, HEADS = 80, 384, 6  # Whisper's
STATES, HEAD = 2 * WIDTH, 256
PIECE = 4 * RATE  # the most samples that are heard at once; attention costs their square
FLOOR = 1e-7  # of the spectrum's peak power
LEVEL = 2.0  # power of a typical loud frame, as Whisper sees it
QUIET = 10**-1.5  # of that power: a frame so quiet counts half


class Heard(NamedTuple):
    states: Tensor  # [clips, frames, STATES]: both blocks' every 40 ms, standardised
    mask: Tensor  # [clips, frames]: 1 inside the clip
    pooled: Tensor  # [clips, STATES + HEAD]


class Block(nn.Module):
    """Whisper's, but it gives only one frame in `stride`. Those attend to all, and come out the same."""

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.before_attention, self.before_mixing = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attend, self.attended = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.widen, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        query, key, value = self.attend(self.before_attention(states)).chunk(3, 2)
        states, parts = states[:, :: self.stride], (query[:, :: self.stride], key, value)
        query, key, value = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts)
        if mask is None:
            # Spelled out, since the exporter adds costly guards around the fused operator.
            heard = (query * (WIDTH / HEADS) ** -0.5 @ key.mT).softmax(3) @ value
        else:
            heard = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None] > 0)
        states = states + self.attended(heard.transpose(1, 2).flatten(2))
        return states + self.narrow(gelu(self.widen(self.before_mixing(states))))


class Encoder(nn.Module):
    window: Tensor
    mel: Tensor
    positions: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.power = Power()
        self.register_buffer("window", torch.hann_window(FRAME), persistent=False)
        self.register_buffer("mel", torch.ones(FRAME // 2 + 1, BANDS))
        self.register_buffer("positions", torch.zeros(PIECE // (2 * HOP), WIDTH))
        self.register_buffer("mean", torch.zeros(STATES))
        self.register_buffer("scale", torch.ones(STATES))
        self.stem = nn.Sequential(Taps(BANDS, WIDTH, 3), Taps(WIDTH, WIDTH, 3, stride=2))
        self.blocks = nn.ModuleList([Block(stride=1), Block(stride=2)])
        self.head = nn.ModuleList([Taps(STATES, HEAD, 3), Taps(HEAD, HEAD, 5), Taps(HEAD, HEAD, 3, gap=3)])

    @classmethod
    def pretrained(cls) -> "Encoder":
        from transformers import WhisperFeatureExtractor, WhisperModel

        whisper: Any = WhisperModel.from_pretrained(PRETRAINED).encoder.requires_grad_(False)
        encoder = cls()
        encoder.mel.copy_(torch.from_numpy(WhisperFeatureExtractor().mel_filters))
        encoder.positions.copy_(whisper.embed_positions.weight[: len(encoder.positions)])
        encoder.stem = nn.Sequential(Taps.of(whisper.conv1), Taps.of(whisper.conv2))
        for block, layer in zip(encoder.blocks, whisper.layers, strict=False):
            query, key, value = layer.self_attn.q_proj, layer.self_attn.k_proj, layer.self_attn.v_proj
            parts = {
                "before_attention": layer.self_attn_layer_norm,
                "attended": layer.self_attn.out_proj,
                "before_mixing": layer.final_layer_norm,
                "widen": layer.fc1,
                "narrow": layer.fc2,
            }
            block.load_state_dict(
                {
                    **nn.ModuleDict(parts).state_dict(),
                    "attend.weight": torch.cat([query.weight, key.weight, value.weight]),
                    "attend.bias": torch.cat([query.bias, 0 * query.bias, value.bias]),
                }
            )
        return encoder

    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Heard:
        """[clips, n], padded with zeros past `lengths` where those are given."""
        with torch.autocast(samples.device.type, enabled=False):
            spectrum, weights = self.spectrum(samples)
        mask = None
        if lengths is not None:
            ends = FRAME + 2 * HOP * torch.arange(weights.shape[1], device=samples.device)
            mask = (ends <= lengths[:, None]).float()
            weights = weights * mask
        states = self.stem(spectrum)
        first = self.blocks[0](states + self.positions[: states.shape[1]], mask)
        first, second = (functional.layer_norm(s, [WIDTH]) for s in (first, self.blocks[1](first, mask)))
        states = (torch.cat([first[:, ::2], second], 2) - self.mean) / self.scale
        mask = None if mask is None else mask[:, ::2]
        head = self.read(self.disturb(states), mask)
        means = _average(first, weights), _average(second, weights[:, ::2]), _average(head, weights[:, ::2])
        pooled = torch.cat([(torch.cat(means[:2], 1) - self.mean) / self.scale, means[2]], 1)
        return Heard(states, torch.ones_like(states[..., 0]) if mask is None else mask, pooled)

    def spectrum(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """Log-mel frames at one loudness, and how much every second frame counts in an average."""
        power = (self.power(frames(samples) * self.window) @ self.mel).clamp(min=1e-14)
        energy = power.sum(2, keepdim=True)
        # Weighted by itself, so that pauses do not lower it.
        power = power * (energy.sum(1, keepdim=True) / energy.square().sum(1, keepdim=True))
        spectrum = (LEVEL * power.maximum(FLOOR * power.amax((1, 2), keepdim=True))).log10() / 4 + 1
        loudness = power[:, ::2, 2:].sum(2).clamp(min=1e-9)  # without the bands of rumble
        return spectrum, (1.3 * (loudness / QUIET).log()).sigmoid()

    def disturb(self, states: Tensor) -> Tensor:
        """In training, a gain and an offset for each clip and channel keep the head off any single one."""
        if not self.training:
            return states
        gain, offset = torch.randn(2, len(states), 1, STATES, device=states.device)
        return states * (1 + 0.3 * gain) + 0.15 * offset

    def read(self, states: Tensor, mask: Tensor | None) -> Tensor:
        first, *others = self.head
        head = first(states if mask is None else states * mask[..., None])
        for layer in others:
            head = head + layer(head if mask is None else head * mask[..., None])
        return head


class Features(nn.Module):
    """At most PIECE samples -> IS09, then the means of Whisper's states and the head's, at any gain."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder, self.is09 = encoder, IS09()

    def forward(self, samples: Tensor) -> Tensor:
        samples = level(samples)
        return torch.cat([self.is09(samples), self.encoder(samples[None]).pooled[0]])


def _average(states: Tensor, weights: Tensor) -> Tensor:
    with torch.autocast(states.device.type, enabled=False):
        return ((weights / weights.sum(1, keepdim=True))[:, None] @ states.float())[:, 0]
