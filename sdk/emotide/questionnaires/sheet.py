"""Read an instrument from a sheet with a row for each answer: question, answer, score, and instructions."""

import re

from emotide.errors import InputError
from emotide.io import sheets
from emotide.questionnaires.instrument import Instrument, Option, Question

_NUMBER = re.compile(
    r"[+-]?(\d{1,9}([.,]\d{1,2}|\.\d*)?|\.\d+)([eE][+-]?\d\d?)?"
)  # not 1,000, which has two readings


def parse(data: bytes, title: str, name: str) -> Instrument:
    """An empty question is the one above, as in merged cells."""
    sheet = sheets.parse(data, ["answer"], name=name)
    if missing := [column for column in ("question", "score") if column not in sheet.columns]:
        raise InputError(
            f"{name} needs the columns question, answer and score; missing: {', '.join(missing)}"
        )
    asked: dict[str, tuple[str, list[Option], list[str]]] = {}  # its text, options and instructions
    for row in sheet:
        if (key := sheets.key(row["question"])) and key != next(reversed(asked), None):
            if key in asked:
                raise InputError(f"{name}, row {row.number}: keep the answers to one question together")
            asked[key] = row["question"], [], []
        if not asked:
            raise InputError(f"{name}, row {row.number}: the question is empty")
        _, options, before = next(reversed(asked.values()))
        options.append(Option(row["answer"], _score(row, name)))
        before += filter(None, [row["instructions"]])
    questions = (
        Question(f"q{number}", text, tuple(options), tuple(dict.fromkeys(before)))
        for number, (text, options, before) in enumerate(asked.values(), 1)
    )
    return Instrument(title, tuple(questions))


def _score(row: sheets.Row, name: str) -> float | None:
    text = row["score"].replace("\N{MINUS SIGN}", "-")
    if text and not _NUMBER.fullmatch(text):
        raise InputError(f"{name}, row {row.number}: the score {text[:40]!r} is not a number")
    return float(text.replace(",", ".")) if text else None
