"""The table of clinicians' notes."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, select

from emotide_hub.datasets.listing import Entry, listing
from emotide_hub.days import iso
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import notes

_COLUMNS = {
    "date": "The day that it is about.",
    "text": "What a clinician wrote.",
    "author": "Their account.",
    "written": "When, in ISO 8601 UTC.",
}


def _entries(_: Hub, connection: Connection, person: Row[Any]) -> Iterator[Entry]:
    for row in connection.execute(select(notes).filter_by(participant=person.id)):
        cells = {"text": row.text, "author": row.author, "written": iso(row.written_at)}
        yield Entry.on(row.day, person, f"{row.id:010}", cells)


TABLE = listing("notes", "Notes", _COLUMNS, _entries, allowed=lambda viewer: viewer.reads_notes)
