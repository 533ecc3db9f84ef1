"""Clinicians' dated notes on a participant."""

from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from emotide.errors import InputError
from emotide_hub import days, validation
from emotide_hub.flags.overviews import is_kept
from emotide_hub.staff.viewer import NotFound, Viewer
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import notes

MAX_LENGTH = 2_000


def listed(connection: Connection, participant: int) -> list[Row[Any]]:
    return list(
        connection.execute(select(notes).filter_by(participant=participant).order_by(notes.c.day, notes.c.id))
    )


def add(hub: Hub, viewer: Viewer, participant: int, date: str, text: str) -> None:
    row = {
        "day": days.parse_day(date, "note's date"),
        "text": validation.text(text, "note", MAX_LENGTH, lines=True),
    }
    with hub.write() as connection:
        if not is_kept(connection, participant):
            raise InputError("this participant has been erased")
        connection.execute(
            insert(notes).values(**row, participant=participant, author=viewer.name, written_at=hub.now())
        )


def remove(hub: Hub, viewer: Viewer, participant: int, note: int) -> None:
    statement = delete(notes).filter_by(id=note, participant=participant)
    with hub.write() as connection:
        if not connection.execute(
            statement if viewer.administrator else statement.filter_by(author=viewer.name)
        ).rowcount:
            raise NotFound("you have no such note")
