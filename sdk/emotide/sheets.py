"""Read a CSV table as spreadsheets save it and people type it."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from emotide.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_LINES, MAX_COLUMNS = 2**20, 2**14  # a spreadsheet's own
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TITLE_ROWS = 20
_SEPARATORS = ",;\t|"


class HeaderError(InputError):
    """No row near the top has all the required columns."""

    def __init__(self, message: str, missing: Collection[str] = ()) -> None:
        super().__init__(message)
        self.missing = missing


@dataclass(frozen=True, slots=True)
class Row:
    """Cells are trimmed, go by their heading's `key`, and are "" where the row is short."""

    number: int  # as a spreadsheet counts, from 1
    _places: dict[str, int]  # of the headings, shared by all rows
    _values: list[str]

    def __getitem__(self, column: str) -> str:
        place = self._places.get(column, MAX_COLUMNS)
        return self._values[place] if place < len(self._values) else ""

    @property
    def cells(self) -> dict[str, str]:
        return {column: self[column] for column in self._places}


def key(text: str) -> str:
    """A heading or a category without the differences that people do not mean: "Study ID " is "study_id"."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).strip().casefold())


def read(path: str | Path, required: Collection[str], *, limit: int = MAX_BYTES) -> list[Row]:
    """The rows of a file; see `parse`."""
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return parse(data, required, name=str(path), limit=limit)


def parse(
    data: bytes, required: Collection[str], *, name: str = "the table", limit: int = MAX_BYTES
) -> list[Row]:
    """The rows under the header that has the `required` columns, whose cells must all be filled.

    Titles above the header, blank rows and repeats of the header are passed over.

    >>> [(row.number, row.cells) for row in parse(b"Cohort\\nName; Age\\n\\nP001; 40\\n", ["name"])]
    [(4, {'name': 'P001', 'age': '40'})]
    """
    if len(data) > limit:
        raise InputError(f"{name} is larger than the limit of {limit:,} bytes")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a workbook: save it as CSV")
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    # A table is no prose, so the library's own ranking would sometimes take valid UTF-8 for Windows-1252.
    text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if text is None:
        raise InputError(f"{name} is not text in a known encoding: save it as CSV UTF-8")
    headings, records = _find_header(_checked(str(text), name), required, name)
    if len(headings) > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns")
    places: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if heading and places.setdefault(heading, place) != place:
            raise InputError(f"{name} has two columns named {heading!r}")
    rows, named = [], list(places)
    for number, cells in records:
        row = Row(number, places, cells)
        if not any(cells) or (key(row[named[0]]) == named[0] and [key(c) for c in cells if c] == named):
            continue
        if any(cells[len(headings) :]):
            raise InputError(
                f"{name}, row {number}: more cells than the header has; quote a cell that holds the separator"
            )
        for column in required:
            if not row[column]:
                raise InputError(f"{name}, row {number}: the {column} is empty")
        rows.append(row)
    return rows


def _checked(text: str, name: str) -> bytes:
    """As UTF-8, which a stream can share where it would copy a string to four times its size."""
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(f"{name} has more than {MAX_LINES:,} lines")
    # Trailing spaces after a closing quote would fail the strict reader, which an unclosed quote must.
    return re.sub(r'" +(?=[\r\n]|\Z)', '"', text).encode()


def _find_header(
    text: bytes, required: Collection[str], name: str
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The separator is the one that reveals the required headings, so no cell's content can mislead."""
    best: set[str] = set()
    for separator in _SEPARATORS:
        records = _records(text, separator, name)
        try:
            for _, cells in itertools.islice(records, _TITLE_ROWS):
                headings = [key(cell) for cell in cells]
                found = set(required).intersection(headings)
                if len(found) == len(required):
                    return headings, records
                best = max(best, found, key=len)
        except InputError:
            continue  # quotes make no sense under the wrong separator
    missing = [column for column in required if column not in best]
    raise HeaderError(
        f"{name} needs a header with the columns {', '.join(required)}; missing: {', '.join(missing)}",
        missing,
    )


def _records(text: bytes, separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [cell.strip().strip("\ufeff\u200b\x1a") for cell in cells]
    except csv.Error as error:
        raise InputError(
            f"{name}, row {number + 1}: a quote is misplaced or never closed ({error})"
        ) from None
