"""The time by which the agent judges night and the end date, on a device that may have no clock."""

from emotide_agent.link import Link
from emotide_agent.outbox import Outbox
from emotide_agent.wearer import Wearer

# Seconds.
MARK = 600  # between notes of the time on the disk
JUST_BOOTED = 600


class Timekeeper:
    def __init__(self, wearer: Wearer, outbox: Outbox, link: Link) -> None:
        self._wearer, self._outbox, self._link = wearer, outbox, link
        choices = wearer.choices
        self._origin = choices.latest - wearer.monotonic()
        if choices.boot != wearer.boot:
            # A Pi starts from the time at which it stopped, however long it was off.
            suspect = choices.latest and wearer.monotonic() < JUST_BOOTED
            choices.boot, choices.stale_until = wearer.boot, choices.latest + 2 * MARK if suspect else None

    def now(self) -> float:
        """Unix seconds. Never going back until the hub is heard, so a stale clock cannot undo an end date."""
        origin = self._outbox.now() - self._wearer.monotonic()
        self._origin = origin if self._link.last_contact else max(origin, self._origin)
        return self._origin + self._wearer.monotonic()

    @property
    def sure(self) -> bool:
        """False while the clock may still be where the last boot left it."""
        choices, booted = self._wearer.choices, self._wearer.wall() - self._wearer.monotonic()
        if choices.stale_until is not None and (self._link.last_contact or booted > choices.stale_until):
            choices.stale_until = None
            self._wearer.save()
        return choices.stale_until is None

    def mark(self) -> None:
        self._outbox.note_time()
        if abs((now := self.now()) - self._wearer.choices.latest) > MARK:
            self._wearer.choices.latest = now
            self._wearer.save()
