"""Read a table, in CSV or a workbook, as spreadsheets save it and people type it."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import charset_normalizer

from emotide.errors import InputError
from emotide.io import workbook

MAX_BYTES = 256 * 2**20
MAX_LINES, MAX_COLUMNS = 2**20, 2**14  # a spreadsheet's own
_TITLE_ROWS = 20
_SEPARATORS = ",;\t|"
_PADDING = "\ufeff\u200b\x1a"
_NO_HEADING = re.compile(r"(unnamed:_\d+(\.\d+)?|\.\.\.\d+)?")  # as pandas and readr name their row numbers
# An older encoding does not say which it is, and only ASCII, spaces and dashes are alike in all of them.
_LOCAL = "[^\0-\x7f\xa0\N{EN DASH}\N{EM DASH}]"

Records = Callable[[], Iterator[list[str]]]  # gives every row's cells, from the top


class HeaderError(InputError):
    """No row near the top has all the required columns."""

    def __init__(self, message: str, missing: Collection[str] = ()) -> None:
        super().__init__(message)
        self.missing = missing


@dataclass(frozen=True)
class Sheet:
    """Gives the rows under its header, as often as asked, and holds none of them.

    Blank rows and repeats of the header are passed over.
    """

    name: str
    title: str  # a workbook's sheet's name, or CSV's separator
    columns: dict[str, int]  # each heading's `key`, and its place
    _required: Collection[str]
    _records: Records
    _header: int  # its row number
    _doubtful: re.Pattern[str] | None  # text that depends on a guess at the encoding

    def __iter__(self) -> Iterator["Row"]:
        records = itertools.islice(enumerate(self._records(), 1), self._header - 1, None)
        header = [_trim(cell) for cell in next(records)[1]]
        named, first = [key(cell) for cell in header if cell], min(self.columns.values())
        for number, cells in records:
            if not _trim("".join(cells)):
                continue
            repeat = key(_trim("".join(cells[first : first + 1]))) in self.columns
            if repeat and [key(cell) for cell in map(_trim, cells) if cell] == named:
                continue
            if _trim("".join(cells[len(header) :])):
                raise InputError(
                    f"{self.name}, row {number}: more cells than the header has; "
                    "quote a cell that holds the separator"
                )
            row = Row(number, self, cells)
            for column in self._required:
                if not row[column]:
                    raise InputError(f"{self.name}, row {number}: the {column} is empty")
            yield row


@dataclass(frozen=True, slots=True)
class Row:
    """Cells are trimmed, go by their heading's `key`, and are "" where the row is short."""

    number: int  # as a spreadsheet counts, from 1
    _sheet: Sheet
    _values: list[str]

    def __getitem__(self, column: str) -> str:
        sheet = self._sheet
        place = sheet.columns.get(column, MAX_COLUMNS)
        text = _trim(self._values[place]) if place < len(self._values) else ""
        if sheet._doubtful and sheet._doubtful.search(text):
            raise InputError(
                f"{sheet.name}, row {self.number}: the {column} is in an older encoding than UTF-8, such as "
                "Windows-1251 or Windows-1252, so its letters are uncertain: save the file as a workbook or "
                "as CSV UTF-8"
            )
        return text

    @property
    def cells(self) -> dict[str, str]:
        return {column: self[column] for column in self._sheet.columns}


def key(text: str) -> str:
    """A heading or a category without the differences that people do not mean: "Study ID " is "study_id"."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).strip().casefold())


def read(path: str | Path, required: Collection[str], *, limit: int = MAX_BYTES) -> Sheet:
    """The table in a file; see `parse`."""
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return parse(data, required, name=str(path), limit=limit)


def parse(
    data: bytes,
    required: Collection[str],
    *,
    name: str = "the table",
    limit: int = MAX_BYTES,
    exact: bool = False,
) -> Sheet:
    """The table whose header has the `required` columns, whose cells must all be filled.

    Text that is not Unicode is read as Windows-1252. Asking for a cell that is then unlike a Western word
    raises InputError, as does any letter outside ASCII if the text must be `exact`.

    >>> [(row.number, row.cells) for row in parse(b"Cohort\\nName; Age\\n\\nP001; 40\\n", ["name"])]
    [(4, {'name': 'P001', 'age': '40'})]
    """
    if len(data) > limit:
        raise InputError(f"{name} is larger than the limit of {limit:,} bytes")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        first, *others = _headed(workbook.sheets(data, name, limit), required, name, None)
        if others:
            titles = ", ".join(sheet.title for sheet in (first, *others))
            raise InputError(f"{name} has a table on each of the sheets {titles}: keep one")
        return first
    text, guessed = _decoded(data, name)
    doubtful = re.compile(_LOCAL * (1 if exact else 3)) if guessed else None
    # The separator is the one that reveals the required headings, so no cell's content can mislead.
    readings = ((separator, partial(_records, text, separator, name)) for separator in _SEPARATORS)
    return next(_headed(readings, required, name, doubtful))


def _decoded(data: bytes, name: str) -> tuple[bytes, bool]:
    """The text, and whether its encoding is a guess. As UTF-8: a stream would copy a string at four times."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    readings = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=math.inf)
    # A table is no prose, so the library's own ranking would sometimes take valid UTF-8 for Windows-1252.
    best = min(readings, key=lambda reading: encodings.index(reading.encoding), default=None)
    if best is None:
        raise InputError(
            f"{name} is not UTF-8, UTF-16 or Windows-1252: save it as a workbook or as CSV UTF-8"
        )
    text = str(best)
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(f"{name} has more than {MAX_LINES:,} lines")
    # Trailing spaces after a closing quote would fail the strict reader, which an unclosed quote must.
    return re.sub(r'" +(?=[\r\n]|\Z)', '"', text).encode(), best.encoding == "cp1252"


def _headed(
    readings: Iterator[tuple[str, Records]],
    required: Collection[str],
    name: str,
    doubtful: re.Pattern[str] | None,
) -> Iterator[Sheet]:
    """Those of the titled readings that have the header near their top. Raises HeaderError if none has."""
    missing = list(required)
    for title, records in readings:
        for number, headings in enumerate(_top(records), 1):
            lacking = [column for column in required if column not in headings]
            missing = min(missing, lacking, key=len)
            if not lacking:
                yield Sheet(name, title, _columns(headings, name), required, records, number, doubtful)
                break
    if missing:
        raise HeaderError(
            f"{name} needs a header with the columns {', '.join(required)}; missing: {', '.join(missing)}",
            missing,
        )


def _top(records: Records) -> Iterator[list[str]]:
    try:
        for cells in itertools.islice(records(), _TITLE_ROWS):
            yield [key(_trim(cell)) for cell in cells]
    except InputError as error:
        if not isinstance(error.__cause__, csv.Error):  # quotes make no sense under the wrong separator
            raise


def _columns(headings: list[str], name: str) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if not _NO_HEADING.fullmatch(heading) and places.setdefault(heading, place) != place:
            raise InputError(f"{name} has two columns named {heading!r}")
    return places


def _records(text: bytes, separator: str, name: str) -> Iterator[list[str]]:
    def lines() -> Iterator[str]:
        for line in io.TextIOWrapper(io.BytesIO(text), "utf-8", newline=""):
            if line.count(separator) >= MAX_COLUMNS:  # before each cell takes room of its own
                raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns")
            yield line

    number = 1
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
            yield cells
            number += 1
    except csv.Error as error:
        raise InputError(f"{name}, row {number}: a quote is misplaced or never closed ({error})") from error


def _trim(cell: str) -> str:
    return cell.strip().strip(_PADDING)
