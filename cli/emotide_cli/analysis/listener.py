"""Hears a recording as a device would, but gives every speaker's turns. Voice prints stay in memory."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from emotide import decode
from emotide.adaptation import check_label
from emotide.audio import RATE, Floats
from emotide.errors import InputError
from emotide.estimate import Estimate
from emotide.listening import voice
from emotide.listening.conversation import Conversation, Turn
from emotide.listening.segmenter import Segmenter, Utterance, utterances
from emotide.model import Model, load_model
from emotide.state import Voice
from emotide.tracker import Tracker

SPEAKERS = "wearer", "other", "unclear"  # in the order of a Tally
ANYONE = "all"  # the speaker, where no voice was given
LEAST_VOICE = 10  # seconds of speech, as in a device's voice set-up

model_for = functools.cache(load_model)


class ListeningPlan(NamedTuple):
    """All that a worker process needs."""

    model: str | None = None
    channel: int | None = None
    measures: bool = False
    prints: bytes = b""  # of the wearer's voice
    taught: bytes | None = None  # a tracker that has learned the wearer's clips

    @property
    def speakers(self) -> Sequence[str]:
        return SPEAKERS if self.prints else (ANYONE,)


class FileEstimate(NamedTuple):
    file: str
    speaker: str
    estimate: Estimate  # without its features


def taught(plan: ListeningPlan, samples: Sequence[str], clips: Sequence[tuple[str, str]]) -> ListeningPlan:
    """From recordings of the wearer alone: `samples` of their voice, and `clips` as labels and files."""
    model = model_for(plan.model)
    for name, _ in clips:
        check_label(name, model.classes)
    tracker, profile = Tracker(model), Voice()
    for label, file in [*((None, file) for file in samples), *clips]:
        utterance = None
        for utterance in utterances(model, decode.blocks(file)):
            if samples:
                profile = voice.set_up(model, profile, utterance)
            if label is not None:
                tracker.report(tracker.estimate(utterance), label)
        if utterance is None:
            raise InputError(f"no speech found in {file}, so it cannot teach anything")
    if samples and profile.seconds < LEAST_VOICE:
        raise InputError(
            f"the wearer's recordings hold {math.floor(profile.seconds)} s of speech, and telling "
            f"speakers apart needs {LEAST_VOICE} s: give a longer --voice, or several"
        )
    tracker.adapt()
    return plan._replace(prints=profile.packed, taught=tracker.save() if clips else None)


class Listener:
    def __init__(self, plan: ListeningPlan) -> None:
        self._plan, self._model = plan, model_for(plan.model)
        # What the wearer's clips taught says nothing of anybody else's emotions.
        self._others = Tracker(self._model)
        self._wearer = Tracker.restore(self._model, plan.taught) if plan.taught else self._others
        self._others.measuring = self._wearer.measuring = plan.measures

    def turns(self, blocks: Iterable[Floats]) -> Iterator[Turn | float]:
        """In order and, between them, the seconds that have been heard."""
        conversation, profile = Conversation(everyone=True), Voice(packed=self._plan.prints)
        end = math.inf
        try:
            for found in _utterances(self._model, blocks):
                if not isinstance(found, Utterance):
                    yield found
                elif profile.packed:
                    yield from conversation.hear(self._model, profile, found)
                else:
                    yield Turn(found, None, pause=max(found.start - end, 0) / RATE)
                    end = found.end
        except InputError:
            yield from conversation.settle(math.inf)  # what came before the damage
            raise
        yield from conversation.settle(math.inf)

    def judge(self, file: str, turn: Turn) -> FileEstimate:
        """Threads may call it together."""
        estimate = (self._others if turn.whose else self._wearer).estimate(turn.utterance, pause=turn.pause)
        bare = dataclasses.replace(estimate, features=np.empty(0, np.float32))
        return FileEstimate(file, self._plan.speakers[turn.whose], bare)


listener_for = functools.lru_cache(1)(Listener)


def _utterances(model: Model, blocks: Iterable[Floats]) -> Iterator[Utterance | float]:
    segmenter = Segmenter(model)
    for block in blocks:
        yield from segmenter.feed(block)
        yield segmenter.position / RATE
    yield from segmenter.finish()
