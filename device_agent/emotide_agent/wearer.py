"""The wearer's choices, which hold across restarts and without the hub."""

from datetime import datetime, timedelta, timezone
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from emotide.errors import InputError
from emotide.protocol import wire
from emotide.protocol.zones import by_name, offset_at
from emotide_agent.clock import Clock, utc_offset, zone_of
from emotide_agent.folder import WEARER, Folder
from emotide_agent.outbox import Outbox

LONGEST_PAUSE = 7 * 86_400  # seconds; a longer one is "until resumed"


class Pause(msgspec.Struct, frozen=True):
    seconds: float | None  # None: until resumed
    since: float  # Unix time
    boot: str
    monotonic: float


class Answer(msgspec.Struct, frozen=True):
    """A self-report that can still be undone."""

    record: str
    label: str
    time: float  # Unix time
    estimate: str | None = None  # the record of the utterance that it is about
    report: str | None = None  # the tracker's id for it


class Choices(msgspec.Struct):
    version: Literal[1]
    consent: str | None = None  # the version of the text that was accepted
    consented_at: float | None = None  # Unix time; None where that was earlier, and elsewhere
    pause: Pause | None = None
    paused: list[tuple[float, float]] = []  # the Unix times of past pauses, which no recording may overlap
    withdrawn: bool = False
    zone: str | None = None  # from the wearer's phone, where it differs from the device's
    latest: float = 0  # Unix time that has certainly come, whatever the clock says later
    boot: str = ""  # the last one seen
    stale_until: float | None = None  # a clock that dates that boot before this Unix time is not believed
    prompts: list[datetime] = []
    answers: list[Answer] = []
    acted: dict[str, list[str]] = {}  # for the record of each emotion in voice set-up, the tracker's reports

    def __post_init__(self) -> None:
        if self.zone is not None:
            _zone(self.zone)


def _zone(name: str) -> ZoneInfo:
    if (zone := by_name(name)) is None:
        raise InputError(f"unknown time zone {name[:64]!r}")
    return zone


class Wearer:
    """Also the agent's clock: the given one, in the wearer's time zone."""

    def __init__(self, folder: Folder, clock: Clock) -> None:
        self._folder, self._clock = folder, clock
        self.choices = folder.load(WEARER, msgspec.json.Decoder(Choices).decode) or Choices(1)

    @property
    def boot(self) -> str:
        return self._clock.boot

    def monotonic(self) -> float:
        return self._clock.monotonic()

    def wall(self) -> float:
        return self._clock.wall()

    @property
    def kept(self) -> bool | None:
        return getattr(self._clock, "kept", None)

    @property
    def zone(self) -> str | None:
        return self.choices.zone or zone_of(self._clock)

    def utc_offset(self) -> int:
        zone = by_name(self.choices.zone)
        return offset_at(zone, self.wall()) if zone else self._clock.utc_offset()

    def local(self, stamp: float) -> datetime:
        return datetime.fromtimestamp(stamp, timezone(timedelta(minutes=utc_offset(self, stamp))))

    def move(self, zone: str) -> None:
        # Where the two agree all year, the device's own zone is followed, in case it travels by itself.
        phone, year = _zone(zone), [self.wall() + day * 86_400 for day in range(366)]
        own = by_name(zone_of(self._clock))
        same = own is not None and all(offset_at(phone, at) == offset_at(own, at) for at in year)
        self.choices.zone = None if same else zone
        self.save()

    def consent(self, version: str, outbox: Outbox, *, elsewhere: bool = False) -> None:
        if self.choices.consent != version:
            outbox.add(wire.Consent(version))
            self.choices.consent, self.choices.consented_at = version, outbox.now()
        if elsewhere:
            self.choices.consented_at = None
        self.save()

    def pause(self, seconds: float | None, now: float) -> None:
        if seconds is not None and not 0 < seconds <= LONGEST_PAUSE:
            raise InputError(f"a pause lasts up to 7 days, or until resumed; not {seconds} s")
        self._end_pause(now)
        self.choices.pause = Pause(seconds, now, self.boot, self.monotonic())
        self.save()

    def resume(self, now: float) -> None:
        self._end_pause(now)
        self.save()

    def pause_left(self, now: float) -> float:
        """Seconds: 0 when not paused, infinite until resumed."""
        pause = self.choices.pause
        if pause is None:
            return 0
        if pause.seconds is None:
            return float("inf")
        if pause.boot != self.boot:
            # The wall clock is consulted this once, so that no later step of it cuts the pause short.
            left = pause.seconds - max(0, now - pause.since)
            self._end_pause(now)
            pause = self.choices.pause = Pause(left, now, self.boot, self.monotonic())
        assert pause.seconds is not None
        if (left := pause.seconds - (self.monotonic() - pause.monotonic)) <= 0:
            self.resume(now)
        return max(left, 0)

    def forget(self) -> None:
        self.choices = Choices(1)

    def save(self) -> None:
        saved = self._folder.save(WEARER, msgspec.json.encode(self.choices))
        if not saved and (self.choices.pause or self.choices.withdrawn):
            # On a full disk the old file would have a restart listen again. With none, it asks for consent.
            (self._folder.path / WEARER).unlink(missing_ok=True)

    def _end_pause(self, now: float) -> None:
        pause, self.choices.pause = self.choices.pause, None
        if pause is not None:
            until = now if pause.seconds is None else min(now, pause.since + pause.seconds)
            if until > pause.since:
                self.choices.paused.append((pause.since, until))
