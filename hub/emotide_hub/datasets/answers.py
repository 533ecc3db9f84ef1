"""The table of answers: a row for each questionnaire that a wearer sent."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, select

from emotide.questionnaires.instrument import Option
from emotide_hub.datasets import responses
from emotide_hub.datasets.listing import Entry, listing
from emotide_hub.datasets.selection import Selection
from emotide_hub.days import to_date
from emotide_hub.questionnaires import instruments
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import answers

QUESTIONS = "(each question)"
_COLUMNS = {
    "time_certain": "False if the hub could not check the device's clock.",
    "questionnaire": "The study's name for it.",
    "version": "Changes with its wording.",
    "date": "The day on which it was due.",
    "study_day": "That day, counting enrolment as 1.",
    "score": "The sum of the answers' scores; empty if one is missing.",
    "high": "By the study's threshold at the time, whatever the missing answers.",
    QUESTIONS: "Such as `phq8_q1`: the answer's score, or its text if it has none.",
}


def _column(name: str, place: int) -> str:
    return f"{name}_q{place + 1}"


def _questions(connection: Connection, selection: Selection, _: list[str]) -> dict[str, list[str]]:
    whose = answers.c.participant.in_([person.id for person in selection.participants])
    used = connection.execute(select(answers.c.name, answers.c.instrument).where(whose).distinct()).all()
    known = instruments.load(connection, (version for _, version in used))
    counts = sorted((name, len(known[version].questions)) for name, version in used if version in known)
    return {
        QUESTIONS: [_column(name, place) for name, count in dict(counts).items() for place in range(count)]
    }


def _entries(_: Hub, connection: Connection, person: Row[Any]) -> Iterator[Entry]:
    for row, _instrument, chosen in instruments.answered(connection, person.id):
        cells = {
            "time_certain": row.certain,
            "questionnaire": row.name,
            "version": row.instrument,
            "date": to_date(row.day).isoformat(),
            "study_day": row.study_day,
            "score": row.score,
            "high": row.high,
        }
        cells |= {_column(row.name, place): _value(option) for place, option in enumerate(chosen) if option}
        yield Entry(row.start, row.utc_offset, f"{row.device}:{row.id}", cells)


def _value(option: Option) -> float | str:
    return option.text if option.score is None else option.score


TABLE = listing("answers", "Answers", _COLUMNS, _entries, names=_questions, fhir=responses.resources)
