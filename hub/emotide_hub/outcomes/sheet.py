"""What each column of a sheet is for, and the values that it then gives."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from emotide.errors import InputError
from emotide_hub import dates, days, validation
from emotide_hub.outcomes import values
from emotide_hub.outcomes.layouts import Column, Layout
from emotide_hub.outcomes.values import ReadValues, Value
from emotide_hub.wording import counted

Role = Literal["participant", "date", "score", "attribute", "ignore"]
ROLES: tuple[Role, ...] = get_args(Role)
_ATTRIBUTES = {"arm", "site", "group", "cohort", "condition", "treatment", "sex", "gender", "age"}
_DATE = re.compile(r"(^|_)(dat|dt|dtc|timestamp)(_|$)|date(_|$)")
_TOTAL = re.compile(r"total|score|(^|_)(tot|sum)(_|$)")
# What may say who a participant is, and what is about one visit and no score, is taken only on request.
_PRIVATE = re.compile(
    r"name|mail|phone|mobile|address|birth|comment|remark|(^|_)(dob|mrn|nhs|ssn|zip|postcode|id|initials|notes?)(_|$)"
)
_OF_A_VISIT = {"visit", "week", "day", "timepoint", "event", "rater", "clinician"}


def roles(layout: Layout, known: Mapping[str, Role], chosen: Mapping[str, Role]) -> dict[str, Role]:
    """Each column's: as `chosen`, or as the study has `known` its name, or as it looks."""
    if absent := [name for name in chosen if name not in layout.columns]:
        raise InputError(f"the file has no column {absent[0][:80]!r}")
    found = dict(chosen)
    if "participant" not in found.values():
        found.setdefault(layout.codes, "participant")
    found.setdefault(layout.key, "ignore")
    columns = [column for column in layout.columns.values() if column.name not in found]
    found |= {one.name: known[one.name] for one in columns if one.name in known}
    columns = [one for one in columns if one.name not in found and not _PRIVATE.search(one.name)]
    candidates = [one for one in columns if _is_date(one)]
    # A form's own date is when it was rated; its timestamp, when it was typed in.
    settled = {layout.columns[name].form for name, role in chosen.items() if role == "date"}
    rated = {one.form for one in candidates if not one.name.endswith("_timestamp")}
    for one in candidates:
        spare = one.form in settled or (one.form in rated and one.name.endswith("_timestamp"))
        found[one.name] = "ignore" if spare else "date"
    dated = {at for name, role in found.items() if role == "date" for at in layout.columns[name].cells}
    totalled = {one.form for one in layout.columns.values() if _TOTAL.search(one.name)}
    for one in columns:
        found.setdefault(one.name, _guess(one, layout.redcap, dated, totalled))
    return {name: found.get(name, "ignore") for name in layout.columns}


def _is_date(column: Column) -> bool:
    looks = all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in column.cells.values())
    return bool(_DATE.search(column.name) or (column.cells and looks))


def _guess(column: Column, redcap: bool, dated: set[int], totalled: set[str]) -> Role:
    """A REDCap export holds a whole project, so less of it is taken unasked."""
    if not column.cells or column.name in _OF_A_VISIT:
        return "ignore"
    if column.name in _ATTRIBUTES:
        return "attribute"
    # By most cells, so that one slip of the finger is an error, and does not make scores into text.
    numeric = 2 * sum(cell[:1].isdigit() or values.is_number(cell) for cell in column.cells.values())
    if numeric >= len(column.cells) and (_TOTAL.search(column.name) or dated & column.cells.keys()):
        is_item = redcap and column.form in totalled and not _TOTAL.search(column.name)
        return "ignore" if is_item else "score"
    return "ignore" if redcap else "attribute"


def read(
    layout: Layout, given: Mapping[str, Role], order: str = "", *, incomplete: bool = False
) -> ReadValues:
    """`order` is what comes first in dates. With `incomplete`, REDCap's unfinished forms count too."""
    by_role = {role: [layout.columns[name] for name in given if given[name] == role] for role in ROLES}
    if len(by_role["participant"]) != 1:
        raise InputError("exactly one column must hold the participants' codes")
    codes, reading = _codes(layout, by_role["participant"][0]), ReadValues([], [])
    for column in by_role["attribute"]:
        for at, cell in column.cells.items():
            with validation.at(f"row {at}, {column.name}"):
                text = validation.text(cell, "attribute", values.MAX_TEXT)
            reading.values.append(Value(f"row {at}", codes[at], column.name, None, "", text))
    read_days: dict[str, dict[int, int]] = {}
    for column in by_role["score"]:
        own = [one for one in by_role["date"] if one.form == column.form] or by_role["date"]
        read_days |= {one.name: _days(one, order) for one in own if one.name not in read_days}
        # REDCap adds up what there is so far, which would pass for a low score.
        unfinished = set() if incomplete else layout.incomplete.get(column.form, set()) & column.cells.keys()
        if unfinished:
            reading.remarks.append(
                f"Left out: {column.name} in {counted(len(unfinished), 'incomplete form')}."
            )
        for at, day, score in _scores(column, {one.name: read_days[one.name] for one in own}, unfinished):
            reading.values.append(
                Value(f"row {at}", codes[at], column.name, day, layout.events.get(at, ""), score)
            )
    return reading


def _codes(layout: Layout, column: Column) -> dict[int, str]:
    """By row. In REDCap a code is in one of its record's rows; a record with none goes by its id."""
    if not layout.redcap:
        return {at: column.cells.get(at, "") for at in layout.records}
    known: dict[str, str] = {}
    for at, code in column.cells.items():
        if known.setdefault(layout.records[at], code) != code:
            raise InputError(
                f"row {at}: the record {layout.records[at][:64]!r} has two values of {column.name}"
            )
    return {at: known.get(record, f"(record {record})") for at, record in layout.records.items()}


def _days(column: Column, order: str) -> dict[int, int]:
    found = dates.read_column(column.cells, column.name, order)
    return {at: days.from_date(value) for at, value in found.items()}


def _scores(
    column: Column, dating: Mapping[str, Mapping[int, int]], unfinished: set[int]
) -> Iterator[tuple[int, int, float]]:
    commas = any("," in cell for cell in column.cells.values())
    for at, cell in column.cells.items():
        if at in unfinished:
            continue
        with validation.at(f"row {at}, {column.name}"):
            found = {own[at]: name for name, own in dating.items() if at in own}
            if not found:
                raise InputError("the score has no date")
            if len(found) > 1:
                raise InputError(f"its date could be {' or '.join(found.values())}: leave one of them out")
            yield at, next(iter(found)), values.number(cell, commas=commas)
