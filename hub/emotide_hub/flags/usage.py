"""How much a device was worn, spoken to and answered."""

import math
from typing import Any

import msgspec
from sqlalchemy import Connection, Row

from emotide_hub.datasets import off_time
from emotide_hub.datasets.windows import TimeBin
from emotide_hub.days import DAY
from emotide_hub.flags import history

_WAKING = 3600 * history.WAKING_HOURS.start, 3600 * history.WAKING_HOURS.stop  # seconds after midnight


class Usage(msgspec.Struct, array_like=True):
    minutes: float | None  # of speech a day, on the whole days with any listening
    whole: bool  # there is such a day; otherwise the minutes are all that there is so far
    coverage: float | None  # the part of the waking hours listened to, while taking part
    asked: int
    answered: int


def ending(person: Row[Any]) -> float:
    """When the participant's part ends, if it does."""
    return min(person.ends_at or math.inf, person.withdrawn_at or math.inf)


def of(connection: Connection, person: Row[Any], windows: list[TimeBin], first: int, last: int) -> Usage:
    """`first` and `last` are days that are over."""
    extent = off_time.recorded(connection, person.id)
    began, ends = extent[0].local if extent else -math.inf, ending(person) + 60 * (person.utc_offset or 0)
    waking_ms = {
        day: 1000 * seconds
        for day in range(first, last + 1)
        if (seconds := min(day * DAY + _WAKING[1], ends) - max(day * DAY + _WAKING[0], began)) > 0
    }
    listened = history.waking(connection, person.id, first, last)
    listened_ms = sum(min(listened.get(day, 0), possible) for day, possible in waking_ms.items())
    heard = [one for one in windows if one.heard]
    whole = [one for one in heard if waking_ms.get(one.local // DAY) == history.WAKING_MS]
    minutes = sum(one.speech.speech_ms for one in whole or heard) / 60_000
    return Usage(
        minutes=minutes / max(len({one.local // DAY for one in whole}), 1) if heard else None,
        whole=bool(whole),
        coverage=listened_ms / sum(waking_ms.values()) if extent and waking_ms else None,
        asked=sum(one.prompts.total() for one in windows),
        answered=sum(one.prompts["answered"] for one in windows),
    )
