"""Times as the hub stores them (Unix seconds, local days since 1970) and as people write them."""

from datetime import UTC, date, datetime, timedelta

from emotide.errors import InputError

DAY = 86_400
MAX_OFFSET = 18 * 3600  # seconds from UTC
_EPOCH = datetime(1970, 1, 1)


def local_day(time: float, utc_offset: int | None) -> int:
    return int((time + 60 * (utc_offset or 0)) // DAY)


def clock(time: float, utc_offset: int | None = 0) -> datetime:
    """What a clock on the wall reads, so many minutes from UTC."""
    return _EPOCH + timedelta(milliseconds=round(time * 1000) + 60_000 * (utc_offset or 0))


def to_date(day: int) -> date:
    return _EPOCH.date() + timedelta(days=day)


def from_date(value: date) -> int:
    return (value - _EPOCH.date()).days


def iso(time: float) -> str:
    """
    >>> iso(86_400.25)
    '1970-01-02T00:00:00.250Z'
    """
    return clock(time).isoformat(timespec="milliseconds") + "Z"


def iso_if_any(time: float | None) -> str | None:
    return None if time is None else iso(time)


def spoken(day: int, *, year: bool = False) -> str:
    """
    >>> spoken(31, year=True)
    '1 Feb 1970'
    """
    value = to_date(day)
    return f"{value.day} {value:%b %Y}" if year else f"{value.day} {value:%b}"


def parse_day(text: str, what: str) -> int:
    try:
        value = date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"the {what} {text[:40]!r} is not a date: write it as YYYY-MM-DD") from None
    if not 1970 <= value.year < 2200:
        raise InputError(f"the {what} {value} is not between 1970 and 2199")
    return from_date(value)


def parse_time(text: str, what: str) -> tuple[float, bool]:
    """Seconds since 1970, and whether they are on the wearer's clock, as they are without an offset."""
    try:
        value = datetime.fromisoformat(text.strip())
    except ValueError:
        examples = "2026-03-01, 2026-03-01T14:00 or 2026-03-01T14:00Z"
        raise InputError(f"{what}: {text[:40]!r} is not an ISO 8601 time such as {examples}") from None
    return value.replace(tzinfo=value.tzinfo or UTC).timestamp(), value.tzinfo is None
