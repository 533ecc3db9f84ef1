"""A corpus given as its features: a table with an id and numbers, as Feng and Chaspari published."""

import re
from array import array
from pathlib import Path

from emotide.errors import InputError
from emotide.io import sheets
from emotide_training.corpora import named
from emotide_training.corpora.clip import Clip, spell

_DESCRIPTIVE = ("id", "speaker", "label")
_NUMERIC = re.compile(r"\W*\d")
GROUPED = re.compile(r"\W?[1-9]\d{0,2}([.,]\d{3})+")  # 1,250 could be a whole number
_LARGEST = 1e30  # stays finite in float32


def load(file: Path) -> list[Clip]:
    """The speaker and the label come from columns so named, or else from an id in a known corpus's style."""
    sheet = sheets.read(file, ["id"])
    columns = _feature_columns(sheet)
    decimal = decimal_mark(sheet, columns)
    clips, speakers = [], dict[str, str]()
    for row in sheet:
        if not columns:
            raise InputError(f"{file} has neither a path column nor columns of features")
        where = f"{file}, row {row.number}"
        known = named.identify(row["id"]) or ("", "")
        speaker, label = row["speaker"] or known[0], row["label"] or known[1]
        if not (speaker and label):
            raise InputError(f"{where}: give {row['id']} a speaker and a label, in columns so named")
        values = array("d", [_number(row, column, decimal, where) for column in columns])
        speaker = speakers.setdefault(sheets.key(speaker), speaker)
        clips.append(Clip(Path(row["id"]), speaker, spell(label), file.name, columns, values))
    return clips


def _feature_columns(sheet: sheets.Sheet) -> tuple[str, ...]:
    """Those with a number in any row; the others are notes."""
    others = [name for name in sheet.columns if name not in _DESCRIPTIVE]
    notes = set(others)
    for row in sheet:
        if not (notes := {name for name in notes if not _NUMERIC.match(row[name])}):
            break
    return tuple(name for name in others if name not in notes)


def decimal_mark(sheet: sheets.Sheet, columns: tuple[str, ...]) -> str:
    """The mark that some number proves to be decimal, or "" if none does."""
    mark = ""
    for cell in (row[column] for row in sheet for column in columns):
        # Points group thousands only where the list separator is a semicolon.
        if "." in cell and not (sheet.title == ";" and GROUPED.fullmatch(cell)):
            return "."
        if not mark and "," in cell and not GROUPED.fullmatch(cell):
            mark = ","
    return mark


def _number(row: sheets.Row, column: str, decimal: str, where: str) -> float:
    text = row[column].replace("\N{MINUS SIGN}", "-")
    try:
        value = float(text.replace(",", ".") if decimal == "," else text)
        if abs(value) < _LARGEST and (decimal == "." or "." not in text):
            return value
    except ValueError:
        pass
    hint = "a file without a path column is read as a feature table"
    if GROUPED.fullmatch(text):
        hint = "its mark may group thousands: save the table as a workbook, or without thousands separators"
    raise InputError(
        f"{where}, column {column}: {row[column]!r} is not a plain number under {_LARGEST:g} ({hint})"
    )
