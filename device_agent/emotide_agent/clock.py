"""Time on a device whose wall clock may be wrong."""

import functools
import secrets
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import tzlocal

from emotide.protocol.zones import by_name, offset_at
from emotide_agent.dating import AGREE, Look

RTC = Path("/sys/class/rtc/rtc0/since_epoch")
SYNCHRONISED = Path("/run/systemd/timesync/synchronized")


class Clock(Protocol):
    """A host that knows more may also have `SystemClock`'s `kept` and `zone`."""

    @property
    def boot(self) -> str:
        """Names the span within which `monotonic` readings can be compared."""

    def monotonic(self) -> float:
        """Seconds that never step, and that go on counting in suspend."""

    def wall(self) -> float:
        """Unix seconds, as far as the device knows."""

    def utc_offset(self) -> int:
        """Minutes by which local time is ahead of UTC."""


class SystemClock:
    def __init__(self) -> None:
        if sys.platform == "linux":
            self.boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        else:  # no id to be read, so each run stands alone
            self.boot = secrets.token_hex(16)

    def monotonic(self) -> float:
        if sys.platform == "linux":
            return time.clock_gettime(time.CLOCK_BOOTTIME)
        if sys.platform == "darwin":
            return time.clock_gettime(time.CLOCK_MONOTONIC)  # time.monotonic() stops in sleep there
        return time.monotonic()

    def wall(self) -> float:
        return time.time()

    def utc_offset(self) -> int:
        if sys.platform != "win32":
            time.tzset()  # the zone may have been changed since the start
        return time.localtime().tm_gmtoff // 60

    @property
    def kept(self) -> bool:
        """Whether a battery or the network keeps the wall clock. On Linux, it may be neither."""
        if sys.platform == "linux" and not SYNCHRONISED.exists():
            try:
                return abs(int(RTC.read_text()) - self.wall()) * 1000 <= AGREE
            except (OSError, ValueError):
                return False
        return True

    @property
    def zone(self) -> str | None:
        """Its IANA name."""
        offset, name = self.utc_offset(), _zone_name(time.tzname, time.timezone)
        zone = by_name(name)
        return name if zone and offset_at(zone, self.wall()) == offset else None


@functools.lru_cache(maxsize=1)
def _zone_name(*_rules: object) -> str | None:
    """Looked up again when the C library's rules have changed."""
    with suppress(LookupError, ValueError, OSError), warnings.catch_warnings(action="ignore"):
        tzlocal.reload_localzone()
        return tzlocal.get_localzone_name()
    return None


def look(clock: Clock) -> Look:
    monotonic = clock.monotonic()
    wall = min(max(round((clock.wall() - monotonic) * 1000), 1 - 2**43), 2**43 - 1)
    return Look(clock.boot, round(monotonic * 1000), wall, getattr(clock, "kept", None))


def zone_of(clock: Clock) -> str | None:
    return getattr(clock, "zone", None)


def utc_offset(clock: Clock, at: float) -> int:
    """Minutes, at a Unix time that need not be the one on the wall clock."""
    zone = by_name(zone_of(clock))
    return offset_at(zone, at) if zone else clock.utc_offset()
