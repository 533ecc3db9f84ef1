"""The layouts in which outcomes come, as columns of filled cells: wide, long, and REDCap's export."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from emotide.errors import InputError
from emotide.io import sheets
from emotide_hub.outcomes.values import is_missing, name_of

MAX_BYTES = 20_000_000  # of a workbook, once unpacked
MAX_COLUMNS = 1_500
_EVENT, _INSTRUMENT, _INSTANCE = "redcap_event_name", "redcap_repeat_instrument", "redcap_repeat_instance"
_CODES = ("participant", "participant_id", "participant_code", "study_id", "subject_id", "subject", "id")
_LONG = [("name", "value")]  # as the hub's own table has it
_LONG += [
    (name, value) for name in ("instrument", "measure", "outcome", "scale") for value in ("score", "value")
]
_OWN = {"start", "utc_offset", "simulated", "redcap_event"}  # the rest of that table
# Of a REDCap form: raw, as pandas saves that again, and as labels.
_INCOMPLETE = {"0", "0.0", "incomplete"}
_STATUSES = _INCOMPLETE | {"1", "1.0", "unverified", "2", "2.0", "complete"}


@dataclass
class Column:
    name: str
    cells: dict[int, str]  # by row number; the filled ones
    form: str = ""  # REDCap's


@dataclass
class Layout:
    columns: dict[str, Column]
    records: dict[int, str]  # by row number: REDCap's record, or the participant's code
    key: str  # the column of those
    codes: str  # the column that most likely holds the participants' codes
    redcap: bool = False
    events: dict[int, str] = field(default_factory=dict)  # by row number
    incomplete: dict[str, set[int]] = field(default_factory=dict)  # each form's rows


def read(data: bytes, codes: str = "") -> Layout:
    """`codes` names the column of the participants' codes, where it has no usual name."""
    sheet, found = _sheet(data, codes)
    if len(sheet.columns) > MAX_COLUMNS:
        raise InputError(f"the file has more than {MAX_COLUMNS:,} columns: export only those that you need")
    if {"event_name", "record_id"} <= set(sheet.columns) or "complete?" in sheet.columns:
        raise InputError("the file has REDCap's labels for headings: export it as “CSV (raw data)”")
    cells: dict[str, dict[int, str]] = {heading: {} for heading in sheet.columns}
    numbers = []
    for row in sheet:
        numbers.append(row.number)
        for heading, cell in row.cells.items():
            if not is_missing(cell):
                cells[heading][row.number] = cell
    redcap = found == "record_id" or any(name.startswith("redcap_") for name in cells.keys() - _OWN)
    redcap |= any(_is_status(*column) for column in cells.items())
    # REDCap's first column is the record's id, whatever the project calls it.
    key = "record_id" if "record_id" in cells else next(iter(cells)) if found == _EVENT else found
    if lacking := [number for number in numbers if number not in cells[key]]:
        raise InputError(f"row {lacking[0]}: the {key} is empty")
    codes = codes or ("participant" if "participant" in cells else key)
    layout = Layout({}, cells[key], name_of(key), name_of(codes), redcap)
    (_take_redcap if redcap else _take_plain)(layout, cells)
    return layout


def _sheet(data: bytes, codes: str) -> tuple[sheets.Sheet, str]:
    """The table, and the heading by which it was found."""
    for heading in (_EVENT, "record_id", *_CODES, *filter(None, [sheets.key(codes)])):
        try:
            return sheets.parse(data, [heading], name="the file", limit=MAX_BYTES), heading
        except sheets.HeaderError:
            continue
    raise InputError("the file needs a header with the column participant, or REDCap's record_id")


def _is_status(heading: str, cells: dict[int, str]) -> bool:
    return heading.endswith("_complete") and {cell.lower() for cell in cells.values()} <= _STATUSES


def _add(layout: Layout, heading: str, cells: dict[int, str], form: str = "") -> None:
    if (name := name_of(heading)) in layout.columns:
        raise InputError(f"the file has two columns named {name!r}")
    layout.columns[name] = Column(name, cells, form)


def _take_plain(layout: Layout, cells: dict[str, dict[int, str]]) -> None:
    layout.events = cells.get("redcap_event", {})
    names, values = next((pair for pair in _LONG if set(pair) <= set(cells)), ("", ""))
    for heading in [heading for heading in cells if heading not in (names, values, *_OWN)]:
        _add(layout, heading, cells[heading])
    named: dict[str, dict[int, str]] = defaultdict(dict)
    for number, cell in cells.get(values, {}).items():
        if number not in cells[names]:
            raise InputError(f"row {number}: the {names} is empty")
        named[name_of(cells[names][number])][number] = cell
    for name, own in named.items():
        _add(layout, name, own)


def _take_redcap(layout: Layout, cells: dict[str, dict[int, str]]) -> None:
    """A form's columns end with its status, `FORM_complete`."""
    parts = [cells.get(name, {}) for name in (_EVENT, _INSTRUMENT, _INSTANCE)]
    # pandas saves a column of whole numbers and blanks as 1.0, 2.0.
    parts[2] = {at: cell.removesuffix(".0") for at, cell in parts[2].items()}
    layout.events = {
        number: "/".join(part[number] for part in parts if number in part) for number in layout.records
    }
    pending: list[str] = []
    for heading, own in cells.items():
        if _is_status(heading, own):
            form = heading.removesuffix("_complete")
            layout.incomplete[form] = {at for at, cell in own.items() if cell.lower() in _INCOMPLETE}
            for name in pending:
                _add(layout, name, cells[name], form)
            pending = []
        elif not heading.startswith("redcap_"):
            pending.append(heading)
    for name in pending:
        _add(layout, name, cells[name])
    if "site" not in cells and (groups := cells.get("redcap_data_access_group")):
        _add(layout, "site", groups)
    arms = {at: arm[1] for at, event in parts[0].items() if (arm := re.search(r"_arm_(\d+)[a-z]*$", event))}
    # Most projects have the one arm, and randomise in a field; some move a record from arm to arm.
    pairs = {(layout.records[at], arm) for at, arm in arms.items()}
    if "arm" not in cells and len(set(arms.values())) > 1 and len(pairs) == len(dict(pairs)):
        _add(layout, "arm", arms)
