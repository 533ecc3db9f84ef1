"""A corpus given as its features: a CSV file with an id and numbers, as Feng and Chaspari published."""

import re
from array import array
from pathlib import Path

from emotide import sheets
from emotide.errors import InputError
from emotide_training.corpora import named
from emotide_training.corpora.clip import Clip, spell

_DESCRIPTIVE = ("id", "speaker", "label")
_NUMERIC = re.compile(r"\W*\d")
_LARGEST = 1e30  # stays finite in float32


def load(file: Path) -> list[Clip]:
    """The speaker and the label come from columns so named, or else from an id in a known corpus's style."""
    rows = sheets.read(file, ["id"])
    headings = [column for row in rows[:1] for column in row.cells if column not in _DESCRIPTIVE]
    columns = tuple(name for name in headings if any(_NUMERIC.match(row[name]) for row in rows))  # not notes
    if rows and not columns:
        raise InputError(f"{file} has neither a path column nor columns of features")
    # Beside decimal points, a comma could only group thousands.
    decimal = "." if any("." in row[column] for row in rows for column in columns) else ","
    clips, speakers = [], dict[str, str]()
    for row in rows:
        where = f"{file}, row {row.number}"
        known = named.identify(row["id"]) or ("", "")
        speaker, label = row["speaker"] or known[0], row["label"] or known[1]
        if not (speaker and label):
            raise InputError(f"{where}: give {row['id']} a speaker and a label, in columns so named")
        values = array("d", [_number(row, column, decimal, where) for column in columns])
        speaker = speakers.setdefault(sheets.key(speaker), speaker)
        clips.append(Clip(Path(row["id"]), speaker, spell(label), file.name, columns, values))
    return clips


def _number(row: sheets.Row, column: str, decimal: str, where: str) -> float:
    with_point = row[column].replace(decimal, ".").replace("\N{MINUS SIGN}", "-")
    try:
        if abs(value := float(with_point)) < _LARGEST:
            return value
    except ValueError:
        pass
    raise InputError(
        f"{where}, column {column}: {row[column]!r} is not a plain number under {_LARGEST:g}"
        " (a file without a path column is read as a feature table)"
    )
