"""Counts and lengths of time, in words."""

from emotide_hub.days import DAY


def ago(time: float | None, now: float) -> str:
    """
    >>> ago(0, 7_300)
    '2 hours ago'
    """
    return "never" if time is None else "just now" if now - time < 60 else f"{lasting(now - time)} ago"


def lasting(seconds: float) -> str:
    units = ((DAY, "day"), (3600, "hour"), (60, "minute"))
    size, unit = next((pair for pair in units if seconds >= 2 * pair[0]), (1, "second"))
    return counted(round(seconds / size), unit)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
