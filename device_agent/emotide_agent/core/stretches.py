"""The outbox's notes on the clocks, and the origins that `dating` makes of them."""

import secrets
import sqlite3
from contextlib import suppress

import msgspec

from emotide_agent.core import dating
from emotide_agent.core.dating import Look, Stretch

LATEST = 2**43 - 1  # of the wire's instants
_decoder = msgspec.json.Decoder(Stretch)


def note(database: sqlite3.Connection, look: Look) -> tuple[str, Stretch]:
    """Give the present stretch, and its id."""
    id, previous = next(iter(_load(database, 1).items()), ("", None))
    if previous is not None and previous.boot == look.boot:
        stretch = dating.see(previous, look)
    else:
        id, stretch = _new_id(), dating.begin(look, previous)
    if stretch != previous:
        _save(database, id, stretch)
        if stretch.hub is None:
            _set_origin(database, id, origin(database, look), False)
    return id, stretch


def origin(database: sqlite3.Connection, look: Look) -> int:
    """Of this boot: by the hub's clock once it has heard that, and never before the hub was last heard."""
    for stretch in _load(database, 1).values():
        if stretch.boot == look.boot and stretch.hub is not None:
            return stretch.hub
    (heard,) = database.execute("SELECT heard_ms FROM hub").fetchone()
    return min(max(look.wall, heard), LATEST)


def hear(database: sqlite3.Connection, look: Look, hub_now: int, sent: int, received: int) -> bool:
    """Take in the hub's time. True where it has stepped, or changes the dating of records that were sent."""
    id, before = note(database, look)
    after, *stepped = dating.hear(before, hub_now, sent, received)
    if after == before and not stepped:
        return False
    _save(database, id, after)
    if stepped:
        old, id = id, _new_id()
        _save(database, id, *stepped)
        database.execute("UPDATE records SET boot = ? WHERE boot = ? AND settled_ms IS NULL", (id, old))

    news, stretches = bool(stepped), _load(database)
    known = {row[0]: row[1:] for row in database.execute("SELECT id, origin_ms, anchored FROM boots")}
    for name, (start, certain) in zip(stretches, dating.date(list(stretches.values())), strict=True):
        was, anchored = known.get(name, (None, None))
        if name == id or was is None:
            _set_origin(database, name, start, certain)
        elif certain != anchored or abs(start - was) > dating.AGREE:
            _set_origin(database, name, start, certain)
            database.execute("UPDATE boots SET redated = 1 WHERE id = ?", (name,))
            resend = "UPDATE records SET settled_ms = NULL WHERE boot = ? AND settled_ms IS NOT NULL"
            news |= database.execute(resend, (name,)).rowcount > 0
    return news


def fix(database: sqlite3.Connection, origin_ms: int) -> str:
    """The id of an origin that was stated, and that no clock revises."""
    _set_origin(database, id := _new_id(), origin_ms, True)
    return id


def _new_id() -> str:
    return secrets.token_hex(8)


def _load(database: sqlite3.Connection, latest: int = -1) -> dict[str, Stretch]:
    """Oldest first, without those that have rotted on the disk."""
    query = "SELECT id, CAST(notes AS BLOB) FROM stretches ORDER BY rowid DESC LIMIT ?"
    found = {}
    for id, notes in reversed(database.execute(query, (latest,)).fetchall()):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            found[id] = _decoder.decode(notes)
    return found


def _save(database: sqlite3.Connection, id: str, stretch: Stretch) -> None:
    statement = "INSERT INTO stretches VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET notes = excluded.notes"
    database.execute(statement, (id, msgspec.json.encode(stretch)))


def _set_origin(database: sqlite3.Connection, id: str, origin_ms: int, anchored: bool) -> None:
    statement = """INSERT INTO boots (id, origin_ms, anchored) VALUES (?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET origin_ms = excluded.origin_ms, anchored = excluded.anchored"""
    database.execute(statement, (id, min(max(origin_ms, -LATEST), LATEST), anchored))
