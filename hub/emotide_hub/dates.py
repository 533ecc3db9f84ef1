"""A column of dates, as spreadsheets save them and people type them."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta

from dateutil import parser

from emotide.errors import InputError

_ORDERS = {"day": "%d %m %y", "month": "%m %d %y", "year": "%y %m %d"}  # by what comes first
# Three numbers, perhaps after a weekday and before a time, whose order a date does not show.
_NUMBERS = re.compile(
    r"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d\d?)([./-] ?| )(\d\d?)\2(\d{4}|\d\d?)\.?"
    r"(?:,?[ T]\d\d?:[\d:.]+ ?(?:[AP]M)?)?"
)
_SERIAL = re.compile(r"([4-7]\d{4})(?:[.,]\d+)?")  # a spreadsheet's count of days, from 2009 to 2119
_SERIAL_ZERO = date(1899, 12, 30)


def read_column(cells: Mapping[int, str], what: str, order: str = "") -> dict[int, date]:
    """By row number, the one reading that fits all the cells.

    `order` is what comes first: "day", "month" or "year". Without it, the column must show.
    """
    if order and order not in _ORDERS:
        raise InputError("dates have the day, the month or the year first")
    texts = set(cells.values())
    readings = [{text: _date(text, one) for text in texts} for one in ([order] if order else _ORDERS)]
    unread = [[number for number, text in cells.items() if not one[text]] for one in readings]
    if all(unread):
        number = min(unread, key=len)[0]
        raise InputError(
            f"row {number}: the {what} {cells[number][:40]!r} cannot be read; write it as YYYY-MM-DD"
        )
    fitting, found = [one for one, failed in zip(readings, unread, strict=True) if not failed], {}
    for number, text in cells.items():
        found[number], *others = dict.fromkeys(value for one in fitting if (value := one[text]))
        if others:
            choices = " or ".join(map(str, [found[number], *others]))
            raise InputError(
                f"row {number}: the {what} {text!r} could be {choices}; "
                "choose what comes first under 'Dates in the file', or write it as YYYY-MM-DD"
            )
    return found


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
