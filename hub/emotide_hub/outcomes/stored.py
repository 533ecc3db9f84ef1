"""The attributes and scores that the hub holds, and their table."""

from collections.abc import Collection, Iterator
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, select

from emotide_hub.datasets.listing import Entry, listing
from emotide_hub.outcomes.values import Value, shown
from emotide_hub.store import plain
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import outcomes

_own = outcomes.c
_WHOSE = _own.participant == bindparam("participant")
_SCORES = select(_own.day, _own.name, _own.score).where(
    _WHOSE, _own.day.between(bindparam("first"), bindparam("last"))
)
_ATTRIBUTES = select(_own.name, _own.text).where(_WHOSE, _own.day.is_(None))
_COLUMNS = {
    "date": "The score's day; empty for an attribute, which starts at the first invite.",
    "name": "The score or attribute.",
    "value": "Its number or text.",
    "redcap_event": "REDCap's event and repeat, if it came with them.",
}


def row_of(one: Value) -> dict[str, Any]:
    score, text = (None, one.value) if one.day is None else (one.value, None)
    return {"name": one.name, "day": one.day, "event": one.event, "score": score, "text": text}


def value_of(row: Row[Any]) -> float | str:
    return row.text if row.day is None else row.score


def kinds(connection: Connection, participants: Collection[int]) -> dict[str, Literal["score", "attribute"]]:
    """By name, in order, what these participants have."""
    query = select(_own.name, _own.day.is_(None)).where(_own.participant.in_(participants)).distinct()
    found = sorted(connection.execute(query).all())
    return {name: "attribute" if undated else "score" for name, undated in found}


def scores(connection: Connection, participant: int, first: int, last: int) -> list[tuple[int, str, float]]:
    """Day, name and score."""
    return plain.rows(connection, _SCORES, participant=participant, first=first, last=last)


def attributes(connection: Connection, participant: int) -> dict[str, float | str | None]:
    found = connection.execute(_ATTRIBUTES, {"participant": participant})
    return {name: shown(text) for name, text in sorted(found)}


def _entries(_: Hub, connection: Connection, person: Row[Any]) -> Iterator[Entry]:
    for row in connection.execute(select(outcomes).filter_by(participant=person.id)):
        cells = {"name": row.name, "value": shown(value_of(row)), "redcap_event": row.event or None}
        if row.day is None:
            yield Entry(person.created_at, person.utc_offset or 0, row.name, cells)
        else:
            yield Entry.on(row.day, person, f"{row.name} {row.event}", cells)


TABLE = listing("outcomes", "Outside outcomes", _COLUMNS, _entries)
