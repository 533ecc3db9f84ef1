"""Teaching the voice network that a calm voice and its shout, near or across a room, are one speaker."""

import numpy as np
import torch
from torch import Tensor, fft, nn
from torch.nn import functional
from tqdm import trange

from emotide.audio import RATE
from emotide.listening import rumble
from emotide_training.recipes.channel import Surroundings
from emotide_training.recipes.listening import resemblyzer
from emotide_training.recipes.listening.voiceprint import HIDDEN, VOICE, Voiceprint
from emotide_training.recipes.material import Speech

STEPS, RATE_OF_LEARNING = 5_000, 4e-3
CROP = 25_600  # samples
SPEEDS = 14 / 16, 15 / 16, 1, 17 / 16, 18 / 16  # each makes new speakers of the known ones
EACH, TAUGHT = 16, 2  # crops at each speed in a step, and those of them that the teacher hears too
ECHOES = 600
NEARNESS_DB = -8, 22  # the range of the direct sound over its echoes
MARGIN, SCALE = 0.15, 20.0  # of the cosine to a crop's own speaker
TEACHER, MANNER = 6.0, 2.0  # weights of those losses


def fit(speech: Speech, channel: Surroundings, steps: int = STEPS) -> Voiceprint:
    """Utterances with no speaker's name are learned from the teacher alone."""
    network, teacher = Voiceprint(), resemblyzer.Resemblyzer()
    names, numbers, counts = np.unique(speech.speakers, return_inverse=True, return_counts=True)
    known, who = torch.from_numpy(speech.speakers != ""), torch.from_numpy(numbers)
    chances = torch.from_numpy(counts[numbers] ** -0.5).where(known, 1 / 15)
    centres = nn.Parameter(0.1 * torch.randn(len(SPEEDS) * len(names), VOICE))
    imitate = nn.Linear(HIDDEN, resemblyzer.SIZE)
    usual = teacher(_crops(speech, torch.multinomial(chances, 200, True), 1)).mean(0)
    echoes = fft.rfft(channel.echoes(ECHOES), CROP)

    optimiser = torch.optim.AdamW(
        [*network.parameters(), *imitate.parameters(), centres], weight_decay=0.05, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE_OF_LEARNING, total_steps=steps, pct_start=0.15
    )
    speeds = torch.arange(len(SPEEDS)).repeat_interleave(EACH)
    taught = torch.arange(len(speeds)) % EACH < TAUGHT
    for _ in trange(steps, desc="voice prints", unit="step", disable=None):
        rows = torch.multinomial(chances, len(speeds), True)
        clean = torch.cat([_crops(speech, *pair) for pair in zip(rows.split(EACH), SPEEDS, strict=True)])
        heard, nearness = _in_rooms(clean, channel, echoes)
        # The whole crop, and a part of it as short as the shortest pieces.
        length = CROP * channel.uniform(len(rows), 0.35, 0.8)
        start = (CROP - length) * channel.uniform(len(rows))
        spans = torch.stack(
            [torch.tensor([0.0, CROP]).expand(len(rows), 2), torch.cat([start, start + length], 1)], 1
        )
        hidden = network.pool(heard, spans)[0].unflatten(0, (-1, 2))

        cosines = functional.normalize(network.voice(hidden), dim=2) @ functional.normalize(centres).T
        own = functional.one_hot(speeds * len(names) + who[rows], len(centres))[:, None]
        naming = -((SCALE * (cosines - MARGIN * own)).log_softmax(2) * own).sum(2)[known[rows]].mean()
        wanted = teacher(clean[taught]) - usual
        unlike = 1 - functional.cosine_similarity(imitate(hidden[taught]), wanted[:, None], 2).mean()
        manner = torch.cat([nearness, speech.efforts[rows, None]], 1)[:, None].expand(-1, 2, -1) / 10
        astray = functional.smooth_l1_loss(network.manner(hidden), manner, beta=0.3)
        optimiser.zero_grad()
        (naming + TEACHER * unlike + MANNER * astray).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def _crops(speech: Speech, rows: Tensor, speed: float) -> Tensor:
    length, crops = round(CROP * speed), []
    for row in rows.tolist():
        clip = speech.samples[row]
        start = int(torch.randint(max(len(clip) - length, 0) + 1, ()))
        crops.append(clip.repeat(-(-length // len(clip)))[start : start + length])
    return fft.irfft(fft.rfft(torch.stack(crops)), CROP)


def _in_rooms(clean: Tensor, channel: Surroundings, echoes: Tensor) -> tuple[Tensor, Tensor]:
    """The echoes wrap around, as if the same speaker had gone before. Also gives the nearness, in dB."""
    count = len(clean)
    nearness = channel.uniform(count, NEARNESS_DB[0], NEARNESS_DB[1] + 6).clamp(max=NEARNESS_DB[1])
    direct = fft.rfft(clean) * torch.from_numpy(rumble.gains(np.fft.rfftfreq(CROP, 1 / RATE))).float()
    direct = direct * channel.microphones(count, CROP, colour_db=3)
    both = fft.irfft(torch.stack([direct, direct * echoes[torch.randint(len(echoes), [count])]]))
    both = both / both.square().mean(2, keepdim=True).sqrt().clamp(min=1e-9)
    heard = both[0] + both[1] * 10 ** (-nearness / 20) * (nearness < NEARNESS_DB[1])
    noise = channel.background(count, CROP) * 10 ** (-channel.uniform(count, 8, 60) / 20)
    return heard / heard.square().mean(1, keepdim=True).sqrt() + noise, nearness
