"""Whose data a request asks for, and from when."""

import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from emotide.errors import InputError
from emotide_hub import days
from emotide_hub.enrolment import studies
from emotide_hub.staff.viewer import NotFound, Viewer
from emotide_hub.store import schema

_AT_ONCE = 1_000  # participants in one query


@dataclass(frozen=True)
class Bound:
    seconds: float
    local: bool  # on the wearer's clock

    def instant(self, utc_offset: int) -> float:
        return self.seconds - 60 * utc_offset if self.local else self.seconds


@dataclass(frozen=True)
class Selection:
    participants: list[Row[Any]]
    since: Bound
    before: Bound
    unverified: bool | None = None  # whether such speech counts; by default it is in raw rows alone

    @classmethod
    def of(
        cls,
        connection: Connection,
        viewer: Viewer,
        participant: str | None,
        study: str | None,
        since: str | None = None,
        before: str | None = None,
        unverified: bool | None = None,
    ) -> "Selection":
        if (participant is None) == (study is None):
            raise InputError("name either a participant or a study")
        if participant is not None:
            people = [viewer.participant(connection, participant)]
        else:
            people = viewer.participants(connection, schema.studies.c.name == study)
            exists = connection.scalar(select(schema.studies.c.id).where(schema.studies.c.name == study))
            if not people and not (exists and viewer.administrator):
                raise NotFound(f"you have no study {str(study)[:64]!r}")
        first = Bound(*days.parse_time(since, "since")) if since else Bound(-1e11, False)
        last = Bound(*days.parse_time(before, "before")) if before else Bound(1e11, False)
        if first.seconds >= last.seconds + days.MAX_OFFSET * (first.local != last.local):
            raise InputError("since must be earlier than before")
        return cls(people, first, last, unverified)

    @property
    def days(self) -> tuple[int, int]:
        """The first and last local day that the range can touch."""
        return days.local_day(self.since.seconds, 0) - 1, days.local_day(self.before.seconds, 0) + 1

    @property
    def span(self) -> tuple[float, float]:
        """The earliest and latest Unix time that the range can hold."""
        widest = days.MAX_OFFSET // 60
        return self.since.instant(widest), self.before.instant(-widest)

    def holds(self, start: float, utc_offset: int) -> bool:
        return self.since.instant(utc_offset) <= start < self.before.instant(utc_offset)

    def classes(self, connection: Connection) -> list[str]:
        """The study's classes, then any others that these participants' records hold."""
        found: list[str] = []
        for study in sorted({person.study for person in self.participants}):
            found += study_classes(connection, study)
        others: set[str] = set()
        estimates, sums, reports = schema.estimates.c, schema.speech_days.c, schema.reports.c
        own = (
            select(estimates.probabilities).where(estimates.participant == schema.participants.c.id).limit(1)
        )
        ends = select(
            *(own.order_by(order).scalar_subquery() for order in (estimates.start, estimates.start.desc()))
        )
        for at in range(0, len(self.participants), _AT_ONCE):
            ids = [person.id for person in self.participants[at : at + _AT_ONCE]]
            for table in (sums, reports):
                others.update(
                    connection.scalars(select(table.label).where(table.participant.in_(ids)).distinct())
                )
            # A class that never won is named only among the probabilities.
            for pair in connection.execute(ends.where(schema.participants.c.id.in_(ids))):
                others.update(name for text in pair if text for name in json.loads(text))
        return list(dict.fromkeys(found + sorted(others - {""})))


def study_classes(connection: Connection, study: int) -> tuple[str, ...]:
    return studies.settings_of(connection, study).classes
