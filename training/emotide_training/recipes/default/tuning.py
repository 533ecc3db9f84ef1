"""Teach the encoder emotion without letting it forget speech.

CREMA-D has twelve sentences and one room, and plain fine-tuning learns those. Here the encoder hears crops
through random channels, and must still give the states that pretrained Whisper gives on the clean crop.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from emotide.audio import RATE
from emotide.io import memory
from emotide_training.corpora.clip import EMOTIONS
from emotide_training.recipes.channel import Conditions, PaddedClips, Surroundings
from emotide_training.recipes.default.encoder import HEAD, Encoder
from emotide_training.recipes.material import Speech
from emotide_training.recipes.precision import half_precision

SHORTEST, LONGEST = 3 * RATE // 4, 12 * RATE // 5  # samples in a crop
GROUPS = 4  # of like length in a step, which saves most of the padding
IDENTITY = 128


@dataclass(frozen=True)
class Tuning:
    steps: int = 600
    acted: int = 108  # utterances in a step, each cropped twice
    ordinary: int = 20
    least_crop: float = 0.6  # of an utterance
    stretch: float = 0.16
    conditions: Conditions = Conditions(colour_db=4.5, room=0.5, noise=0.5)  # noqa: RUF009
    whisper_rate: float = 4e-4
    head_rate: float = 2e-3
    votes: float = 0.3  # the raters' share of the target; the rest is the actor's intent
    keep: float = 3.0  # weight of staying with Whisper
    identity: float = 0.2  # weight of finding an utterance's other crop, which keeps cues that labels ignore


def tune(encoder: Encoder, acted: Speech, ordinary: Speech, channel: Surroundings, plan: Tuning) -> None:
    """`ordinary` is never a target for "neutral": a network would only learn to tell the corpora apart."""
    device = channel.rooms.device
    _standardise(encoder.eval(), acted, channel, plan)
    teacher = copy.deepcopy(encoder)
    output = nn.Sequential(nn.Dropout(0.1), nn.Linear(HEAD, len(EMOTIONS) + IDENTITY)).to(device)
    whisper = [*encoder.stem.parameters(), *encoder.blocks.parameters()]
    ours = [*encoder.head.parameters(), *output.parameters()]
    groups: list[dict[str, Any]] = [
        {"params": whisper, "lr": plan.whisper_rate, "weight_decay": 0},
        {"params": ours},
    ]
    optimiser = torch.optim.AdamW(groups, plan.head_rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 30, 1) * (1 - step / plan.steps)
    )
    intents = functional.one_hot(acted.emotions, len(EMOTIONS)).float()
    targets = intents.lerp(acted.votes, plan.votes).to(device)

    encoder.train()
    for _ in trange(plan.steps, desc="tuning", disable=None):
        rows, others = torch.randint(len(acted), [plan.acted]), torch.randint(len(ordinary), [plan.ordinary])
        clips = [*(acted.samples[i] for i in rows), *(ordinary.samples[i] for i in others)]
        heads, drift = _hear([_crop(clip, plan) for clip in clips * 2], encoder, teacher, channel, plan)
        emotions, identities = output(heads).unflatten(0, (2, -1)).split([len(EMOTIONS), IDENTITY], 2)
        labelled = emotions[:, : plan.acted].flatten(0, 1)
        loss = functional.cross_entropy(labelled, targets[rows].repeat(2, 1), label_smoothing=0.1)
        optimiser.zero_grad()
        (loss + plan.keep * drift + plan.identity * _twin_loss(identities)).backward()
        nn.utils.clip_grad_norm_([*whisper, *ours], 1)
        optimiser.step()
        schedule.step()
        memory.give_back()  # every step frees blocks of other sizes, and glibc would keep gigabytes of them
    encoder.eval()


def _hear(
    crops: list[Tensor], encoder: Encoder, teacher: Encoder, channel: Surroundings, plan: Tuning
) -> tuple[Tensor, Tensor]:
    """The head's average for each crop, and the mean squared drift of the states from the teacher's."""
    device, order = channel.rooms.device, np.argsort([len(crop) for crop in crops])
    factor = 1 + plan.stretch * (2 * float(torch.rand(1)) - 1)
    heads, drifts, masks = [], [], []
    for group in np.array_split(order, GROUPS):
        clean = PaddedClips.of([crops[i] for i in group], device).stretch(factor)
        changed = channel.apply(clean, plan.conditions)
        with half_precision(device):
            heard = encoder(changed.samples, changed.lengths)
            with torch.no_grad():
                wanted = teacher(clean.samples * clean.mask, clean.lengths).states
        heads.append(heard.pooled[:, -HEAD:])
        drifts.append(((heard.states - wanted).square().mean(2) * heard.mask).sum())
        masks.append(heard.mask.sum())
    return torch.cat(heads)[order.argsort()], torch.stack(drifts).sum() / torch.stack(masks).sum()


def _twin_loss(identities: Tensor) -> Tensor:
    """[2, utterances, IDENTITY]: each crop must pick out the other crop of its utterance."""
    vectors = functional.normalize(identities.flatten(0, 1))
    itself = torch.eye(len(vectors), device=vectors.device)
    return functional.cross_entropy(10 * vectors @ vectors.T - 99 * itself, itself.roll(len(itself) // 2, 0))


def _crop(clip: Tensor, plan: Tuning) -> Tensor:
    share, place = torch.rand(2).tolist()
    wanted = round(len(clip) * (plan.least_crop + (1 - plan.least_crop) * share))
    length = min(max(wanted, SHORTEST), LONGEST, len(clip))
    start = round(place * (len(clip) - length))
    return clip[start : start + length]


@torch.no_grad()
def _standardise(encoder: Encoder, acted: Speech, channel: Surroundings, plan: Tuning) -> None:
    crops = [_crop(acted.samples[i], plan) for i in torch.randint(len(acted), [2 * plan.acted])]
    batch = channel.apply(PaddedClips.of(crops, channel.rooms.device), plan.conditions)
    heard = encoder(batch.samples, batch.lengths)
    states = heard.states[heard.mask > 0]
    encoder.mean, encoder.scale = states.mean(0), states.std(0)
