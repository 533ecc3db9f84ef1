"""Samples to frames, and frames to their power spectrum, in forms that export well."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

FRAME, HOP = 400, 160  # samples


def frames(samples: Tensor) -> Tensor:
    """[..., n] -> [..., frames, FRAME], by slices: a runtime copies them faster than it gathers."""
    hops = -(-FRAME // HOP)
    count = (samples.shape[-1] - FRAME) // HOP + 1
    rows = functional.pad(samples, (0, hops * HOP))[..., : (count + hops - 1) * HOP].unflatten(-1, (-1, HOP))
    return torch.cat([rows[..., i : i + count, : min(HOP, FRAME - i * HOP)] for i in range(hops)], -1)


class Power(nn.Module):
    """[..., FRAME] -> [..., bins]. Matrix products beat a runtime's FFT; folding a frame halves them."""

    cosines: Tensor
    sines: Tensor

    def __init__(self, points: int = FRAME) -> None:
        super().__init__()
        from_centre = torch.arange(FRAME // 2, dtype=torch.float64) + 0.5
        angles = 2 * math.pi / points * torch.outer(from_centre, torch.arange(points // 2 + 1))
        self.register_buffer("cosines", angles.cos().float(), persistent=False)
        self.register_buffer("sines", angles.sin().float(), persistent=False)

    def forward(self, frames: Tensor) -> Tensor:
        early, late = frames.chunk(2, -1)
        early = early.flip(-1)
        real, imaginary = (late + early) @ self.cosines, (late - early) @ self.sines
        return real * real + imaginary * imaginary
