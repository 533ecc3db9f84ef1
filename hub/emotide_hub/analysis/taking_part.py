"""How far a participant did what the study asked: listening, prompts, questionnaires and teaching."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, bindparam, func, select

from emotide_hub.analysis.calendar import Periods, Stay
from emotide_hub.datasets import windows
from emotide_hub.days import local_day
from emotide_hub.flags import history, teaching
from emotide_hub.flags.shifts import Floats
from emotide_hub.questionnaires import results
from emotide_hub.store import plain, schema

COUNTS = ("prompts_asked", "prompts_answered", "questionnaires_due", "questionnaires_answered")
_prompts, _devices = schema.prompts.c, schema.devices.c
_PROMPTS = (
    select(windows.period_of(schema.prompts, "day"), func.count(), func.count(_prompts.answer))
    .where(_prompts.participant == bindparam("participant"), _prompts.certain)
    .group_by("period")
)
_DEVICES = (
    select(_devices.id, _devices.enrolled_at)
    .where(_devices.participant == bindparam("participant"), _devices.enrolled_at.is_not(None))
    .order_by(_devices.enrolled_at)
)


@dataclass(frozen=True)
class Part:
    """Arrays by period."""

    days: Floats  # in the study
    waking_ms: Floats
    listened_ms: Floats  # of those
    prompts_asked: Floats
    prompts_answered: Floats
    questionnaires_due: Floats
    questionnaires_answered: Floats
    taught: Floats  # of the study's classes, by the period's end

    @classmethod
    def of(
        cls,
        connection: Connection,
        person: Row[Any],
        stay: Stay,
        periods: Periods,
        classes: Sequence[str],
        now: float,
    ) -> "Part":
        days = stay.days
        heard = history.waking(connection, person.id, stay.first, stay.last)
        listened = np.minimum([heard.get(day, 0) for day in days.tolist()], stay.waking_ms)
        prompts = plain.rows(connection, _PROMPTS, participant=person.id)
        prompted, asked, answered = plain.columns(prompts, 3)
        due = results.compliance(connection, [person], now)
        return cls(
            periods.sum(days),
            periods.sum(days, stay.waking_ms),
            periods.sum(days, listened),
            periods.sum(prompted, asked),
            periods.sum(prompted, answered),
            periods.sum([one.day for one in due]),
            periods.sum([one.day for one in due if one.answered]),
            _taught(connection, person, periods, classes),
        )


def _taught(connection: Connection, person: Row[Any], periods: Periods, classes: Sequence[str]) -> Floats:
    """On the latest device to enrol by then: a new one starts untaught."""
    own = connection.execute(_DEVICES, {"participant": person.id}).all()
    since = [local_day(enrolled, person.utc_offset) for _, enrolled in own[1:]]
    in_use = np.array([id for id, _ in own] or [0])[np.searchsorted(since, periods.ends, "right")]
    counts = np.zeros(len(periods))
    for (device, label), one in teaching.load(connection, person.id).items():
        counts += (label in classes) & (in_use == device) & (one.since <= periods.ends)
    return counts
