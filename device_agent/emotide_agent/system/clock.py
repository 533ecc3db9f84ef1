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
from emotide_agent.core.dating import AGREE
from emotide_agent.core.time import Reading

RTC = Path("/sys/class/rtc/rtc0/since_epoch")
SYNCHRONISED = Path("/run/systemd/timesync/synchronized")


class Clock(Protocol):
    """Gives the fields of a `Reading`. One that knows them may also have `zone` and `kept`."""

    @property
    def boot(self) -> str: ...
    def monotonic(self) -> float: ...
    def wall(self) -> float: ...
    def utc_offset(self) -> int: ...


class SystemClock:
    def __init__(self) -> None:
        self._kept, self._kept_until = True, -float("inf")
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
        if sys.platform == "linux" and self.monotonic() > self._kept_until:  # a clock chip is slow to ask
            self._kept, self._kept_until = SYNCHRONISED.exists(), self.monotonic() + 10
            with suppress(OSError, ValueError):
                self._kept = self._kept or abs(int(RTC.read_text()) - self.wall()) * 1000 <= AGREE
        return self._kept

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


def read(clock: Clock) -> Reading:
    more = getattr(clock, "zone", None), getattr(clock, "kept", None)
    return Reading(clock.boot, clock.monotonic(), clock.wall(), clock.utc_offset(), *more)
