"""Counts and lengths of time in words, and words as a search compares them."""

from anyascii import anyascii

from emotide_hub.days import DAY

_UNITS = ((DAY, "day"), (3600, "hour"), (60, "minute"), (1, "second"))


def ago(time: float | None, now: float) -> str:
    """
    >>> ago(0, 9_000)
    '2 hours ago'
    """
    if time is None or now - time < 60:
        return "never" if time is None else "just now"
    size, unit = _UNITS[_largest(now - time)]
    return f"{counted(int((now - time) // size), unit)} ago"


def lasting(seconds: float) -> str:
    """
    >>> lasting(9_000), lasting(10_790), lasting(160)
    ('2 hours 30 minutes', '3 hours', '3 minutes')
    """
    index = _largest(seconds)
    (size, unit), (fine, fine_unit) = _UNITS[index], _UNITS[index + 1 if index < 2 else index]
    whole, rest = divmod(round(seconds / fine), size // fine)
    return counted(whole, unit) + (f" {counted(rest, fine_unit)}" if rest else "")


def _largest(seconds: float) -> int:
    return next((index for index, (size, _) in enumerate(_UNITS) if seconds >= 2 * size), len(_UNITS) - 1)


def folded(text: str) -> str:
    """For a search that ignores case and accents.

    >>> folded("Łódź-Søren")
    'lodz-soren'
    """
    return anyascii(text).casefold()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
