"""One attribute or score, and the checks on what people write for it."""

import re
from typing import NamedTuple

from emotide.errors import InputError
from emotide.io import sheets

MAX_TEXT = 200  # characters of an attribute
LARGEST = 1e9
_NAME = re.compile(r"\w{1,64}")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?")
_THOUSANDS = r"[-+]?[1-9]\d{0,2}%s\d{3}"  # with a separator that could as well be a decimal one
# As R, pandas, SPSS and spreadsheets write a missing value; then REDCap's own words and codes.
_MISSING = {"", ".", "-", "\N{EN DASH}", "\N{EM DASH}", "NA", "N/A", "#N/A", "NAN", "NULL"}
_MISSING |= {"[NOT COMPLETED]", "NI", "UNK", "NASK", "ASKU", "NAV", "NAVU", "MSK", "INV"}


class Value(NamedTuple):
    place: str  # in its source, such as "row 4"
    code: str  # the participant's
    name: str
    day: int | None  # None for an attribute
    event: str  # REDCap's event and repeat, by which a score is known even after its date is corrected
    value: float | str | None  # a score's number or an attribute's text; None removes it


class ReadValues(NamedTuple):
    values: list[Value]
    remarks: list[str]  # on what was left out


def name_of(heading: str) -> str:
    """
    >>> name_of("HAM-D (total)")
    'ham_d_total'
    """
    name = re.sub(r"[\W_]+", "_", sheets.key(heading)).strip("_")
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{heading[:80]!r} is no name for a score or attribute: use 1 to 64 letters and digits"
        )
    return name


def is_missing(cell: str) -> bool:
    return cell.upper() in _MISSING


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.replace("\N{MINUS SIGN}", "-")))


def number(cell: str, *, commas: bool) -> float:
    """`commas` says whether its column has decimal commas, beside which 1.234 may well be over a thousand.

    >>> number("12,5", commas=True)
    12.5
    """
    plain = cell.replace("\N{MINUS SIGN}", "-")
    if not is_number(plain):
        raise InputError(f"{cell[:40]!r} is not a number")
    if re.fullmatch(_THOUSANDS % ("[.,]" if commas else ","), plain):
        raise InputError(f"{cell!r} could be a fraction or over a thousand: write it as 1.2345 or 1234")
    return bounded(float(plain.replace(",", ".")))


def bounded(score: float) -> float:
    if not abs(score) < LARGEST:
        raise InputError(f"{score:g} is too large for a score")
    return score


def shown(value: float | str | None) -> float | str | None:
    """A whole number without its ".0", and an attribute such as an age as the number that it spells.

    >>> [shown(value) for value in (12.0, "40", "007", "1.5", "B")]
    [12, 40, '007', 1.5, 'B']
    """
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9][0-9]{0,8})(\.[0-9]{0,5}[1-9])?", value):
        value = float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value
