"""Teaching the voice encoder that a calm voice and its shout are one speaker."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from emotide.audio import Floats
from emotide_training import acoustics
from emotide_training.corpora.clip import CLASSES, EMOTIONS
from emotide_training.listening.voiceprint import BANDS, FRAMES, Voiceprint, score
from emotide_training.precision import half_precision

STEPS, SPEAKERS, CROP = 900, 10, 160
ENCODER_RATE, HEAD_RATE, ALLOWANCE_RATE = 3e-4, 1e-3, 2e-2
KEPT = 0.5  # share of the change that is kept: a few hundred voices must not undo thousands
HELD_OUT = 6  # every such actor sets the threshold, and is not trained on
REJECTED = 80  # percent of their utterances that must fail another's check
# Two utterances make a profile, and four are tried against every profile of the episode.
EPISODE = (("neutral",), ("neutral",) * 7 + EMOTIONS, ("anger",), EMOTIONS[:2], ("sadness",), EMOTIONS[1:])
NOISY = (0.1, 0.35)  # share of a profile's utterances, and of the tried ones, that are in a noisy room

Takes = tuple[Tensor, Tensor]  # one utterance's mel power as recorded, and in a noisy room
Speaker = dict[str, list[Takes]]


def fit(
    actors: Iterable[tuple[str, str, Floats]],
    readers: Iterable[Floats],
    sounds: Sequence[Floats],
    rooms: Sequence[Floats],
    seed: int = 0,
) -> tuple[Voiceprint, float]:
    """`actors` gives speaker, emotion and speech. Returns the network and its threshold."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = Voiceprint().load_pretrained()
    pretrained = copy.deepcopy(network)

    def takes(samples: Floats) -> Takes:
        noisy = acoustics.in_noisy_room(samples, rooms, sounds, rng.uniform(10, 30), rng)
        return network.spectrogram(torch.from_numpy(samples)), network.spectrogram(torch.from_numpy(noisy))

    by_name: dict[str, Speaker] = defaultdict(lambda: defaultdict(list))
    for name, emotion, samples in actors:
        by_name[name][emotion].append(takes(samples))
    everyone = list(by_name.values())
    seen = [speaker for number, speaker in enumerate(everyone) if number % HELD_OUT]
    # A reader's first half stands for calm speech, and the second for every emotion.
    halves = ([takes(half) for half in np.array_split(samples, 2)] for samples in readers)
    read = [{name: [first if name == "neutral" else second] for name in EMOTIONS} for first, second in halves]

    encoder = [*network.layers.parameters(), *network.linear.parameters()]
    head = [*network.projection.parameters(), *network.allowance.parameters()]
    _train(network, [(encoder, ENCODER_RATE), (head, HEAD_RATE)], STEPS, seen, read, rng)
    for tuned, start in zip(network.parameters(), pretrained.parameters(), strict=True):
        tuned.data.lerp_(start.data, 1 - KEPT)
    _train(network, [([*network.allowance.parameters()], ALLOWANCE_RATE)], STEPS // 3, seen, read, rng)
    return network.eval(), _threshold(network, everyone[::HELD_OUT])


def _train(
    network: Voiceprint,
    groups: list[tuple[list[nn.Parameter], float]],
    steps: int,
    actors: list[Speaker],
    readers: list[Speaker],
    rng: np.random.Generator,
) -> None:
    slope, bias = nn.Parameter(torch.tensor(12.0)), nn.Parameter(torch.tensor(0.62))
    groups = [*groups, ([slope, bias], 5e-3)]
    network.requires_grad_(False)
    optimiser = torch.optim.Adam([{"params": [p.requires_grad_() for p in group]} for group, _ in groups])
    rates = [rate for _, rate in groups]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, total_steps=steps, pct_start=0.1)
    same = torch.eye(SPEAKERS).repeat_interleave(len(EPISODE) - 2, 0)
    for _ in trange(steps, desc="speaker check", unit="step", disable=None):
        # One corpus and one microphone an episode, so that neither tells the speakers apart.
        mels = _episode(readers if rng.random() < 0.3 else actors, rng)
        with half_precision(mels.device):
            vectors, allowances = (part.unflatten(0, (SPEAKERS, -1)) for part in network.embed(mels))
        scores = score(vectors[:, 2:].flatten(0, 1), allowances[:, 2:].flatten(), vectors[:, :2])
        balance = torch.tensor(SPEAKERS - 1.0)
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(
            slope * (scores - bias), same, pos_weight=balance
        ).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()


def _episode(speakers: list[Speaker], rng: np.random.Generator) -> Tensor:
    microphone, mels = _tilt(4), []
    for number in rng.choice(len(speakers), SPEAKERS, replace=False):
        voice = _warp(float(np.exp(rng.normal(0, 0.04)))) * microphone * _tilt(1)
        for place, choices in enumerate(EPISODE):
            utterances = speakers[number][choices[rng.integers(len(choices))]]
            mel = utterances[rng.integers(len(utterances))][int(rng.random() < NOISY[place >= 2])]
            mels.append(_crop(mel, CROP, rng.random()) @ voice * _tilt(0.7))
    return torch.stack(mels)


def _crop(mel: Tensor, length: int, place: float) -> Tensor:
    return mel[(int(place * max(len(mel) - length, 0)) + torch.arange(length)) % len(mel)]


def _tilt(decibels: float) -> Tensor:
    """A random smooth gain over the bands."""
    orders = torch.arange(1, 7)[:, None]
    waves = torch.randn(6, 1) / orders**0.7 * torch.cos(torch.pi * orders * torch.arange(BANDS) / BANDS)
    return 10 ** (decibels / 10 * waves.sum(0))


def _warp(factor: float) -> Tensor:
    """[bands, bands]: every frequency times `factor`, which makes a new speaker of a known one."""
    bands = np.arange(BANDS)
    mels = (bands + 1) * 45.245 / (BANDS + 1)  # Slaney's scale: linear to 1 kHz, then logarithmic
    hertz = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    return (
        torch.from_numpy(1 - np.abs(bands[:, None] - np.interp(hertz / factor, hertz, bands))).float().relu()
    )


@torch.no_grad()
def _threshold(network: Voiceprint, speakers: list[Speaker]) -> float:
    def embed(utterances: list[Takes]) -> tuple[Tensor, Tensor]:
        return network.embed(torch.stack([_crop(mel, FRAMES, 0.5) for mel, _ in utterances]))

    profiles = torch.stack([embed(speaker["neutral"][:8])[0] for speaker in speakers])
    strangers = [
        np.delete(score(*embed([u for name in CLASSES for u in speaker[name]]), profiles).numpy(), own, 1)
        for own, speaker in enumerate(speakers)
    ]
    return round(float(np.percentile(np.concatenate(strangers), REJECTED)), 4)
