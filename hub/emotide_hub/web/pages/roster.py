"""The people to invite, as a spreadsheet lists them."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from dateutil import parser

from emotide.errors import InputError
from emotide.io import sheets
from emotide_hub.enrolment import participants

MAX_ROWS = 500
MAX_BYTES = 20_000_000  # of a workbook, once unpacked
_END_HEADINGS = ("end_date", "end", "ends", "last_day")
_CLINICIAN_HEADINGS = ("clinicians", "clinician")
_ORDERS = {"day": "%d %m %y", "month": "%m %d %y", "year": "%y %m %d"}  # by what comes first
# Three numbers, perhaps after a weekday and before a time, whose order a date does not show.
_NUMBERS = re.compile(
    r"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d\d?)([./-] ?| )(\d\d?)\2(\d{4}|\d\d?)\.?"
    r"(?:,?[ T]\d\d?:[\d:.]+ ?(?:[AP]M)?)?"
)
_SERIAL = re.compile(r"([4-7]\d{4})(?:[.,]\d+)?")  # a spreadsheet's count of days, from 2009 to 2119
_SERIAL_ZERO = date(1899, 12, 30)


@dataclass(frozen=True)
class Entry:
    code: str
    last_day: date | None = None
    clinicians: tuple[str, ...] = ()
    language: str = ""


@dataclass(frozen=True)
class Roster:
    entries: list[Entry]
    ignored: list[str]  # headings


def parse(data: bytes, order: str = "") -> Roster:
    """`order` is what comes first in dates: "day", "month" or "year". Without it, the file must show."""
    if order and order not in _ORDERS:
        raise InputError("dates have the day, the month or the year first")
    sheet = sheets.parse(data, ["participant"], name="the file", limit=MAX_BYTES, exact=True)
    rows = list(itertools.islice(sheet, MAX_ROWS + 1))
    if not 0 < len(rows) <= MAX_ROWS:
        raise InputError(
            f"the file lists {'too many' if rows else 'no'} participants; it must have 1 to {MAX_ROWS}"
        )
    end, clinicians = (_heading(sheet, names) for names in (_END_HEADINGS, _CLINICIAN_HEADINGS))
    last_days = _dates(rows, end, [order] if order else list(_ORDERS))
    entries, seen = [], dict[str, int]()
    for row, last_day in zip(rows, last_days, strict=True):
        written = row["participant"]
        try:
            code = participants.check_code(written)
        except InputError as error:
            raise InputError(f"row {row.number}: {error}") from None
        if (first := seen.setdefault(code.casefold(), row.number)) != row.number:
            raise InputError(f"row {row.number}: {code} is in row {first} too")
        entries.append(
            Entry(code, last_day, tuple(re.findall(r"[^\s,;]+", row[clinicians])), row["language"])
        )
    return Roster(
        entries, [name for name in sheet.columns if name not in ("participant", "language", end, clinicians)]
    )


def _heading(sheet: sheets.Sheet, names: Sequence[str]) -> str:
    found = [name for name in names if name in sheet.columns]
    if len(found) > 1:
        raise InputError(f"the columns {' and '.join(found)} mean the same: keep one")
    return found[0] if found else ""


def _dates(rows: Sequence[sheets.Row], column: str, orders: Sequence[str]) -> list[date | None]:
    """The one reading that fits the whole column."""
    readings = [[_date(row[column], order) for row in rows] for order in orders]
    unread = [
        [row for row, value in zip(rows, one, strict=True) if row[column] and not value] for one in readings
    ]
    if all(unread):
        row = min(unread, key=len)[0]
        raise InputError(
            f"row {row.number}: the end date {row[column][:40]!r} cannot be read; write it as YYYY-MM-DD"
        )
    fitting = [one for one, failed in zip(readings, unread, strict=True) if not failed]
    for row, *values in zip(rows, *fitting, strict=True):
        if len(days := list(map(str, dict.fromkeys(values)))) > 1:
            raise InputError(
                f"row {row.number}: the end date {row[column]!r} could be {' or '.join(days)}; "
                "choose what comes first under 'Dates in the file', or write it as YYYY-MM-DD"
            )
    return fitting[0]


def _date(text: str, order: str) -> date | None:
    try:
        if serial := _SERIAL.fullmatch(text):
            return _SERIAL_ZERO + timedelta(int(serial[1]))
        if numbers := _NUMBERS.fullmatch(text):
            layout = re.sub("y$", "Y", _ORDERS[order]) if len(numbers[4]) == 4 else _ORDERS[order]
            return datetime.strptime(" ".join(numbers.group(1, 3, 4)), layout).date()
        # What is left must show its order, by a whole year in front or by a month's name.
        named = any(map(parser.parserinfo().month, re.findall("[A-Za-z]+", text)))
        if len(text) > 40 or not (named or re.match(r"\d{4}(\D|\d{4}$)", text)):
            return None
        # With two defaults, a missing day, month or year shows as a difference.
        (value,) = {
            parser.parse(text, default=default, ignoretz=True).date()
            for default in (datetime(2001, 1, 1), datetime(2002, 3, 3))
        }
    except (ValueError, OverflowError):
        return None
    return value
