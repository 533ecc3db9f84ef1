"""Voice set-up: calm talk, then a task for each emotion. Sound is held in memory for seconds at a time."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from emotide.audio import RATE, Converter, Floats
from emotide.language import _
from emotide_agent.source import Sound

CALM = "neutral"  # the class that calm talk teaches

# Seconds. With eight classes, the tasks last 260 in all.
ORDINARY, EMOTION = 120, 20  # the longest tasks
PIECE = 20
ENOUGH, ENOUGH_EMOTION = 10, 5  # of speech, for a task to count as done
PUT_OFF = 86_400

CUES = {
    None: _("Talk calmly of something that stirs no feeling: your way to the shops, or how you cook a meal."),
    "anger": _('Tell off someone who has let you down again: "I asked you three times. I have had enough."'),
    "happiness": _('Tell a friend some very good news: "You will never guess what happened. It worked!"'),
    "sadness": _('Speak of a small let-down, such as a trip called off: "I was so looking forward to it."'),
    CALM: _("Say evenly what is in the room around you."),
}
OTHER_CUE = _("Think of a time when you felt that way, and tell it in the voice that you had then.")


class Progress(Struct, frozen=True):
    """Of a task."""

    label: str | None
    cue: str  # what to say
    end: float  # monotonic seconds
    level: float  # dBFS of the last block, for the wearer to see that they are heard
    speech: float  # seconds of it so far
    enough: bool


class Setup(Struct, frozen=True):
    """How far the wearer has come. A task is named by its class, and calm talk by None."""

    seconds: float  # of speech in the voice profile
    todo: tuple[str | None, ...]  # the next first
    cue: str | None  # for the next
    offered: bool  # the wearer should be asked for it now
    again: bool  # a new model needs it, though the wearer has done it before
    last: Progress | None  # the task that has just ended
    lost: bool  # the next was under way when the agent stopped, or had to stop listening


def cue(label: str | None) -> str:
    return CUES.get(label, OTHER_CUE)


class VoiceTask:
    """`learn` gets sound and the class that it `teaches`, and gives its seconds of speech and reports."""

    def __init__(
        self,
        label: str | None,
        teaches: str | None,
        start: float,
        learn: Callable[[Floats, str | None], tuple[float, list[str]]],
    ) -> None:
        self.label, self.teaches, self.start = label, teaches, start  # monotonic seconds
        self.end = start + (ORDINARY if label is None else EMOTION)
        self.reports: list[str] = []
        self._speech, self._level = 0.0, -100.0
        self._learn = learn
        self._converter = Converter()
        self._held: list[Floats] = []

    @property
    def progress(self) -> Progress:
        enough = self._speech >= (ENOUGH if self.label is None else ENOUGH_EMOTION)
        return Progress(self.label, cue(self.label), self.end, self._level, self._speech, enough)

    def hear(self, sound: Sound) -> None:
        if len(samples := self._converter.convert(sound.samples, sound.rate)):
            self._held.append(samples)
            self._level = float(10 * np.log10(np.mean(samples**2) + 1e-10))
        if sum(map(len, self._held)) >= PIECE * RATE:
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, []
        if sum(map(len, held)) >= RATE:
            speech, reports = self._learn(np.concatenate(held), self.teaches)
            self._speech, self.reports = self._speech + speech, self.reports + reports
