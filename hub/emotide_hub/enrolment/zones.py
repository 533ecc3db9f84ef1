"""A wearer's time zone: by name where that is known, and otherwise the offset of their latest record."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any

from sqlalchemy import Connection, Row, select

from emotide.protocol.zones import by_name, offset_at
from emotide_hub import days
from emotide_hub.store.schema import coverage


def of(name: str | None, utc_offset: int | None) -> tzinfo:
    return by_name(name) or timezone(timedelta(minutes=utc_offset or 0))


def of_browser(fields: Mapping[str, str]) -> tzinfo:
    """The best guess at the zone of a wearer who has not been heard from."""
    text = fields.get("utc_offset", "")
    sound = len(text) < 5 and text.removeprefix("-").isdecimal() and abs(int(text)) <= 840
    return of(fields.get("zone"), int(text) if sound else 0)


def name_of(zone: tzinfo) -> str | None:
    return getattr(zone, "key", None)


def if_it_fits(name: str | None, at: float, utc_offset: int) -> str | None:
    """The name, unless a record shows that the wearer was elsewhere at that time."""
    return name if offset_at(of(name, utc_offset), at) == utc_offset else None


def midnight(day: date, zone: tzinfo) -> float:
    return datetime.combine(day, time(), zone).timestamp()


def end_of(last_day: date | None, zone: tzinfo) -> float | None:
    if last_day is None:
        return None
    return midnight(min(last_day, date.max - timedelta(1)) + timedelta(1), zone)


def moved(ends_at: float, old: tzinfo, new: tzinfo) -> float:
    """The end of the same last day in another zone. An end that is no midnight stays where it is."""
    day = datetime.fromtimestamp(ends_at, UTC).astimezone(old).date()
    return midnight(day, new) if midnight(day, old) == ends_at else ends_at


def start_of(connection: Connection, person: Row[Any], day: int) -> float:
    """When a past day began, where the wearer was then."""
    span = coverage.c
    own = select(span.start, span.utc_offset).where(span.participant == person.id, span.certain)
    earlier = own.where(
        span.start < day * days.DAY + days.MAX_OFFSET, span.start + 60 * span.utc_offset < day * days.DAY
    )
    nearest = (
        connection.execute(earlier.order_by(span.start.desc()).limit(1)).first()
        or connection.execute(own.order_by(span.start).limit(1)).first()
    )
    zone = of(person.zone, person.utc_offset)
    if nearest:
        zone = of(if_it_fits(person.zone, *nearest), nearest.utc_offset)
    return midnight(days.to_date(day), zone)
