"""What the flags are worked out from: a participant's verified speech at certain times, day by day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from emotide.measures import MEASURES
from emotide.protocol.wire import Bridge
from emotide_hub import days
from emotide_hub.datasets.windows import on_days, total
from emotide_hub.flags import heard, teaching
from emotide_hub.flags.teaching import Teaching
from emotide_hub.store import plain, schema

WAKING_HOURS = range(8, 22)
WAKING_MS = len(WAKING_HOURS) * 3_600_000
_hours = schema.coverage_hours.c
_WAKING = (
    select(_hours.day, total(_hours.duration_ms))
    .where(
        _hours.participant == bindparam("participant"),
        _hours.day.between(bindparam("first"), bindparam("last")),
    )
    .where(
        _hours.hour.between(WAKING_HOURS[0], WAKING_HOURS[-1]), _hours.state == "listening", _hours.certain
    )
    .group_by(_hours.day)
)

# day, device, model, round, label ("" where the model abstained), estimates, speech_ms, sum of noise_db,
# weighed, error_ms, weight_ms: see the table speech_days
Slice = tuple[int, int, str, int, str, int, int, int, int, int, int]


@dataclass
class History:
    first: int  # local days, both included
    last: int
    slices: Sequence[Slice] = ()
    bridges: Sequence[tuple[int, Bridge]] = ()  # each with its device, in order of round, then time
    waking_ms: dict[int, int] = field(default_factory=dict)  # by day: listened in WAKING_HOURS
    reports: Sequence[tuple[int, str]] = ()  # day, label
    taught: Mapping[tuple[int, str], Teaching] = field(default_factory=dict)  # by device and class
    measures: Sequence[Sequence[Any]] = ()  # day, device, method and the sums of the table measure_days


def load(connection: Connection, participant: int, first: int, last: int) -> History:
    speech, reports = schema.speech_days.c, schema.reports
    own = speech.participant == participant, speech.day.between(first, last), speech.certain
    slices = heard.slices(connection, participant, first, last)

    # A day with unverified speech had no voice profile, so its verified minutes say nothing.
    unverified = set(connection.scalars(select(speech.day).where(*own, ~speech.verified).distinct()))
    listened = {
        day: ms for day, ms in waking(connection, participant, first, last).items() if day not in unverified
    }

    answers = select(reports.c.start, reports.c.utc_offset, reports.c.label)
    answers = answers.where(*on_days(reports, participant, first, last), reports.c.source != "setup")
    told = [
        (days.local_day(start, offset), label) for start, offset, label in plain.rows(connection, answers)
    ]

    bridged = heard.bridges(connection, participant, first)

    voice = schema.measure_days.c
    query = select(*voice["day", "device", "method", "turns", "speech_ms", "noise_db", *MEASURES])
    query = query.where(voice.participant == participant, voice.day.between(first, last), voice.certain)
    measures = connection.execute(query).all()

    begins = min(
        [*(row[0] for row in measures), *(row[0] for row in slices), *listened, *(day for day, _ in told)],
        default=last,
    )
    return History(
        begins, last, slices, bridged, listened, told, teaching.load(connection, participant), measures
    )


def waking(connection: Connection, participant: int, first: int, last: int) -> dict[int, int]:
    """By day, the milliseconds of WAKING_HOURS for which a device listened."""
    return dict(plain.rows(connection, _WAKING, participant=participant, first=first, last=last))


def sums(connection: Connection, participant: int, today: int) -> list[int]:
    """Numbers that change whenever the records from before `today` do."""
    speech, listening, voice = schema.speech_days.c, schema.coverage_days.c, schema.measure_days.c
    queries = [
        select(total(column)).where(table.participant == participant, table.day < today)
        for table, column in (
            (speech, speech.estimates),
            (listening, listening.duration_ms),
            (voice, voice.turns),
        )
    ]
    for table in (schema.reports.c, schema.prompts.c, schema.bridges.c):
        earlier = table.start + 60 * table.utc_offset < today * days.DAY
        queries.append(select(func.count()).where(table.participant == participant, earlier))
    queries.append(select(func.count()).where(schema.tombstones.c.participant == participant))
    return [
        value or 0
        for value in connection.execute(select(*(query.scalar_subquery() for query in queries))).one()
    ]
