"""What the tab heard and what it missed: every moment becomes sound, or a gap with its reason."""

from typing import Literal

import msgspec

from emotide.audio import RATE, Floats
from emotide.protocol import wire
from emotide_agent.core.core import Core
from emotide_agent.core.permission import FINAL
from emotide_agent.source import Gap, Sound

# Seconds.
LATE = 3.0  # without a block, after which it is taken for lost
SLACK = 0.5  # between two blocks that still follow one another
MUTED = 3.0  # of exact zeros, which is what a locked phone may give in place of an error
CHECK = 20.0  # out of sight, in the background check
PASS = 0.9  # of that time, which must be heard
LONGEST = 400 * 86_400  # of one record of coverage

BACKGROUND = "stopped in the background"


class Notes(msgspec.Struct):
    """What a tab knows of itself, from one load to the next."""

    format: Literal[1] = 1
    background: bool | None = None  # it listens while out of sight; None until checked
    evicted: bool = False  # the browser had deleted an earlier enrolment
    covered: float | None = None  # by the phone's wall clock, the end of the coverage
    open: wire.Coverage | None = None  # the span that ends there, and is not in the outbox yet


class Hearing:
    """Every method is called within an event of the core."""

    def __init__(self, core: Core, notes: Notes) -> None:
        self.fault: str | None = "starting"  # as the browser names it
        self.check: Literal["waiting", "short"] | None = None  # of the background check
        self._core, self._notes = core, notes
        self._until, self._zeros = core.time.monotonic, 0.0
        self._hidden: tuple[float, float | None] | None = None  # when the tab last left sight, and came back
        self._heard_hidden = 0.0
        self._trial: tuple[float, float] | None = None  # of the check: the time out of sight, to be judged
        self._cover_absence()

    def sound(self, samples: Floats, end: float) -> None:
        sound = Sound(samples, RATE, end)
        if self._core.view.hold or end <= self._until:
            return self.wait()
        if sound.start - self._until > SLACK:
            self._miss(sound.start)
        self._zeros = 0.0 if samples.any() else self._zeros + end - sound.start
        self.fault, self._until = None, end
        if self._zeros > MUTED:
            return self._core.hear(
                Gap(sound.start, end, BACKGROUND if self._unseen(sound.start) else "muted")
            )
        if not self._zeros and self._unseen(sound.start):
            self._heard_hidden += end - sound.start
        self._core.hear(sound)

    def wait(self) -> None:
        """Time has passed, perhaps with no sound."""
        core, now = self._core, self._core.time.monotonic
        if core.view.hold:
            core.rest(Gap(self._until, now, None))
            self.fault, self._until = "starting", now
        elif now - self._until > LATE:
            self._miss(now - (0 if self.fault else 1))  # a block may be on its way

    def name(self, fault: str) -> None:
        if not self._core.view.hold:
            if self.fault not in (None, "starting"):
                self._miss(self._core.time.monotonic)
            self.fault = fault

    def see(self, hidden: bool, at: float) -> None:
        """The tab has left the wearer's sight, or has come back."""
        if hidden:
            self._hidden, self._heard_hidden, self._trial = (at, None), 0.0, None
        elif self._hidden and self._hidden[1] is None:
            self._hidden, away = (self._hidden[0], at), at - self._hidden[0]
            if self.check and (away < CHECK or self._core.view.hold):
                self.check = "short"
            elif self.check:
                self._trial = self._hidden[0], at

    def judge(self) -> None:
        """Ends the background check, once the sound of its time is in: on a slow phone, that queues up."""
        if self._trial and self._until >= self._trial[1]:
            (left, back), self._trial = self._trial, None
            # The first block began in sight, and the last may be missing.
            self.check, self._notes.background = None, self._heard_hidden >= PASS * (back - left - 2)
            self._core.sync.hurry()

    def note(self) -> None:
        """Before the state is stored, so that a kill loses no coverage."""
        core = self._core
        covering = core.view.consented and core.view.hold not in FINAL
        self._notes.open = core.coverage.open
        self._notes.covered = (
            core.time.reading.wall - (core.time.monotonic - self._until) if covering else None
        )

    def _unseen(self, at: float) -> bool:
        return self._hidden is not None and (self._hidden[1] is None or at < self._hidden[1])

    def _miss(self, end: float) -> None:
        reason = self.fault or (BACKGROUND if self._unseen(self._until) else "stalled")
        self._core.hear(Gap(self._until, end, reason))
        self._until = end

    def _cover_absence(self) -> None:
        core, notes = self._core, self._notes
        if notes.covered is None or not 0 < (away := core.time.reading.wall - notes.covered) < LONGEST:
            return
        left = core.time.monotonic - away
        if notes.open:
            core.outbox.add(notes.open, left - notes.open.duration_ms / 1000)
        core.outbox.add(wire.Coverage("off", round(away * 1000), "the tab was closed"), left)
