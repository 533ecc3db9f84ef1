"""Resemblyzer's voice encoder. It has heard thousands of voices, and teaches ours what sets them apart."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.audio_utils import mel_filter_bank

from emotide.audio import RATE
from emotide_export.pretrained import package_file
from emotide_training.spectrum import FRAME, Power, frames

BANDS, SIZE = 40, 256
MEAN_POWER = 0.01  # of a mel band, for speech at the -30 dBFS that the encoder was trained on
SETTLED, EVERY = 40, 10  # frames of the encoder's output that are pooled


class Resemblyzer(nn.Module):
    """Samples [clips, n] at any level -> unit vectors [clips, SIZE]."""

    def __init__(self) -> None:
        super().__init__()
        self.power, self.lstm, self.linear = Power(), nn.LSTM(BANDS, SIZE, 3), nn.Linear(SIZE, SIZE)
        mel = mel_filter_bank(FRAME // 2 + 1, BANDS, 0, RATE / 2, RATE, "slaney", "slaney")
        self.mel = torch.from_numpy(mel).float()
        weights = torch.load(
            package_file("resemblyzer", "resemblyzer/pretrained.pt"), "cpu", weights_only=True
        )
        self.load_state_dict({name: weights["model_state"][name] for name in self.state_dict()})

    @torch.no_grad()
    def forward(self, samples: Tensor) -> Tensor:
        mels = self.power(frames(samples) * torch.hann_window(FRAME)) @ self.mel
        mels = mels * (MEAN_POWER / mels.mean((1, 2), keepdim=True).clamp(min=1e-20))
        states = self.lstm(mels.transpose(0, 1))[0]
        return functional.normalize(self.linear(states[SETTLED::EVERY]).relu().mean(0))
