"""What a model cannot judge, told from its own features: singing, music, and muffled or telephone sound."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from emotide.audio import RATE, Floats
from emotide_training import acoustics
from emotide_training.recipes import singing
from emotide_training.recipes.channel import Conditions, Surroundings
from emotide_training.recipes.descent import minimise
from emotide_training.recipes.material import Speech

NAMES = "singing", "music", "muffled"
EXAMPLES, STEPS, HIDDEN = 500, 800, 32
FALSE_DOUBTS = 0.004  # share of unheard speakers' plain speech that may get any one of them
CLIP = 3 * RATE
PLACES = Conditions(colour_db=2), Conditions(colour_db=2, room=1, noise=1, snr_db=(12, 40))


class Judge(nn.Module):
    """Features [N, size] -> chances [N, NAMES]"""

    mean: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.layers = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(size, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, len(NAMES))
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(((features - self.mean) / self.scale).clamp(-6, 6)).sigmoid()


def simulate(
    extract: Callable[[Floats], Floats],
    speech: Speech,
    music: Sequence[Floats],
    channel: Surroundings,
    rng: np.random.Generator,
) -> tuple[Tensor, Tensor]:
    """Features of simulated examples, and which condition each has, if any."""

    def said() -> Floats:
        return speech.samples[rng.integers(len(speech))][:CLIP].numpy()

    def played(voice: Floats) -> Floats:
        piece = music[int(rng.integers(len(music)))]
        tune = piece[rng.integers(max(len(piece) - CLIP, 1)) :][:CLIP]
        return acoustics.with_noise(voice, tune, rng.uniform(-30, -3))

    def dulled(voice: Floats) -> Floats:
        return (
            acoustics.telephoned(voice)
            if rng.random() < 0.35
            else acoustics.low_passed(voice, 600 * 4 ** rng.random())
        )

    def placed(samples: Floats) -> Floats:
        return channel.clip(torch.from_numpy(samples), PLACES[rng.integers(len(PLACES))])

    rows: list[Floats] = []
    for _ in trange(EXAMPLES, desc="conditions", disable=None):
        sung, spoken = singing.sung(said(), rng)[: 4 * RATE], singing.respoken(said(), rng)
        examples = placed(sung), placed(played(said())), dulled(placed(said())), placed(spoken)
        rows += map(extract, examples)
    return torch.from_numpy(np.stack(rows)), torch.eye(len(NAMES) + 1, len(NAMES)).repeat(EXAMPLES, 1)


def fit(examples: Tensor, truth: Tensor, plain: Tensor, unheard: Tensor) -> tuple[Judge, dict[str, float]]:
    """`plain` and `unheard` are features of ordinary speech. Also gives each condition's limit."""
    judge = Judge(plain.shape[1])
    judge.mean, judge.scale = plain.mean(0), plain.std(0).clamp(min=1e-4)

    def loss() -> Tensor:
        some, others = torch.randint(len(examples), [64]), torch.randint(len(plain), [128])
        rows = torch.cat([examples[some], plain[others]])
        chances = judge(rows + 0.4 * judge.scale * torch.randn_like(rows))
        return functional.binary_cross_entropy(chances, functional.pad(truth[some], (0, 0, 0, len(others))))

    minimise(loss, judge.parameters(), STEPS, rate=2e-3, decay=0.3)
    with torch.no_grad():
        limits = judge.eval()(unheard).quantile(1 - FALSE_DOUBTS, 0).clamp(0.3, 0.99)
    return judge, {name: round(limit, 3) for name, limit in zip(NAMES, limits.tolist(), strict=True)}
