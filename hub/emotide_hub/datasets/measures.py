"""A participant's voice measures by day."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from emotide.measures import MEASURES
from emotide.protocol.wire import THOUSAND
from emotide_hub.datasets.windows import total
from emotide_hub.store import schema

_days = schema.measure_days.c
_DAILY = (
    select(_days.day, *map(total, _days["turns", "speech_ms", *MEASURES]))
    .where(_days.participant == bindparam("participant"), _days.certain)
    .where(_days.day.between(bindparam("first"), bindparam("last")))
    .group_by(_days.day)
    .order_by(_days.day)
)


class MeasuredDay(NamedTuple):
    turns: int
    seconds: float  # of speech: the weight of this day in a longer mean
    measures: dict[str, float]  # the hours' means, by their speech


def daily(connection: Connection, participant: int, first: int, last: int) -> dict[int, MeasuredDay]:
    """By local day, both included, in order. Days with no summary are left out."""
    rows = connection.execute(_DAILY, {"participant": participant, "first": first, "last": last})
    return {
        day: MeasuredDay(
            turns, ms / 1000, {name: one / (ms * THOUSAND) for name, one in zip(MEASURES, sums, strict=True)}
        )
        for day, turns, ms, *sums in rows.all()
    }
