"""The people to invite, as a spreadsheet lists them."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from emotide.errors import InputError
from emotide.io import sheets
from emotide_hub import dates, validation
from emotide_hub.enrolment import participants

MAX_ROWS = 500
MAX_BYTES = 20_000_000  # of a workbook, once unpacked
_END_HEADINGS = ("end_date", "end", "ends", "last_day")
_CLINICIAN_HEADINGS = ("clinicians", "clinician")


@dataclass(frozen=True)
class Invitee:
    code: str
    last_day: date | None = None
    clinicians: tuple[str, ...] = ()
    language: str = ""


@dataclass(frozen=True)
class Roster:
    entries: list[Invitee]
    ignored: list[str]  # headings


def parse(data: bytes, order: str = "") -> Roster:
    """`order` is what comes first in dates: "day", "month" or "year". Without it, the file must show."""
    sheet = sheets.parse(data, ["participant"], name="the file", limit=MAX_BYTES, exact=True)
    rows = list(itertools.islice(sheet, MAX_ROWS + 1))
    if not 0 < len(rows) <= MAX_ROWS:
        raise InputError(
            f"the file lists {'too many' if rows else 'no'} participants; it must have 1 to {MAX_ROWS}"
        )
    end, clinicians = (_heading(sheet, names) for names in (_END_HEADINGS, _CLINICIAN_HEADINGS))
    last_days = dates.read_column({row.number: row[end] for row in rows if row[end]}, "end date", order)
    entries, seen = [], dict[str, int]()
    for row in rows:
        written = row["participant"]
        with validation.at(f"row {row.number}"):
            code = participants.check_code(written)
        if (first := seen.setdefault(code.casefold(), row.number)) != row.number:
            raise InputError(f"row {row.number}: {code} is in row {first} too")
        entries.append(
            Invitee(
                code,
                last_days.get(row.number),
                tuple(re.findall(r"[^\s,;]+", row[clinicians])),
                row["language"],
            )
        )
    return Roster(
        entries, [name for name in sheet.columns if name not in ("participant", "language", end, clinicians)]
    )


def _heading(sheet: sheets.Sheet, names: Sequence[str]) -> str:
    found = [name for name in names if name in sheet.columns]
    if len(found) > 1:
        raise InputError(f"the columns {' and '.join(found)} mean the same: keep one")
    return found[0] if found else ""
