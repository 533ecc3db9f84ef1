"""The paper's 64 acoustic values (from the INTERSPEECH 2009 set), as an exportable module."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotide.audio import RATE
from emotide_training.spectrum import FRAME, Power, frames

FFT = 512
BINS = FFT // 2 + 1
BANDS, CEPSTRA, LIFTER = 26, 12, 22
PRE_EMPHASIS = 0.97
HIGHEST_F0 = 500  # Hz
VOICED = 0.55
MEL_FLOOR = 2**-15  # HTK's: one step of 16-bit audio


def _mel_bands() -> Tensor:
    mel = 1127 * torch.log1p(torch.linspace(0, RATE / 2, BINS) / 700)
    width = mel[-1] / (BANDS + 1)
    return (1 - (mel[:, None] / width - torch.arange(1, BANDS + 1)).abs()).clamp(min=0)


def _cepstral_basis() -> Tensor:
    order = torch.arange(1, CEPSTRA + 1)
    cosines = torch.cos(math.pi / BANDS * torch.outer(torch.arange(BANDS) + 0.5, order))
    return cosines * math.sqrt(2 / BANDS) * (1 + LIFTER / 2 * torch.sin(math.pi * order / LIFTER))


def _inverse_basis() -> Tensor:
    """[bins, lags]: from a power spectrum to its autocorrelation."""
    angles = 2 * math.pi / FFT * torch.outer(torch.arange(BINS), torch.arange(FFT // 2)).double()
    return angles.cos().float() * torch.tensor([1.0] + [2.0] * (BINS - 2) + [1.0])[:, None]


def _crossings(samples: Tensor) -> Tensor:
    """1 where the sign changes. To match openSMILE, a zero counts unless its neighbours lie on one side."""
    padded = functional.pad(samples, (1, 1))
    before, after = padded[:-2], padded[2:]
    return ((before * samples < 0) | ((samples == 0) & (before * after <= 0))).float()


def _repeat_edges(contours: Tensor, times: int) -> Tensor:
    return torch.cat([contours[:1]] * times + [contours] + [contours[-1:]] * times)


class IS09(nn.Module):
    """Samples [n] at 16 kHz -> [64]: mean and deviation of energy, 12 MFCCs, zero crossings, voicing and F0,
    and then of their deltas."""

    window: Tensor
    mel: Tensor
    cepstral: Tensor
    inverse: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.power = Power(FFT)
        constants = {
            "window": torch.hamming_window(FRAME, periodic=False),
            "mel": _mel_bands(),
            "cepstral": _cepstral_basis(),
            "inverse": _inverse_basis(),
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        contours = _repeat_edges(self.contours(samples), 1)
        smooth = (contours[:-2] + contours[1:-1] + contours[2:]) / 3
        padded = _repeat_edges(smooth, 2)
        deltas = (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
        both = torch.cat([smooth, deltas], 1)
        mean = both.mean(0)
        return torch.stack([mean, (both - mean).square().mean(0).sqrt()], 1).flatten()

    def contours(self, samples: Tensor) -> Tensor:
        raw = frames(samples)
        crossings = frames(_crossings(samples))[:, 1:-1].sum(1, keepdim=True) / FRAME
        shaped = (raw - PRE_EMPHASIS * torch.cat([raw[:, :1], raw[:, :-1]], 1)) * self.window
        energy = (shaped * shaped).mean(1, keepdim=True).sqrt()
        power = self.power(shaped)
        cepstra = (power.sqrt() @ self.mel).clamp(min=MEL_FLOOR).log() @ self.cepstral
        return torch.cat([energy, cepstra, crossings, *self.pitch(power)], 1)

    def pitch(self, power: Tensor) -> tuple[Tensor, Tensor]:
        shortest = RATE // HIGHEST_F0
        correlation = power @ self.inverse
        # A clamp, because the exporter takes the addition of a tiny constant for adding zero, and drops it.
        whole, lagged = correlation[:, :1].clamp(min=1e-20), correlation[:, shortest:]
        peak, lag = lagged.max(1, keepdim=True)
        # openSMILE's voicing goes by the magnitude, whose peak may lie half a period in.
        voicing = torch.maximum(peak, -lagged.amin(1, keepdim=True)) / whole
        return voicing, RATE / (lag + shortest) * (peak >= VOICED * whole)
