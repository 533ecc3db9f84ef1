"""Erasing each participant a set time after their part ended, and never before staff have been warned.

The calendar says when a warning is due. How long it has stood is counted in the hub's uptime instead, so that
no wrong clock cuts it short. Any change to what it rests on, and any restore, starts it again.
"""

import math
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, select, true, update

from emotide_hub.days import DAY
from emotide_hub.enrolment import participants as people
from emotide_hub.flags.usage import ending
from emotide_hub.staff import audit
from emotide_hub.store import database, ledger, uptime
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import participants, retention_warnings, studies

WARNING_DAYS = 30
PERIODS = range(1, 36_526)  # days
_WARNING_SECONDS = WARNING_DAYS * DAY + uptime.LONGEST_STEP  # the uptime that a warning starts at may lag


@dataclass(frozen=True)
class Expiry:
    person: Row[Any]
    due_at: float
    terms: str
    warned: float | None  # the uptime at which the warning began
    wait: float  # seconds that the warning must still stand

    def earliest(self, now: float) -> float:
        return max(self.due_at, now + self.wait)


def expiries(connection: Connection, where: ColumnElement[bool]) -> list[Expiry]:
    """Of those who meet `where`, have an end, and are in a study with a period. The soonest come first."""
    warning = retention_warnings.c
    query = select(participants, studies.c.retention_days, warning.terms, warning.uptime)
    query = query.join_from(participants, studies).outerjoin(retention_warnings)
    kept = studies.c.retention_days.is_not(None), participants.c.erased_at.is_(None)
    found, passed = [], uptime.read(connection)
    for row in connection.execute(query.where(where, *kept)):
        if (due_at := ending(row) + row.retention_days * DAY) < math.inf:
            terms = f"{row.study} {due_at}"
            warned = row.uptime if row.terms == terms else None
            wait = _WARNING_SECONDS - (0 if warned is None else passed - warned)
            found.append(Expiry(row, due_at, terms, warned, wait))
    return sorted(found, key=lambda expiry: (expiry.due_at, expiry.person.id))


def warned(connection: Connection, where: ColumnElement[bool]) -> list[Expiry]:
    if not connection.scalar(select(func.count()).select_from(retention_warnings)):
        return []  # as on most days, and every page asks
    standing = participants.c.id.in_(select(retention_warnings.c.participant).correlate(None))
    return [expiry for expiry in expiries(connection, where & standing) if expiry.warned is not None]


def near_under(connection: Connection, study: int, days: int | None, now: float) -> int:
    """How many of the study's participants that period would have a warning for."""
    kept = connection.execute(select(participants).filter_by(study=study, erased_at=None))
    return sum(_is_near(ending(person) + days * DAY, now) for person in kept) if days else 0


def _is_near(due_at: float, now: float) -> bool:
    return now >= due_at - WARNING_DAYS * DAY


def set_period(hub: Hub, study: int, days: int | None) -> None:
    with hub.write() as connection:
        connection.execute(update(studies).filter_by(id=study).values(retention_days=days))
    renew_warnings(hub)


def renew_warnings(hub: Hub) -> None:
    """Begin those that are due, and drop those that no longer are."""
    with hub.write() as connection:
        near = [expiry for expiry in expiries(connection, true()) if _is_near(expiry.due_at, hub.now())]
        standing = [expiry.person.id for expiry in near if expiry.warned is not None]
        connection.execute(
            delete(retention_warnings).where(retention_warnings.c.participant.not_in(standing))
        )
        since = uptime.read(connection)
        add = database.insert(connection, retention_warnings).on_conflict_do_nothing()
        for expiry in near:
            if expiry.warned is None:
                connection.execute(add.values(participant=expiry.person.id, terms=expiry.terms, uptime=since))


def erase_next(hub: Hub) -> str | None:
    """Erase one participant whose period and warning have both run out, and give their code."""

    def ripe(connection: Connection, where: ColumnElement[bool]) -> Row[Any] | None:
        now = hub.now()
        over = (each for each in warned(connection, where) if each.wait <= 0 and each.due_at <= now)
        return next((each.person for each in over), None)

    with hub.read() as connection:
        person = ripe(connection, true())
    if person is None:
        return None
    with hub.write() as connection:
        # Asked again under lock, since someone may be saving a longer period or a later last day.
        people.find(connection, person.code, lock=True)
        connection.execute(select(studies.c.id).filter_by(id=person.study).with_for_update(read=True))
        if ripe(connection, participants.c.id == person.id) is None:
            return None
        people.purge(connection, person.id, hub.now())
        ledger.note(hub, connection, person.id)
    database.drop_traces(hub.engine)
    audit.record_duty(hub, "erase participant", person.code, "the retention period is over", [person.code])
    return person.code
