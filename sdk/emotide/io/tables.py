"""Rows as CSV or JSON Lines, streamed."""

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
_QUOTED = re.compile(r'[,"\r\n]')
ROWS_PER_CHUNK = 1_000


def csv_chunks(rows: Iterable[Row], columns: Sequence[str] | None = None) -> Iterator[str]:
    """CSV text that a spreadsheet opens safely. The columns default to the first row's."""
    rows = iter(rows)
    chunk = list(itertools.islice(rows, ROWS_PER_CHUNK))
    if columns is None:
        columns = list(chunk[0]) if chunk else []
    header = _lines([[column] for column in columns])
    while header or chunk:
        yield header + _lines([[row.get(column) for row in chunk] for column in columns])
        header, chunk = "", list(itertools.islice(rows, ROWS_PER_CHUNK))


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


def _lines(columns: list[list[object]]) -> str:
    """A column at a time, which is three times as fast as a cell at a time."""
    lines = map(",".join, zip(*map(_cells, columns), strict=True))
    return "".join((line or '""') + "\r\n" for line in lines)  # a reader would skip an empty one


def _cells(column: list[object]) -> Iterable[str]:
    kinds = set(map(type, column)) - {type(None)}
    if column and kinds <= {int, float}:
        return msgspec.json.encode(column)[1:-1].decode().replace("null", "").split(",")
    if kinds in ({str}, {bool}):
        return map({value: _cell(value) for value in set(column)}.__getitem__, column)
    return map(_cell, column)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    text = _FORMULA.sub("'", value) if isinstance(value, str) else "" if value is None else str(value)
    return '"{}"'.format(text.replace('"', '""')) if _QUOTED.search(text) else text
