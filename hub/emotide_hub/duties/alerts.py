"""The alerts that stand now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from emotide_hub import days
from emotide_hub.duties import retention
from emotide_hub.enrolment import devices
from emotide_hub.flags import acknowledgements, overviews
from emotide_hub.store import schema
from emotide_hub.store.schema import answers, participants
from emotide_hub.wording import lasting

SCORE_DAYS = 30  # for which a high score is listed
_LAST_CALL = 7 * days.DAY  # before an erasure, when it is told again


@dataclass(frozen=True)
class Alert:
    participant: int
    title: str
    sentence: str
    keys: Sequence[str]  # it is new to someone who has been told of none of them
    erases: bool = False


def standing(connection: Connection, where: ColumnElement[bool], now: float) -> list[Alert]:
    """Of the participants that meet `where`, the most pressing kinds first."""
    where &= participants.c.erased_at.is_(None)
    people = connection.execute(select(participants).where(where).order_by(participants.c.code)).all()
    return [
        *_high_scores(connection, where, now),
        *_flags(connection, people, where, now),
        *_requests(people),
        *_expiries(connection, where, now),
        *_silences(connection, where, now),
    ]


def _high_scores(connection: Connection, where: ColumnElement[bool], now: float) -> Iterator[Alert]:
    whose = answers.c.participant.in_(select(participants.c.id).where(where))
    recent = ~answers.c.certain | (answers.c.start > now - SCORE_DAYS * days.DAY)
    for row in connection.execute(
        select(answers).where(whose, answers.c.high, recent).order_by(answers.c.start.desc())
    ):
        sentence = f"They answered {row.name} for {days.spoken(row.day)}."
        yield Alert(row.participant, "High score", sentence, [f"score {row.device} {row.id}"])


def _flags(
    connection: Connection, people: Sequence[Row[Any]], where: ColumnElement[bool], now: float
) -> Iterator[Alert]:
    seen = acknowledgements.load(connection, where)
    for participant, cached in overviews.cached(connection, people, where, now).items():
        for flag in cached.overview.flags if cached.overview else ():
            if not acknowledgements.of(flag, seen[participant]):
                # A late upload moves the day on which it was raised, so any day of its shift names it.
                keys = [
                    f"flag {flag.kind} {day}" for day in (flag.raised, *range(flag.since, flag.until + 1))
                ]
                yield Alert(participant, flag.title, flag.sentence, keys)


def _requests(people: Sequence[Row[Any]]) -> Iterator[Alert]:
    for person in people:
        if at := person.erasure_requested_at:
            yield Alert(person.id, "Asked for erasure", "An administrator carries it out.", [f"request {at}"])


def _expiries(connection: Connection, where: ColumnElement[bool], now: float) -> Iterator[Alert]:
    for expiry in retention.warned(connection, where):
        at = expiry.earliest(now)
        day = days.spoken(days.local_day(at, 0), year=True)
        sentence = f"The study's retention period erases them, not before {day}."
        key = f"expiry {expiry.terms} {expiry.warned} {at - now <= _LAST_CALL}"
        yield Alert(expiry.person.id, "To be erased", sentence, [key], erases=True)


def _silences(connection: Connection, where: ColumnElement[bool], now: float) -> Iterator[Alert]:
    taking_part = (
        participants.c.withdrawn_at.is_(None),
        participants.c.ends_at.is_(None) | (participants.c.ends_at > now),
    )
    for device in connection.execute(select(schema.devices).join(participants).where(where, *taking_part)):
        if devices.status(device, now) == "active" and (quiet := devices.silence(device, now)):
            key = f"silence {device.id} {device.last_contact}"
            yield Alert(device.participant, "Silent device", f"Not heard from for {lasting(quiet)}.", [key])
