"""Records on their way to the hub, and those of the last 30 days in case the hub loses them."""

import itertools
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec

from emotide.errors import InputError
from emotide.protocol import wire
from emotide.protocol.envelope import Rejected, decode_body
from emotide_agent.core import stretches
from emotide_agent.core.storage import Database
from emotide_agent.core.time import Time

KEEP_MS = 30 * 86_400_000
HELD = 2**62  # `settled_ms` of a refused record, which is neither unsent nor ever old enough to delete
_REFUSED = f"""SELECT CAST(refusal AS BLOB), count(*) FROM records
    WHERE settled_ms = {HELD} AND run = coalesce(?, run) GROUP BY 1 ORDER BY 2 DESC LIMIT 9"""
_INTO = "INSERT INTO records (boot, run, number, monotonic_ms, utc_offset, body, note)"
_INSERT = f"{_INTO} VALUES (?, ?, ?, ?, ?, ?, ?)"
_BESIDE = (
    f"{_INTO} SELECT boot, ?, ?, monotonic_ms, utc_offset, ?, NULL FROM records WHERE run = ? AND number = ?"
)
_DROP_NOTE = "UPDATE records SET note = NULL WHERE run = ? AND number = ?"


@dataclass(frozen=True, slots=True)
class Kept:
    id: str
    start: float  # Unix seconds
    utc_offset: int  # minutes
    body: wire.Body


@dataclass(frozen=True, slots=True)
class Noted:
    """A record with a note, which never leaves the device."""

    run: str
    number: int
    start: float  # Unix seconds
    utc_offset: int  # minutes
    guessed_by: str | None  # the origin behind that time, unless it is certain
    note: bytes


@dataclass(frozen=True)
class Taken:
    """A recording whose records have been kept."""

    run: str
    start: float  # Unix seconds


class Outbox:
    def __init__(self, database: Database, time: Time) -> None:
        self.run = secrets.token_hex(8)
        self._numbers = itertools.count()
        self._database, self._time = database, time
        self._gathered: list[tuple[str, int, int, int, bytes, bytes | None]] | None = None
        self._stated: float | None = None  # the origin of the recording that is being gathered

    @property
    def unsent(self) -> int:
        return self._database.run(count_unsent)

    def refused(self, run: str | None = None) -> dict[str, int]:
        """How many records the hub has refused, by reason. They are kept, and offered again by `retry`."""
        return self._database.run(lambda database: count_refused(database, run))

    def awaits(self, body: wire.Body) -> bool:
        """A record with just this body has yet to be stored by the hub."""
        query = f"SELECT 1 FROM records WHERE (settled_ms IS NULL OR settled_ms = {HELD}) AND body = ?"
        encoded = msgspec.msgpack.encode(body)
        return self._database.run(lambda database: database.execute(query, (encoded,)).fetchone()) is not None

    def retry(self) -> None:
        self._database.run(_retry)

    def add(self, body: wire.Body, at: float | None = None, note: bytes | None = None) -> str:
        """Keep a record that starts `at` on the monotonic clock, or now, and give its id."""
        at = self._time.monotonic if at is None else at
        record = wire.Record(
            next(self._numbers),
            round(at * 1000),
            self._time.utc_offset(self._time.date(at) if self._stated is None else self._stated + at),
            msgspec.Raw(msgspec.msgpack.encode(body)),
        )
        try:
            msgspec.msgpack.decode(msgspec.msgpack.encode(record), type=wire.Record)
            msgspec.msgpack.decode(record.body, type=wire.Body)
        except msgspec.ValidationError as error:
            raise InputError(f"the hub would refuse this {type(body).__name__}: {error}") from None
        row = (self.run, record.number, record.monotonic_ms, record.utc_offset, bytes(record.body), note)
        if self._gathered is None:
            self._database.run(lambda database: database.execute(_INSERT, (self._stretch(database), *row)))
        else:
            self._gathered.append(row)
        return wire.record_id(self.run, record.number)

    def noted(self) -> list[Noted]:
        """Oldest first."""
        query = """SELECT run, number, (origin_ms + monotonic_ms) / 1000.0 AS start, utc_offset,
                CASE WHEN NOT anchored THEN boot END, CAST(note AS BLOB)
            FROM records JOIN boots ON boot = id WHERE note IS NOT NULL ORDER BY start"""
        return [
            Noted(*row) for row in self._database.run(lambda database: database.execute(query).fetchall())
        ]

    def replace_notes(self, records: list[Noted], body: wire.Body | None) -> None:
        """Drop theirs, and in the same transaction keep a record that is timed like the last of them."""
        keys = [(record.run, record.number) for record in records]
        row = body and (self.run, next(self._numbers), msgspec.msgpack.encode(body), *keys[-1])

        def replace(database: sqlite3.Connection) -> None:
            database.executemany(_DROP_NOTE, keys)
            if row:
                database.execute(_BESIDE, row)

        self._database.run(replace)

    def drop_note(self, record: str) -> None:
        self._database.run(lambda database: database.execute(_DROP_NOTE, record.split("-")))

    def drop_notes(self) -> None:
        statement = "UPDATE records SET note = NULL WHERE note IS NOT NULL"
        self._database.run(lambda database: database.execute(statement))

    def taken(self, digest: bytes) -> Taken | None:
        query = "SELECT run, start_ms / 1000.0 FROM recordings WHERE digest = ?"
        found = self._database.run(lambda database: database.execute(query, (digest,)).fetchone())
        return Taken(*found) if found else None

    @contextmanager
    def taking(self, digest: bytes, at: float, stated: float | None) -> Iterator[None]:
        """Keep all that is added from a recording, or on an error none of it.

        It starts `at` on the monotonic clock, which is the Unix time `stated`, if one is.
        """
        rows = self._gathered = []
        origin = self._stated = None if stated is None else stated - at
        try:
            yield
        finally:
            self._gathered = self._stated = None
        start_ms = round((self._time.date(at) if stated is None else stated) * 1000)

        def insert(database: sqlite3.Connection) -> None:
            id = self._stretch(database) if origin is None else stretches.fix(database, round(origin * 1000))
            database.executemany(_INSERT, ((id, *row) for row in rows))
            database.execute("INSERT INTO recordings VALUES (?, ?, ?)", (digest, self.run, start_ms))

        self._database.run(insert)

    def since(self, start: float) -> list[Kept]:
        """The records from a Unix time on, oldest first, without those that were taken back."""
        query = """SELECT run, number, origin_ms + monotonic_ms AS start, utc_offset, body
            FROM records JOIN boots ON boot = id WHERE start >= ? ORDER BY start"""
        kept = []
        for run, number, start_ms, offset, body in self._database.run(
            lambda database: database.execute(query, (start * 1000,)).fetchall()
        ):
            try:
                kept.append(Kept(wire.record_id(run, number), start_ms / 1000, offset, decode_body(body)))
            except Rejected:
                continue
        undone = {record.body.target for record in kept if isinstance(record.body, wire.Tombstone)}
        return [each for each in kept if each.id not in undone and not isinstance(each.body, wire.Tombstone)]

    def oldest(self, limit: int) -> list[wire.Series]:
        """Unsent records. Those of this boot wait until it is anchored, so that they are timed right."""
        query = """SELECT run, coalesce(origin_ms, 0), anchored, redated,
                number, monotonic_ms, utc_offset, body
            FROM records LEFT JOIN boots ON boot = id WHERE settled_ms IS NULL AND (anchored OR boot != ?)
            ORDER BY records.rowid LIMIT ?"""
        rows = self._database.run(
            lambda database: database.execute(query, (self._stretch(database), limit)).fetchall()
        )
        return [
            wire.Series(run, origin, bool(anchored), [_record(*row[4:]) for row in group], bool(redated))
            for (run, origin, anchored, redated), group in itertools.groupby(rows, lambda row: row[:4])
        ]

    def settle(self, reply: wire.Reply, boot: str, sent: float, received: float) -> bool:
        """Take in a reply to a request that was `sent`, and answered, at these monotonic times of `boot`.

        True where its time makes records worth sending again.
        """
        reasons = itertools.chain(reply.reasons, itertools.repeat("for a reason that the hub does not give"))
        verdicts = [
            *((reply.now_ms, None, id) for id in reply.stored),
            *((HELD, reason, id) for id, reason in zip(reply.refused, reasons, strict=False)),
        ]

        def update(database: sqlite3.Connection) -> bool:
            if database.execute("SELECT epoch FROM hub").fetchone() != (reply.epoch,):
                database.execute("UPDATE records SET settled_ms = NULL")
            database.execute("UPDATE hub SET epoch = ?, heard_ms = ?", (reply.epoch, reply.now_ms))
            database.executemany(
                "UPDATE records SET settled_ms = ?, refusal = ? WHERE run = ? AND number = ?",
                ((at, reason, *id.partition("-")[::2]) for at, reason, id in verdicts),
            )
            times = reply.now_ms, round(sent * 1000), round(received * 1000)
            news = boot == self._time.reading.boot and stretches.hear(database, self._time.look, *times)
            if news:
                _retry(database)
            database.execute("DELETE FROM records WHERE settled_ms < ?", (reply.now_ms - KEEP_MS,))
            return news

        news = self._database.run(update)
        self._time.heard(reply.now_ms)
        return news

    def wipe(self) -> None:
        self._database.wipe()

    def _stretch(self, database: sqlite3.Connection) -> str:
        return stretches.note(database, self._time.look)[0]


def count_unsent(database: sqlite3.Connection) -> int:
    return database.execute("SELECT count(*) FROM records WHERE settled_ms IS NULL").fetchone()[0]


def count_refused(database: sqlite3.Connection, run: str | None = None) -> dict[str, int]:
    # Only what the wire takes, whatever has become of the text on the disk.
    return {
        (reason or b"").replace(b"\0", b"")[:64].decode(errors="replace"): count
        for reason, count in database.execute(_REFUSED, (run,))
    }


def _retry(database: sqlite3.Connection) -> None:
    database.execute("UPDATE records SET settled_ms = NULL WHERE settled_ms = ?", (HELD,))


def _record(number: int, monotonic_ms: int, utc_offset: int, body: bytes) -> wire.Record:
    try:
        raw = msgspec.msgpack.decode(body, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError, TypeError):
        # A body that has rotted on the disk goes as nil, for the hub to refuse, and spoils no batch.
        raw = msgspec.Raw(msgspec.msgpack.encode(None))
    return wire.Record(number, monotonic_ms, utc_offset, raw)
