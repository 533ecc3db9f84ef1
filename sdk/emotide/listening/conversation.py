"""Follows a conversation, and tells which of its turns are the wearer's.

Each utterance is cut into pieces, and the recent pieces are judged together, against each other and the
profile. No verdict feeds back into a later one, so a mistake cannot grow. All of this stays in memory.
"""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from emotide.audio import RATE, Floats
from emotide.bundle.manifest import SpeakerCheck
from emotide.listening import voice
from emotide.listening.segmenter import Utterance
from emotide.model import Model
from emotide.state import Voice

MOST_DISOWNED = 20  # turns
ANCHORED = 0.97  # the chance, by the set-up alone, at which an answered turn may join the profile


class Tally(NamedTuple):
    """Seconds of speech."""

    wearer: float = 0.0
    others: float = 0.0
    set_aside: float = 0.0  # that could not be attributed


class Talk(NamedTuple):
    """Recent pieces, a row each, oldest first."""

    prints: Floats
    times: NDArray[np.float64]  # start and end in seconds, and the dip at the start

    def within(self, start: int, end: int) -> NDArray[np.bool_]:
        middles = self.times[:, :2].mean(1) * RATE
        return (middles > start) & (middles < end)


class Turn(NamedTuple):
    """One speaker's, and the talk that it was judged in."""

    utterance: Utterance
    talk: Talk | None
    whose: int = 0  # its place in a Tally
    pause: float = 0.0  # see Estimate.pause


@dataclass
class _Waiting:
    utterance: Utterance
    cuts: NDArray[np.intp]
    chances: Floats  # that each piece is the wearer's
    check: SpeakerCheck
    talk: Talk | None = None

    @property
    def clear(self) -> bool:
        doubts = np.minimum(self.chances, 1 - self.chances)
        return bool(doubts.mean() <= 1 - self.check.clear and doubts.max() <= self.check.other)


class Conversation:
    def __init__(self, *, everyone: bool = False) -> None:
        """It gives only the wearer's turns, unless asked for those of `everyone`."""
        self.tally, self._everyone = Tally(), everyone
        self._last = -1, 0  # whose the latest turn was, and its end
        self._waiting: deque[_Waiting] = deque()
        self._talk: Talk | None = None
        self._disowned: deque[Floats] = deque(maxlen=MOST_DISOWNED)

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    def hear(self, model: Model, profile: Voice, utterance: Utterance) -> Iterator[Turn]:
        check, known = voice.check_of(model), voice.profile(model, profile)
        if model.manifest.format == 1:  # its check has one score for an utterance, and no doubt
            score = model.finite(model.graph("speaker")(utterance.clean, known)[1], "speaker scores")
            whole, verdict = np.array([0, len(utterance.samples)]), np.float32(1) * (score >= check.threshold)
            self._waiting.append(
                _Waiting(utterance, whole, verdict, msgspec.structs.replace(check, threshold=1))
            )
        else:
            pieces = voice.pieces(model, utterance)
            self._waiting.append(
                _Waiting(utterance, pieces.cuts, np.zeros(len(pieces.dips), np.float32), check)
            )
            self._talk = talk = self._with(utterance, pieces, check)
            chances = self._chances(model, talk, known)
            for one in self._waiting:
                if (own := talk.within(one.utterance.start, one.utterance.end)).sum() == len(one.chances):
                    one.chances, one.talk = chances[own], talk
        # Estimates keep their order, and a clear one is not held up. It is the best contrast there will be.
        latest = self._waiting[-1]
        yield from self.settle(np.inf if latest.clear and latest.chances.max() > 0.5 else utterance.end)

    def settle(self, position: float) -> Iterator[Turn]:
        """The turns that are clear, or have waited long enough by that sample of the stream."""
        while self._waiting:
            one = self._waiting[0]
            if not one.clear and position < one.utterance.end + one.check.wait_seconds * RATE:
                return
            self._waiting.popleft()
            kinds = np.where(
                one.chances >= one.check.threshold, 0, np.where(one.chances <= one.check.other, 1, 2)
            )
            for kind, run in itertools.groupby(range(len(kinds)), kinds.tolist().__getitem__):
                places = list(run)
                part = one.utterance.part(int(one.cuts[places[0]]), int(one.cuts[places[-1] + 1]))
                self.tally = Tally(*(held + part.speech * (kind == i) for i, held in enumerate(self.tally)))
                (whose, end), self._last = self._last, (kind, part.end)
                if kind == 0 or self._everyone:
                    yield Turn(part, one.talk, kind, (part.start - end) / RATE if whose == kind else 0.0)

    def vouch(self, model: Model, profile: Voice, talk: Talk, own: NDArray[np.bool_]) -> Floats | None:
        """The prints of an answered turn, if they may join the profile.

        A wearer also answers a prompt that their partner's speech set off. Only the set-up has a say here,
        so the profile cannot walk away from it step by step.
        """
        anchor = voice.profile(model, Voice(packed=profile.packed))
        return talk.prints[own] if self._chances(model, talk, anchor)[own].mean() >= ANCHORED else None

    def disown(self, prints: Floats) -> None:
        self._disowned.append(prints)

    def forget_voices(self) -> None:
        """Their prints mean nothing in another voice space. What waits is settled as it was last judged."""
        self._talk = None
        self._disowned.clear()
        for one in self._waiting:
            one.talk = None

    def _with(self, utterance: Utterance, pieces: voice.Pieces, check: SpeakerCheck) -> Talk:
        seconds = (utterance.start + pieces.cuts) / RATE
        talk = Talk(pieces.prints, np.column_stack([seconds[:-1], seconds[1:], pieces.dips]))
        if self._talk is None:
            return talk
        recent = np.flatnonzero(self._talk.times[:, 1] > seconds[0] - check.context_seconds)
        recent = recent[max(len(recent) + len(pieces.dips) - check.context_pieces, 0) :]
        prints, times = self._talk.prints[recent], self._talk.times[recent]
        return Talk(np.concatenate([prints, talk.prints]), np.concatenate([times, talk.times]))

    def _chances(self, model: Model, talk: Talk, known: Floats) -> Floats:
        times = (talk.times - talk.times[0, 0] * np.array([1, 1, 0])).astype(np.float32)
        others = np.concatenate(self._disowned or [np.zeros_like(known[:1])])
        return model.finite(model.graph("attribution")(talk.prints, times, known, others)[0], "chances")
