"""Time zones by name."""

from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def by_name(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def offset_at(zone: tzinfo, at: float) -> int:
    """Minutes by which the zone is ahead of UTC at a Unix time."""
    return (datetime.fromtimestamp(max(at, 0), zone).utcoffset() or timedelta()) // timedelta(minutes=1)
