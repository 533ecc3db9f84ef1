"""Simulated conversations, as the prints that a device would take of them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from emotide.audio import RATE, Floats
from emotide.bundle.manifest import SpeakerCheck, Utterances
from emotide.listening import rumble, voice
from emotide.listening.speech import FRAME
from emotide_training import acoustics
from emotide_training.recipes.channel import Surroundings
from emotide_training.recipes.listening.voiceprint import VOICE, Voiceprint
from emotide_training.recipes.material import NEUTRAL, Speech

SPEEDS = 0.92, 1.0, 1.09  # each makes another speaker
TURNS, LONGEST_TURN = 10, 4 * RATE
SET_UPS = 2  # of each speaker, in different rooms
RULES, PIECE = Utterances(), SpeakerCheck(space="any", size=1, threshold=0).piece_seconds


@dataclass(frozen=True)
class Clip:
    samples: Floats
    emotion: int
    effort: float  # dB


@dataclass
class Speaker:
    name: str
    group: str  # those of one group were recorded alike, so only their voices set them apart
    clips: list[Clip]  # that set-up has not used
    set_ups: list[list[tuple[int, Tensor]]]  # in each room, the emotion and prints of each clip

    @property
    def voice(self) -> Tensor:
        return torch.nn.functional.normalize(
            torch.cat([p for _, p in self.set_ups[0]])[:, :VOICE].mean(0), dim=0
        )


@dataclass(frozen=True)
class Talk:
    wearer: int
    partner: int
    prints: Tensor
    times: Tensor
    own: Tensor  # the part of each piece's speech that is the wearer's
    near: bool  # the partner is about as near as the wearer


class Stage:
    def __init__(self, network: Voiceprint, channel: Surroundings, rng: np.random.Generator) -> None:
        self._network, self._channel, self._rng = network, channel, rng
        self._echoes = channel.echoes(400).numpy()
        self._noises = channel.background(200, 5 * RATE).numpy()

    def cast(self, speech: Speech) -> list[Speaker]:
        found = []
        for name in np.unique(speech.speakers):
            rows = np.flatnonzero(speech.speakers == name)
            for speed in SPEEDS if len(rows) > 40 else self._rng.choice(SPEEDS, 1):
                clips = [
                    Clip(
                        acoustics.spoken(acoustics.faster(speech.samples[i].numpy(), speed))[:LONGEST_TURN],
                        int(speech.emotions[i]),
                        float(speech.efforts[i]),
                    )
                    for i in self._rng.permutation(rows)
                ]
                emotions = np.array([clip.emotion for clip in clips])
                calm = NEUTRAL if NEUTRAL in emotions else emotions[0]
                counts = {
                    e: min(8, np.sum(emotions == e) // 2 + 1) if e == calm else 2 * (e < NEUTRAL)
                    for e in set(emotions)
                }
                used = [i for e, count in counts.items() for i in np.flatnonzero(emotions == e)[:count]]
                if len(clips) - len(used) >= 3:
                    set_ups = [self._set_up([clips[i] for i in used], calm) for _ in range(SET_UPS)]
                    found.append(
                        Speaker(
                            name,
                            name.rpartition("/")[0],
                            [c for i, c in enumerate(clips) if i not in used],
                            set_ups,
                        )
                    )
        return found

    def talks(self, cast: list[Speaker], count: int) -> list[Talk]:
        """Partners mostly sound alike, since others are easy."""
        partners = [[j for j, b in enumerate(cast) if b.group == a.group and b.name != a.name] for a in cast]
        weights = np.array(
            [len(one.clips) ** 0.7 * bool(others) for one, others in zip(cast, partners, strict=True)]
        )
        voices, found = torch.stack([one.voice for one in cast]), []
        for _ in trange(count, desc="conversations", disable=None):
            wearer = int(self._rng.choice(len(cast), p=weights / weights.sum()))
            offered = self._rng.choice(partners[wearer], self._rng.integers(2, 10))
            partner = int(offered[(voices[offered] @ voices[wearer]).argmax()])
            found.append(Talk(wearer, partner, *self._converse(cast[wearer], cast[partner])))
        return found

    def _set_up(self, clips: list[Clip], calm: int) -> list[tuple[int, Tensor]]:
        echo, nearness, noise = self._echo(), self._rng.uniform(0, 30), self._rng.uniform(25, 60)
        heard = (
            acoustics.at_distance(clip.samples * 10 ** (0.7 * clip.effort / 20), echo, 0, nearness)
            for clip in clips
        )
        prints = (self._prints(self._noisy(np.pad(samples, (2_048, 1_024)), noise))[1] for samples in heard)
        return [
            (NEUTRAL if clip.emotion == calm else clip.emotion, p)
            for clip, p in zip(clips, prints, strict=True)
        ]

    def _converse(self, wearer: Speaker, partner: Speaker) -> tuple[Tensor, Tensor, Tensor, bool]:
        rng, pools = self._rng, [self._mood(one) for one in (partner, wearer)]
        gaps = np.where(rng.random(TURNS) < 0.12, rng.uniform(-0.5, 0.1, TURNS), rng.uniform(0.1, 1.2, TURNS))
        owners = np.cumsum(rng.random(TURNS) < 0.6) % 2 ^ rng.integers(2)
        tracks, spans, at = np.zeros((2, TURNS * (LONGEST_TURN + 2 * RATE)), np.float32), [], RATE // 4
        zeal = rng.uniform(0.4, 1)
        for own, gap in zip(owners, gaps, strict=True):
            clip = pools[own][rng.integers(len(pools[own]))]
            said = clip.samples[: LONGEST_TURN if rng.random() < 0.85 else rng.integers(RATE // 2, RATE)]
            tracks[own, at : at + len(said)] += said * 10 ** ((zeal * clip.effort + rng.normal(0, 2)) / 20)
            spans.append((at, at + len(said)))
            at += max(len(said) + round(gap * RATE), RATE // 4)
        tracks = tracks[:, : max(end for _, end in spans) + RATE // 4]

        nearness = rng.uniform(8, 26) if rng.random() < 0.65 else rng.uniform(-4, 8)
        farther = rng.normal(0, 2) if rng.random() < 0.5 else rng.uniform(3, 20)
        if farther > 3 and rng.random() < 0.3:  # a television or a radio
            tracks[0] = acoustics.low_passed(tracks[0], rng.uniform(3_000, 7_000)) * 10 ** (
                rng.uniform(0, 10) / 20
            )
        echo = self._echo()
        sound = acoustics.at_distance(tracks[1], echo, 0, nearness)
        sound += acoustics.at_distance(
            tracks[0], echo if rng.random() < 0.5 else self._echo(), farther, nearness
        )
        sound = self._noisy(sound / (1 + 10 ** (-nearness / 10)) ** rng.uniform(0, 0.5), rng.uniform(12, 50))

        rows = []
        for start, end in _utterances(spans):
            cuts, prints, dips = self._prints(sound[start:end])
            said = np.add.reduceat(np.abs(tracks[:, start:end]) > 1e-4, cuts[:-1], 1, int)
            seconds = (start + cuts) / RATE
            rows.append(
                (
                    prints,
                    torch.tensor(np.column_stack([seconds[:-1], seconds[1:], dips])),
                    torch.tensor(said[1] / (said.sum(0) + 1)),
                )
            )
        prints, times, own = (torch.cat(part).float() for part in zip(*rows, strict=True))
        return prints, times, own, farther < 4

    def _mood(self, speaker: Speaker) -> list[Clip]:
        mood = speaker.clips[self._rng.integers(len(speaker.clips))].emotion
        calm = self._rng.random() < 0.7
        return [clip for clip in speaker.clips if clip.emotion == mood or (calm and clip.emotion == NEUTRAL)]

    def _echo(self) -> Floats:
        return self._echoes[self._rng.integers(len(self._echoes))]

    def _noisy(self, samples: Floats, below_db: float) -> Floats:
        noise = np.roll(self._noises[self._rng.integers(len(self._noises))], self._rng.integers(RATE))
        return (samples + np.resize(noise, len(samples)) * 10 ** (-below_db / 20)).astype(np.float32)

    @torch.no_grad()
    def _prints(self, samples: Floats) -> tuple[np.ndarray, Tensor, Floats]:
        clean = rumble.remove(samples)
        cuts, dips = voice.cut(clean, PIECE)
        spans = torch.tensor(np.column_stack([cuts[:-1], cuts[1:]]), dtype=torch.float32)
        return cuts, self._network(torch.from_numpy(clean), spans), dips


def _utterances(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """As the segmenter would join and cut the turns."""
    found = [spans[0]]
    for start, end in spans[1:]:
        first, last = found[-1]
        if start - last < RULES.pause * FRAME and end - first < RULES.longest * FRAME:
            found[-1] = first, max(end, last)
        elif end - last > RATE // 4:
            found.append((max(start, last + (RULES.lead + RULES.tail) * FRAME), max(end, last + RATE // 2)))
    return [(start - RULES.lead * FRAME, end + RULES.tail * FRAME) for start, end in found]
