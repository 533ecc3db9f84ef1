"""Time between a participant's first and latest coverage for which there is none: the device was off."""

from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from emotide_hub.datasets.windows import LENGTHS, TimeBin
from emotide_hub.days import DAY
from emotide_hub.store.schema import coverage

_span = coverage.c


class Moment(NamedTuple):
    at: float
    utc_offset: int

    @property
    def local(self) -> float:
        return self.at + 60 * self.utc_offset


def recorded(connection: Connection, participant: int) -> tuple[Moment, Moment] | None:
    """When the participant's coverage begins and ends."""
    own = select(_span.start, _span.end, _span.utc_offset).filter_by(participant=participant, certain=True)
    first, last = (
        connection.execute(own.order_by(order).limit(1)).first()
        for order in (_span.start, _span.start.desc())
    )
    if first is None or last is None:
        return None
    return Moment(first.start, first.utc_offset), Moment(last.end, last.utc_offset)


def added(
    connection: Connection,
    participant: int,
    windows: list[TimeBin],
    first: int,
    last: int,
    by: Literal["hour", "day"],
) -> list[TimeBin]:
    """The windows of these days with their time off, and one more wherever the device was off throughout."""
    if (extent := recorded(connection, participant)) is None:
        return windows
    (began, ended), length = extent, LENGTHS[by]
    earlier = select(_span.utc_offset).filter_by(participant=participant, certain=True)
    earlier = earlier.where(_span.start < first * DAY).order_by(_span.start.desc()).limit(1)
    offset = (connection.execute(earlier).first() or began).utc_offset
    known, starts, found = {one.local: one for one in windows}, {one.start for one in windows}, [*windows]
    since, before = max(first * DAY, int(began.local // length) * length), min((last + 1) * DAY, ended.local)
    for local in range(since, int(before), length):
        if local in known:
            offset = max(known[local].offsets)
        elif local - 60 * offset not in starts:  # or it is the hour that a clock change skips
            found.append(TimeBin(local, length, {offset}))
    for one in found:
        within_ms = round(1000 * (min(one.end, ended.at) - max(one.start, began.at)))
        if (missing := within_ms - one.coverage_ms.total()) > 0:
            one.coverage_ms["off"] += missing
    return sorted(found, key=lambda one: (one.local, one.start))
