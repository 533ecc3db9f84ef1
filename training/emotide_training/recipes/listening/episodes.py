"""Teaching attribution on simulated conversations, each with a set-up drawn afresh."""

from collections import defaultdict
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from emotide_training.recipes.descent import minimise
from emotide_training.recipes.listening.attribution import Attribution, Evidence
from emotide_training.recipes.listening.conversations import Speaker, Talk
from emotide_training.recipes.listening.voiceprint import SIZE, VOICE
from emotide_training.recipes.material import NEUTRAL

T = TypeVar("T")

STEPS, BATCH = 5_000, 20
# Shares of episodes. A pair is for a far and a near partner: few come near a device while its wearer is away.
ALONE, ABSENT, STRANGERS = 0.3, (0.25, 0.12), (0.025, 0.015)  # only the wearer, only the partner, two others
ROOM = 1.1  # how far a large change in nearness moves a voice on average, against its length
ALIKE = 0.35  # the most that a partner's voice is moved toward the wearer's
LIVELY = 1.4  # the most that single pieces stray
GROUPING = 0.3  # weight of the loss on which pieces share a speaker


def fit(cast: list[Speaker], talks: list[Talk], rng: np.random.Generator, steps: int = STEPS) -> Attribution:
    network, episodes = Attribution(), Episodes(cast, talks, rng)

    def loss() -> Tensor:
        progress = rng.uniform(0.05, 1.6)  # one for all, which saves most of the padding
        drawn = zip(*(episodes.draw(progress) for _ in range(BATCH)), strict=True)
        prints, times, profile, others, own = (pad_sequence(list(part), batch_first=True) for part in drawn)
        logits, groupings = network.judge(Evidence(prints, times, profile, others))
        seconds = times[..., 1] - times[..., 0]
        value = (
            functional.binary_cross_entropy_with_logits(logits, own, seconds, reduction="sum") / seconds.sum()
        )
        pairs, agree = seconds[:, None] * seconds[..., None], 1 - (own[:, None] - own[..., None]).abs()
        for same in groupings:
            value = (
                value
                + GROUPING
                * functional.binary_cross_entropy(same, agree, pairs, reduction="sum")
                / pairs.sum()
            )
        return value

    minimise(loss, network.parameters(), steps, rate=6e-3, decay=0.03)
    return network.eval()


class Episodes:
    def __init__(self, cast: list[Speaker], talks: list[Talk], rng: np.random.Generator) -> None:
        self._cast, self._talks, self._rng = cast, talks, rng
        self._of: dict[int, list[Talk]] = defaultdict(list)
        self._against: dict[int, list[Talk]] = defaultdict(list)
        # Moves follow the axes along which voices vary, and have a length of about 1.
        _, strengths, axes = torch.linalg.svd(torch.cat([talk.prints for talk in talks])[:, :VOICE], False)
        self._axes = (strengths / strengths.norm())[:, None] * axes
        for talk in talks:
            self._of[talk.wearer].append(talk)
            self._against[talk.partner].append(talk)

    def draw(self, progress: float) -> tuple[Tensor, ...]:
        """The talk up to that part of its length, the profile, the disowned prints, and the truth."""
        rng, talk = self._rng, self._any(self._talks)
        kind, rows, own = rng.random(), torch.arange(len(talk.own)), talk.own
        absent = ALONE + ABSENT[talk.near]
        if kind < absent and (chosen := own > 0.8 if kind < ALONE else own < 0.2).any():
            rows = rows[chosen]
        rows = rows[: max(1, round(progress * len(talk.own)))]

        wearer, full = talk.wearer, rng.random() < 0.5
        if kind > 1 - STRANGERS[talk.near] and (third := self._any(self._talks).wearer) not in (
            wearer,
            talk.partner,
        ):
            names = self._cast[third].name, self._cast[wearer].name, self._cast[talk.partner].name
            wearer, own = (third, 0 * own) if len(set(names)) == 3 else (wearer, own)
        profile = [p for emotion, p in self._any(self._cast[wearer].set_ups) if emotion == NEUTRAL or full]
        # A set-up may be far longer than these, and free talk varies far more than read or acted speech.
        lively = rng.uniform(0, LIVELY) * (rng.random() < 0.4)
        profile = [
            p for number, p in enumerate(profile * rng.integers(1, 5)) if rng.random() < 0.85 or not number
        ]
        if rng.random() < 0.3:  # answered prompts, a few of them set off by someone else
            for _ in range(rng.integers(1, 16)):
                profile.append(self._turn(self._of[wearer], talk, own=rng.random() > 0.12))
        others = [torch.zeros(1, SIZE)]
        if rng.random() < 0.25:
            theirs = self._against[talk.partner] if rng.random() < 0.7 else self._of[wearer]
            others += [self._turn(theirs, talk, own=False) for _ in range(rng.integers(1, 6))]

        disowned = torch.cat(others)
        # Unknown languages and microphones move all voices alike.
        known, shared = torch.cat(profile), self._shift(0.7)
        prints = self._on_the_day(talk.prints[rows], talk.own[rows, None], known, full)
        prints, known = (_unit(part + shared + self._wander(len(part), lively)) for part in (prints, known))
        return prints, talk.times[rows], known, _unit(disowned + shared) * disowned.any(1, True), own[rows]

    def _wander(self, count: int, size: float) -> Tensor:
        """A move for each of so many pieces, much of which it shares with its neighbours."""
        moves = torch.randn(count + 2, VOICE) @ self._axes * (size / 3**0.5)
        return functional.pad(moves[:-2] + moves[1:-1] + moves[2:], (0, SIZE - VOICE))

    def _on_the_day(self, prints: Tensor, own: Tensor, profile: Tensor, full: bool) -> Tensor:
        """Real rooms, and feelings that set-up has not heard, move a voice farther than these do."""
        rng, today = self._rng, self._shift(0.25)
        put_down, other_gain = (rng.random(2) < (0.08, 0.04)).tolist()
        today[-1] = rng.normal(0, 0.25) - put_down * rng.uniform(0.4, 1.5) + other_gain * rng.uniform(-4, 3)
        # Among many people, some partner is far more alike than any of these.
        theirs = ((1 - own) * prints).sum(0) / ((1 - own).sum() + 0.1)
        alike = rng.uniform(0, ALIKE) * (rng.random() < 0.6) * (torch.arange(SIZE) < VOICE)
        prints = prints + (1 - own) * alike * (profile.mean(0) - theirs)
        for share in own, 1 - own:
            mean = (share * prints).sum(0) / (share.sum() + 0.1)
            room, effort, _ = (mean - profile.mean(0))[VOICE:].abs().tolist()
            felt = 0.15 * effort if full else 0.1 + effort
            prints = prints + share * self._shift(
                2 * float(mean[:VOICE].norm()) * (ROOM * min(max(room - 0.5, 0), 0.7) + felt)
            )
        return prints + today

    def _turn(self, talks: list[Talk], heard: Talk, *, own: bool) -> Tensor:
        other = self._any(talks)
        prints = other.prints[(other.own > 0.5) == own] if other is not heard else other.prints[:0]
        return prints[self._rng.integers(max(len(prints) - 2, 1)) :][:3]

    def _shift(self, most: float) -> Tensor:
        shift = torch.randn(SIZE)
        shift[:VOICE] = self._rng.uniform(0, most) * shift[:VOICE] @ self._axes
        shift[VOICE:] *= 0.1
        return shift

    def _any(self, choices: list[T]) -> T:
        return choices[self._rng.integers(len(choices))]


def _unit(prints: Tensor) -> Tensor:
    return torch.cat([functional.normalize(prints[:, :VOICE]), prints[:, VOICE:]], 1)
