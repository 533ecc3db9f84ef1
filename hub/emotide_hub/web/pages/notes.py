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
    with validation.field("date"):
        day = days.parse_day(date, "note's date")
    with validation.field("text"):
        text = validation.text(text, "note", MAX_LENGTH, lines=True)
    row = {"participant": participant, "day": day, "text": text, "author": viewer.name}
    with hub.write() as connection:
        if not is_kept(connection, participant):
            raise InputError("this participant has been erased")
        # It comes twice where the answer to the first was lost.
        if not connection.scalar(select(notes.c.id).filter_by(**row).limit(1)):
            connection.execute(insert(notes).values(**row, written_at=hub.now()))


def remove(hub: Hub, viewer: Viewer, participant: int, note: int) -> None:
    statement = delete(notes).filter_by(id=note, participant=participant)
    with hub.write() as connection:
        if not connection.execute(
            statement if viewer.administrator else statement.filter_by(author=viewer.name)
        ).rowcount:
            raise NotFound("that note has been deleted already, or is not yours")
