"""Voice set-up: one task of the wearer's speech, held in memory for a few seconds at a time."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from emotide.audio import RATE, Converter, Floats
from emotide_agent.source import Sound

# Seconds.
ORDINARY, EMOTION = 120, 20  # the longest tasks
PIECE = 20
ENOUGH = 10  # of speech, for the set-up to count as done


class Progress(Struct, frozen=True):
    label: str | None
    end: float  # monotonic seconds
    level: float  # dBFS of the last block, for the wearer to see that they are heard


class VoiceTask:
    """`label` names the emotion that the wearer is acting, or is None for ordinary speech."""

    def __init__(
        self, label: str | None, start: float, learn: Callable[[Floats, str | None], list[str]]
    ) -> None:
        self.label = label
        self.start = start  # monotonic seconds
        self.end = start + (ORDINARY if label is None else EMOTION)
        self._level = -100.0
        self.reports: list[str] = []  # the ids that `learn` has given
        self._learn = learn
        self._converter = Converter()
        self._held: list[Floats] = []

    @property
    def progress(self) -> Progress:
        return Progress(self.label, self.end, self._level)

    def hear(self, sound: Sound) -> None:
        if len(samples := self._converter.convert(sound.samples, sound.rate)):
            self._held.append(samples)
            self._level = float(10 * np.log10(np.mean(samples**2) + 1e-10))
        if sum(map(len, self._held)) >= PIECE * RATE:
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, []
        if sum(map(len, held)) >= RATE:
            self.reports += self._learn(np.concatenate(held), self.label)
