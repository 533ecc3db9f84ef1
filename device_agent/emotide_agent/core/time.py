"""The one owner of time: it is told what the clocks read, and says when and where the wearer is."""

from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from emotide.protocol.zones import by_name, offset_at
from emotide_agent.core import stretches
from emotide_agent.core.dating import Look
from emotide_agent.core.storage import Database
from emotide_agent.core.wearer import Wearer, known_zone

# Seconds.
MARK = 600  # between notes of the time on the disk
JUST_BOOTED = 600


class Reading(NamedTuple):
    """Of a host's clocks, which may be wrong."""

    boot: str  # names the span within which `monotonic` can be compared
    monotonic: float  # seconds that never step, and that go on counting in suspend
    wall: float  # Unix seconds
    utc_offset: int  # minutes
    zone: str | None = None  # its IANA name
    kept: bool | None = None  # a battery or the network keeps the wall clock; None where unknown


class Time:
    def __init__(self, wearer: Wearer, database: Database, reading: Reading) -> None:
        self.contact: float | None = None  # Unix seconds, by the hub's clock at its last reply in this run
        self._wearer, self._database = wearer, database
        self.set(reading)
        choices = wearer.choices
        self._floor = choices.latest - reading.monotonic
        if choices.boot != reading.boot:
            # A Pi starts from the time at which it stopped, however long it was off.
            suspect = choices.latest and reading.monotonic < JUST_BOOTED and not reading.kept
            choices.boot, choices.stale_until = reading.boot, choices.latest + 2 * MARK if suspect else None

    def set(self, reading: Reading) -> None:
        self.reading, self.monotonic = reading, reading.monotonic
        wall = min(max(round((reading.wall - reading.monotonic) * 1000), -stretches.LATEST), stretches.LATEST)
        self.look = Look(reading.boot, round(reading.monotonic * 1000), wall, reading.kept)
        self._origin: float | None = None

    def date(self, at: float | None = None) -> float:
        """The Unix time that a record of this monotonic time, or of now, is given."""
        if self._origin is None:
            self._origin = self._database.run(lambda database: stretches.origin(database, self.look)) / 1000
        return self._origin + (self.monotonic if at is None else at)

    def now(self) -> float:
        """Unix seconds. Never going back until the hub is heard, so a stale clock cannot undo an end date."""
        self._floor = self.date(0) if self.contact else max(self.date(0), self._floor)
        return self._floor + self.monotonic

    @property
    def sure(self) -> bool:
        """False while the clock may still be where the last boot left it."""
        choices = self._wearer.choices
        if choices.stale_until is not None and (self.contact or self.look.wall / 1000 > choices.stale_until):
            choices.stale_until = None
            self._wearer.save()
        return choices.stale_until is None

    def heard(self, hub_ms: int) -> None:
        """A reply has been stored, with what it says of the time."""
        self.contact, self._origin = hub_ms / 1000, None

    def note(self) -> None:
        """That the device is still on, and what its wall clock reads."""
        self._database.run(lambda database: stretches.note(database, self.look))

    def mark(self) -> None:
        """That the present has come, whatever a clock says later."""
        self.note()
        if abs((now := self.now()) - self._wearer.choices.latest) > MARK:
            self._wearer.choices.latest = now
            self._wearer.save()

    @property
    def zone(self) -> str | None:
        return self._wearer.choices.zone or self.reading.zone

    def utc_offset(self, at: float) -> int:
        """Minutes, for the wearer at a Unix time."""
        zone = by_name(self.zone)
        return offset_at(zone, at) if zone else self.reading.utc_offset

    def local(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, timezone(timedelta(minutes=self.utc_offset(at))))

    def move(self, zone: str) -> None:
        # Where the two agree all year, the device's own zone is followed, in case it travels by itself.
        phone, own = known_zone(zone), by_name(self.reading.zone)
        year = [self.reading.wall + day * 86_400 for day in range(366)]
        same = own is not None and all(offset_at(phone, at) == offset_at(own, at) for at in year)
        self._wearer.choices.zone = None if same else zone
        self._wearer.save()
