"""Rows as CSV or JSON Lines, streamed."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TextIO

import msgspec

Row = Mapping[str, object]

# Where a spreadsheet would see a formula begin. One whose list separator is not a comma pays no heed to our
# quotes, and starts a new cell after each semicolon, tab or line break.
_FORMULA = re.compile(r"""^(?= *[-=+@\t\r\n])|(?<=[;\t\r\n])(?=[ "]*[-=+@])""")
ROWS_PER_CHUNK = 1_000


def csv_chunks(rows: Iterable[Row], columns: Sequence[str] | None = None) -> Iterator[str]:
    """CSV text that a spreadsheet opens safely. The columns default to the first row's."""
    rows = iter(rows)
    chunk = list(itertools.islice(rows, ROWS_PER_CHUNK))
    if columns is None:
        columns = list(chunk[0]) if chunk else []
    lines = [[_cell(column) for column in columns]] if columns else []
    while lines or chunk:
        lines += [[_cell(row.get(column)) for column in columns] for row in chunk]
        text = io.StringIO()
        # The writer quotes only the line breaks that its terminator holds, so it must have both.
        csv.writer(text, lineterminator="\r\n").writerows(lines)
        yield text.getvalue()
        lines, chunk = [], list(itertools.islice(rows, ROWS_PER_CHUNK))


def jsonl_chunks(rows: Iterable[Row]) -> Iterator[str]:
    rows, encoder = iter(rows), msgspec.json.Encoder()
    while chunk := list(itertools.islice(rows, ROWS_PER_CHUNK)):
        yield encoder.encode_lines(chunk).decode()


def write_csv(rows: Iterable[Row], stream: TextIO, columns: Sequence[str] | None = None) -> None:
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(newline="")  # Windows would double the carriage returns
    stream.writelines(csv_chunks(rows, columns))


def write_jsonl(rows: Iterable[Row], stream: TextIO) -> None:
    stream.writelines(jsonl_chunks(rows))


def _cell(value: object) -> object:
    if isinstance(value, str):
        return _FORMULA.sub("'", value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return value
