"""How much a device was worn, spoken to and answered."""

import msgspec
from sqlalchemy import Connection, func, select

from emotide_hub.datasets.windows import Window
from emotide_hub.days import DAY
from emotide_hub.flags import history
from emotide_hub.store import schema


class Usage(msgspec.Struct, array_like=True):
    minutes: float | None  # of speech a day, on the days with any listening
    coverage: float | None  # the part of the waking hours listened to, on whole days since the first
    asked: int
    answered: int


def of(connection: Connection, participant: int, windows: list[Window], first: int, last: int) -> Usage:
    """`first` and `last` are whole days."""
    spans = schema.coverage_days.c
    began = connection.scalar(
        select(func.min(spans.day)).where(spans.participant == participant, spans.certain)
    )
    waking_ms = 0 if began is None else (last + 1 - max(first, began)) * history.WAKING_MS
    listened_ms = sum(history.waking(connection, participant, first, last).values())
    whole = [one for one in windows if one.local // DAY <= last] or windows  # today alone, for a newcomer
    heard = {one.local // DAY for one in whole if one.heard}
    return Usage(
        minutes=sum(one.speech.speech_ms for one in whole) / 60_000 / len(heard) if heard else None,
        coverage=min(1, listened_ms / waking_ms) if waking_ms > 0 else None,
        asked=sum(one.prompts.total() for one in windows),
        answered=sum(one.prompts["answered"] + one.prompts["not_me"] for one in windows),
    )
