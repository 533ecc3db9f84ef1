"""A participant's days in the study, and their division into the rows of a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sqlalchemy import Connection, Integer, Row, bindparam, func, select

from emotide.protocol.zones import offset_at
from emotide_hub.days import DAY
from emotide_hub.enrolment import zones
from emotide_hub.flags.history import WAKING_HOURS
from emotide_hub.flags.shifts import Floats, Integers
from emotide_hub.flags.usage import ending
from emotide_hub.store import schema

_WHO = bindparam("participant", type_=Integer)
_EXTENT = select(
    select(func.min(schema.devices.c.enrolled_at)).filter_by(participant=_WHO).scalar_subquery(),
    *(
        select(table.c.day)
        .filter_by(participant=_WHO, certain=True)
        .order_by(order)
        .limit(1)
        .scalar_subquery()
        for table in (schema.speech_days, schema.coverage_days)
        for order in (table.c.day, table.c.day.desc())
    ),
)


@dataclass(frozen=True)
class Stay:
    """From enrolment to now, or to the end or withdrawal. Times are seconds on the wearer's clock."""

    first: int  # the local day that is study day 1
    last: int  # before the first, for one who never enrolled
    began: float
    ended: float

    @classmethod
    def of(cls, connection: Connection, person: Row[Any], now: float) -> "Stay":
        enrolled, *ends = connection.execute(_EXTENT, {"participant": person.id}).one()
        zone, recorded = zones.of(person.zone, person.utc_offset), [day for day in ends if day is not None]
        began, ended = (
            at + 60 * offset_at(zone, at) for at in (enrolled or person.created_at, min(now, ending(person)))
        )
        # A recording that was played to the device may be older than the enrolment.
        if min(recorded, default=np.inf) < began // DAY:
            began = min(recorded) * DAY
        first = int(began // DAY)
        last = max([first, int((ended - 1) // DAY), *recorded]) if enrolled else first - 1
        return cls(first, last, began, ended)

    @cached_property
    def days(self) -> Integers:
        return np.arange(self.first, self.last + 1)

    @cached_property
    def waking_ms(self) -> Floats:
        """For each of the days, how much of its waking hours lies in the stay."""
        opens, closes = (self.days * DAY + 3600 * hour for hour in (WAKING_HOURS.start, WAKING_HOURS.stop))
        return 1000.0 * np.maximum(np.minimum(closes, self.ended) - np.maximum(opens, self.began), 0)


class Periods:
    """The days or study weeks of a stay, with those of some `extra` days before or after it."""

    def __init__(self, stay: Stay, length: int, extra: ArrayLike = ()) -> None:
        days = np.concatenate([stay.days, np.asarray(extra, np.int64)])
        self.starts: Integers = stay.first + length * np.unique((days - stay.first) // length)  # local days
        self.ends: Integers = self.starts + length - 1
        # By day, from one before the first period to one after the last.
        self._zero = self.starts.min(initial=stay.first) - 1
        self._index = np.full(self.ends.max(initial=stay.first) + 2 - self._zero, len(self))
        self._index[self.starts[:, None] + np.arange(length) - self._zero] = np.arange(len(self))[:, None]

    def __len__(self) -> int:
        return len(self.starts)

    def index(self, days: ArrayLike) -> Integers:
        """Each day's period, or one past the last for a day in none."""
        return self._index.take(np.asarray(days, np.int64) - self._zero, mode="clip")

    def sum(self, days: ArrayLike, values: ArrayLike | None = None) -> Floats:
        """Of the values on these days, or else their number."""
        weights = None if values is None else np.asarray(values, float)
        return np.bincount(self.index(days), weights, len(self) + 1)[:-1].astype(float)

    def mean(self, days: ArrayLike, values: ArrayLike, weights: ArrayLike | None = None) -> Floats:
        """NaN where there is none."""
        return ratio(
            self.sum(days, values if weights is None else np.multiply(values, weights)),
            self.sum(days, weights),
        )

    def heaviest(self, days: ArrayLike, groups: Integers, weights: Floats) -> Integers:
        """Each period's group of the greatest weight, or -1."""
        totals = np.zeros((len(self) + 1, groups.max(initial=0) + 1))
        np.add.at(totals, (self.index(days), groups), weights)
        return np.where(totals.any(axis=1), totals.argmax(axis=1), -1)[:-1]


def ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
