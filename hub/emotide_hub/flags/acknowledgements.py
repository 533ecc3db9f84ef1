"""Which flags a clinician has seen."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from emotide_hub.flags import overviews
from emotide_hub.flags.detection import Flag
from emotide_hub.staff.viewer import NotFound
from emotide_hub.store import database
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import acknowledgements, participants


def load(connection: Connection, where: ColumnElement[bool]) -> dict[int, list[Row[Any]]]:
    """By participant, for those who meet `where`."""
    found = defaultdict(list)
    for row in connection.execute(select(acknowledgements).join(participants).where(where)):
        found[row.participant].append(row)
    return found


def of(flag: Flag, rows: Iterable[Row[Any]]) -> Row[Any] | None:
    return next((row for row in rows if _is(flag, row.kind, row.raised)), None)


def _is(flag: Flag, kind: str, raised: int) -> bool:
    """A late upload moves the day on which a flag was raised, so any day of its shift names it."""
    return flag.kind == kind and flag.since <= raised <= flag.until


def add(hub: Hub, person: Row[Any], kind: str, raised: int, author: str) -> None:
    flags = overviews.current(hub, person).flags
    if not any(_is(flag, kind, raised) for flag in flags):
        raise NotFound("that flag is no longer raised: reload the page")
    row = {"participant": person.id, "kind": kind, "raised": raised, "author": author, "at": hub.now()}
    with hub.write() as connection:
        if overviews.is_kept(connection, person.id):
            connection.execute(
                database.insert(connection, acknowledgements).values(row).on_conflict_do_nothing()
            )
