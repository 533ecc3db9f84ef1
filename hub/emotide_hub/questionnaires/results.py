"""Scores by day, and which of the questionnaires that were due have been answered."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, Integer, Row, bindparam, func, select

from emotide.protocol.zones import offset_at
from emotide.questionnaires.schedule import Form, Window
from emotide_hub import days
from emotide_hub.enrolment import zones
from emotide_hub.questionnaires import plans
from emotide_hub.store import plain
from emotide_hub.store.schema import answers, devices

# Built once: the analysis table runs them for every participant.
_IDS = bindparam("ids", type_=Integer, expanding=True)
_SCORES = (
    select(*answers.c["participant", "name", "day", "score", "high"])
    .where(answers.c.participant.in_(_IDS), answers.c.day.between(bindparam("first"), bindparam("last")))
    .order_by(*answers.c["participant", "start", "id"])
)
_GIVEN = select(*answers.c["participant", "name", "study_day", "day"]).where(answers.c.participant.in_(_IDS))
_ENROLLED = (
    select(devices.c.participant, func.min(devices.c.enrolled_at))
    .where(devices.c.participant.in_(_IDS))
    .group_by(devices.c.participant)
)


class Score(Struct, frozen=True, gc=False):
    participant: int
    instrument: str  # the study's name for it
    day: int  # on which it was due
    score: float | None
    high: bool


class Due(Struct, frozen=True, gc=False):
    participant: int
    instrument: str
    day: int
    answered: bool


class ScoreRange(NamedTuple):
    title: str
    least: float
    most: float
    high: float | None


def scores(
    connection: Connection, participants: Collection[int], first_day: int = 0, last_day: int = 2**31 - 1
) -> list[Score]:
    """By participant, and in the order in which they were given."""
    values = {"ids": list(participants), "first": first_day, "last": last_day}
    rows = plain.rows(connection, _SCORES, **values)
    return [Score(id, name, day, score, bool(high)) for id, name, day, score, high in rows]


def scales(connection: Connection, study: int) -> dict[str, ScoreRange]:
    """Of each scored questionnaire that the study has ever asked, as it last did."""
    return {
        form.name: ScoreRange(form.instrument.title, *span, form.high_from)
        for _, form in plans.history(connection, study)
        if (span := form.instrument.span)
    }


def compliance(connection: Connection, people: Sequence[Row[Any]], now: float) -> list[Due]:
    """Each questionnaire that was answered, or whose window closed while the participant took part."""
    ids = [person.id for person in people]
    histories = {study: plans.history(connection, study) for study in {person.study for person in people}}
    enrolled = dict(plain.rows(connection, _ENROLLED, ids=ids))
    given: dict[int, dict[tuple[str, int], int]] = defaultdict(dict)
    for id, name, study_day, day in plain.rows(connection, _GIVEN, ids=ids):
        given[id][name, study_day] = day
    found = []
    for person in people:
        if person.erased_at is None and enrolled.get(person.id) is not None:
            closed = _closed(person, enrolled[person.id], histories[person.study], now)
            id, own = person.id, given[person.id]
            due = {(name, window.study_day): window.day for name, window in closed} | own
            found += [Due(id, key[0], day, key in own) for key, day in due.items()]
    return found


def _closed(
    person: Row[Any], enrolled: float, history: list[tuple[Row[Any], Form]], now: float
) -> Iterator[tuple[str, Window]]:
    zone = zones.of(person.zone, person.utc_offset)

    def wall(at: float) -> float:
        return at + 60 * offset_at(zone, at)

    first_day = int(wall(enrolled) // days.DAY)
    left = min(now, person.ends_at or math.inf, person.withdrawn_at or math.inf)
    for row, form in history:
        end = wall(min(left, row.until or math.inf))
        for window in form.schedule.windows(first_day, wall(max(enrolled, row.since)), end):
            if window.closes <= end:
                yield form.name, window
