"""What the agent was doing, for every moment that it ran. Time with no span is time that it was off."""

from typing import Literal, NamedTuple

from emotide.protocol import wire
from emotide.tracker import Tracker
from emotide_agent.core.outbox import Outbox

HOLE = 5.0  # seconds unaccounted for, which mean that the agent was suspended


class Activity(NamedTuple):
    state: Literal["listening", "paused", "microphone", "waiting"]
    reason: str | None = None


LISTENING = Activity("listening")


class CoverageLog:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._activity: Activity | None = None
        self._start = self._end = 0.0
        self._tracker: Tracker | None = None
        self._sent = [0, 0, 0]  # milliseconds of its tally

    def follow(self, tracker: Tracker) -> None:
        """Spans carry the rise in its tally of speech, and what an earlier tracker has left unsent."""
        self._sent = [-left for left in self._unsent]
        self._tracker = tracker

    def add(self, activity: Activity, start: float, end: float, *, longest: float) -> None:
        """Times are monotonic seconds. A span is stored once it is `longest`, so a crash loses little."""
        if self._activity is None or start - self._end > HOLE:
            self.close()
            self._start = self._end = start
        elif activity != self._activity:
            self._store()
        self._activity, self._end = activity, max(self._end, end)
        if self._end - self._start >= longest:
            self._store()

    def close(self) -> None:
        self._store()
        self._activity = None

    @property
    def open(self) -> wire.Coverage | None:
        """The span that is not stored yet."""
        milliseconds = round(self._end * 1000) - round(self._start * 1000)
        if self._activity is None or milliseconds <= 0:
            return None
        return wire.Coverage(self._activity.state, milliseconds, self._activity.reason, *self._unsent)

    @property
    def _unsent(self) -> list[int]:
        tally = self._tracker.tally if self._tracker else (0, 0, 0)
        return [round(1000 * seconds) - sent for seconds, sent in zip(tally, self._sent, strict=True)]

    def _store(self) -> None:
        if (span := self.open) is not None:
            self._outbox.add(span, self._start)
            self._sent = [sent + more for sent, more in zip(self._sent, self._unsent, strict=True)]
        self._start = self._end
