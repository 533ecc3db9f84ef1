"""A participant's voice measures by day."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, select

from emotide.measures import MEASURES
from emotide.protocol.wire import THOUSAND
from emotide_hub.datasets.windows import total
from emotide_hub.store import plain, schema

_days = schema.measure_days.c
_DAILY = (
    select(_days.day, *map(total, _days["speech_ms", *MEASURES]))
    .where(_days.participant == bindparam("participant"), _days.certain)
    .where(_days.day.between(bindparam("first"), bindparam("last")))
    .group_by(_days.day)
    .order_by(_days.day)
)


class MeasuredDays(NamedTuple):
    days: NDArray[np.int64]  # local, in order; those with no summary are left out
    seconds: NDArray[np.float64]  # of speech: the weight of each day in a longer mean
    measures: dict[str, NDArray[np.float64]]  # the hours' means, by their speech


def daily(connection: Connection, participant: int, first: int, last: int) -> MeasuredDays:
    """Both days are included."""
    rows = plain.rows(connection, _DAILY, participant=participant, first=first, last=last)
    days, ms, *sums = plain.columns(rows, 2 + len(MEASURES))
    means = {name: one / (ms * THOUSAND) for name, one in zip(MEASURES, sums, strict=True)}
    return MeasuredDays(days, ms / 1000, means)
