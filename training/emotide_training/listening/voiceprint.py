"""The speaker check's network: Resemblyzer's voice encoder on two seconds, scored against a profile."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.audio_utils import mel_filter_bank

from emotide.audio import RATE
from emotide_export import graphs
from emotide_export.pretrained import package_file
from emotide_export.recurrent import Recurrent
from emotide_training.spectrum import FRAME, HOP, Power, frames

BANDS, SIZE = 40, 256
FRAMES = 200
MEAN_POWER = 0.01  # of a mel band, for speech at the -30 dBFS that the encoder was trained on
SETTLED, EVERY = 40, 10  # frames of the encoder's output that are pooled
SHARPNESS = 4.0  # how much the profile's closest vectors count, against its mean


class Voiceprint(nn.Module):
    """Samples [n] and a profile [P, 256] -> their voice vector [256] and its score [1]."""

    window: Tensor
    mel: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.power = Power()
        mel = mel_filter_bank(FRAME // 2 + 1, BANDS, 0, RATE / 2, RATE, "slaney", "slaney")
        self.register_buffer("window", torch.hann_window(FRAME), persistent=False)
        self.register_buffer("mel", torch.from_numpy(mel).float(), persistent=False)
        self.layers = nn.ModuleList(Recurrent(size, SIZE) for size in (BANDS, SIZE, SIZE))
        self.linear = nn.Linear(SIZE, SIZE)
        self.projection = nn.Linear(SIZE, SIZE, bias=False)
        # Any shout is far from any calm profile, so the utterance alone earns a part of its score.
        self.allowance = nn.Linear(SIZE, 1)

    def load_pretrained(self) -> "Voiceprint":
        path = package_file("resemblyzer", "resemblyzer/pretrained.pt")
        weights = torch.load(path, "cpu", weights_only=True)["model_state"]
        for number, layer in enumerate(self.layers):
            layer.load_state_dict({name: weights[f"lstm.{name[:-1]}{number}"] for name in layer.state_dict()})
        self.linear.load_state_dict({name: weights[f"linear.{name}"] for name in ("weight", "bias")})
        nn.init.eye_(self.projection.weight)
        for parameter in self.allowance.parameters():
            nn.init.zeros_(parameter)
        return self

    def forward(self, samples: Tensor, profile: Tensor) -> tuple[Tensor, Tensor]:
        # The middle of a long utterance; a short one repeats.
        length, wanted = samples.shape[0], (FRAMES - 1) * HOP + FRAME
        start = torch.sym_max(length - wanted, 0) // 2
        mel = self.spectrogram(samples[(start + torch.arange(wanted)) % torch.full((1,), length)])
        vectors, allowances = self.embed(mel[None])
        return vectors[0], score(vectors, allowances, profile[None])[0]

    def spectrogram(self, samples: Tensor) -> Tensor:
        return self.power(frames(samples) * self.window) @ self.mel

    def embed(self, mels: Tensor) -> tuple[Tensor, Tensor]:
        """Mel power [N, frames, 40] at any level -> unit vectors [N, 256] and allowances [N]."""
        states = (mels * (MEAN_POWER / mels.mean((1, 2), keepdim=True).clamp(min=1e-20))).transpose(0, 1)
        memory = torch.zeros(1, len(mels), SIZE)
        for layer in self.layers:
            assert isinstance(layer, Recurrent)
            states = layer.run(states, memory, memory)[0]
        with torch.autocast("cpu", enabled=False):
            pooled = functional.normalize(self.linear(states[SETTLED::EVERY].float()).relu().mean(0))
            return functional.normalize(self.projection(pooled)), 0.3 * self.allowance(pooled)[:, 0]


def score(vectors: Tensor, allowances: Tensor, profiles: Tensor) -> Tensor:
    """[N, 256], [N] and [speakers, P, 256] -> [N, speakers]. A soft maximum that does not grow with P."""
    cosines = (profiles @ vectors.T).permute(2, 0, 1)
    return (SHARPNESS * cosines).exp().mean(2).log() / SHARPNESS + allowances[:, None]


def to_graph(network: Voiceprint, probes: Sequence[Tensor]) -> bytes:
    for layer in network.layers:
        assert isinstance(layer, Recurrent)
        layer.freeze()
    profile = functional.normalize(torch.rand(5, SIZE, generator=torch.Generator().manual_seed(0)))
    cases = [(probe, profile[: number + 1]) for number, probe in enumerate(probes)]
    inputs = {"samples": probes[-1], "profile": profile}
    data = graphs.convert(network, inputs, ["voice", "score"], "samples", "profile")
    graphs.verify("speaker", data, network, cases)
    # The first layer takes linear power, whose range eight bits cannot hold.
    data = graphs.quantise(data, [network.layers[1:], network.linear], ["LSTM", "MatMul", "Gemm"])
    graphs.verify("int8 speaker", data, network, cases, 0.04)
    return data
