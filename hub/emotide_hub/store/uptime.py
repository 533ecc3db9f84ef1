"""Time that has truly passed while the hub ran. No change of a clock, and no number of workers, speeds it."""

import time
from collections.abc import Callable

from sqlalchemy import Connection, select, update

from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import fleet

LONGEST_STEP = 3600.0  # seconds; a process that stood still for longer was showing nobody anything


def read(connection: Connection) -> float:
    return connection.execute(select(fleet.c.uptime)).scalar_one()


class Stopwatch:
    """One worker's part. Workers that time the same minute arrive at the same sum, so it counts once."""

    def __init__(self, hub: Hub, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._hub, self._monotonic = hub, monotonic
        self._last: tuple[float, float] | None = None  # the uptime, and this process's time just after

    def lap(self) -> None:
        with self._hub.write() as connection:
            if self._last:
                reached = self._last[0] + min(self._monotonic() - self._last[1], LONGEST_STEP)
                connection.execute(update(fleet).where(fleet.c.uptime < reached).values(uptime=reached))
            self._last = read(connection), self._monotonic()
