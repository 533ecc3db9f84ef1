"""Records on their way to the hub, and those of the last 30 days in case the hub loses them."""

import itertools
import secrets
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from emotide import wire
from emotide.errors import InputError
from emotide.sealing import Rejected, decode_body
from emotide_agent.clock import Clock
from emotide_agent.outbox_file import OutboxFile

NAME = "outbox.db"
KEEP_MS = 30 * 86_400_000
LONGEST_ROUND_TRIP = 60  # seconds; a longer one says too little about the time
SLACK_MS = 1_000  # an origin that is this near the truth is left alone

# The checks are the wire's limits: a value that has rotted past them would spoil every batch that held it.
_SCHEMA = """
CREATE TABLE boots (
    id TEXT PRIMARY KEY,
    origin_ms INTEGER NOT NULL CHECK (typeof(origin_ms) = 'integer' AND abs(origin_ms) < 1 << 43),
    anchored INTEGER NOT NULL
);
CREATE TABLE hub (epoch INTEGER, heard_ms INTEGER NOT NULL, one INTEGER UNIQUE DEFAULT 1 CHECK (one IS 1));
INSERT INTO hub (heard_ms) VALUES (0);
CREATE TABLE records (
    run TEXT CHECK (typeof(run) = 'text' AND length(run) = 16 AND run NOT GLOB '*[^0-9a-f]*'),
    number INTEGER CHECK (typeof(number) = 'integer' AND number >> 31 = 0),
    boot TEXT CHECK (typeof(boot) = 'text'),
    monotonic_ms INTEGER CHECK (typeof(monotonic_ms) = 'integer' AND abs(monotonic_ms) < 1 << 43),
    utc_offset INTEGER CHECK (typeof(utc_offset) = 'integer' AND abs(utc_offset) <= 1080),
    body BLOB CHECK (typeof(body) = 'blob'),
    settled_ms INTEGER,
    UNIQUE (run, number)
);
CREATE INDEX settled ON records (settled_ms)
"""
_UNSENT = "SELECT count(*) FROM records WHERE settled_ms IS NULL"


@dataclass(frozen=True, slots=True)
class Kept:
    id: str
    start: float  # Unix seconds
    utc_offset: int  # minutes
    body: wire.Body


class Outbox:
    """Safe to share between threads. A simulation may do without `durable`, the wait for the disk."""

    def __init__(self, state: Path, clock: Clock, *, durable: bool = True) -> None:
        self.run = secrets.token_hex(8)
        self._numbers = itertools.count()
        self._clock = clock
        self._file = OutboxFile(state / NAME, _SCHEMA, durable)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def disk_full(self) -> bool:
        return self._file.in_memory

    @property
    def problem(self) -> str | None:
        return self._file.problem

    @property
    def unsent(self) -> int:
        return self._file.run(lambda database: database.execute(_UNSENT).fetchone()[0])

    def add(self, body: wire.Body, at: float | None = None, utc_offset: int | None = None) -> str:
        """Keep a record that starts `at` on the monotonic clock, or now, and give its id."""
        record = wire.Record(
            next(self._numbers),
            round((self._clock.monotonic() if at is None else at) * 1000),
            self._clock.utc_offset() if utc_offset is None else utc_offset,
            msgspec.Raw(msgspec.msgpack.encode(body)),
        )
        try:
            msgspec.msgpack.decode(msgspec.msgpack.encode(record), type=wire.Record)
            msgspec.msgpack.decode(record.body, type=wire.Body)
        except msgspec.ValidationError as error:
            raise InputError(f"the hub would refuse this {type(body).__name__}: {error}") from None
        boot = self._clock.boot
        row = (self.run, record.number, boot, record.monotonic_ms, record.utc_offset, bytes(record.body))

        def insert(database: sqlite3.Connection) -> None:
            origin, anchored = self._origin(database)
            if not anchored:
                database.execute("REPLACE INTO boots VALUES (?, ?, 0)", (boot, origin))
            database.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, NULL)", row)

        self._file.run(insert)
        return wire.record_id(self.run, record.number)

    def now(self) -> float:
        """Unix seconds: by the hub's clock once this boot has heard it, and never before it last did."""
        return self._file.run(self._origin)[0] / 1000 + self._clock.monotonic()

    def since(self, start: float) -> list[Kept]:
        """The records from a Unix time on, oldest first, without those that were taken back."""
        query = """SELECT run, number, origin_ms + monotonic_ms AS start, utc_offset, body
            FROM records JOIN boots ON boot = id WHERE start >= ? ORDER BY start"""
        kept = []
        for run, number, start_ms, offset, body in self._file.run(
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
        query = """SELECT run, coalesce(origin_ms, 0), anchored, number, monotonic_ms, utc_offset, body
            FROM records LEFT JOIN boots ON boot = id WHERE settled_ms IS NULL AND (anchored OR boot != ?)
            ORDER BY records.rowid LIMIT ?"""
        rows = self._file.run(lambda database: database.execute(query, (self._clock.boot, limit)).fetchall())
        return [
            wire.Series(run, origin, bool(anchored), [_record(*row[3:]) for row in group])
            for (run, origin, anchored), group in itertools.groupby(rows, lambda row: row[:3])
        ]

    def settle(self, reply: wire.Reply, boot: str, sent: float, received: float) -> None:
        """Take in a reply to a request that was `sent`, and answered, at these monotonic times of `boot`."""

        def update(database: sqlite3.Connection) -> None:
            if database.execute("SELECT epoch FROM hub").fetchone() != (reply.epoch,):
                database.execute("UPDATE records SET settled_ms = NULL")
            database.execute("UPDATE hub SET epoch = ?, heard_ms = ?", (reply.epoch, reply.now_ms))
            database.executemany(
                "UPDATE records SET settled_ms = ? WHERE run = ? AND number = ?",
                _settled(reply.now_ms, reply.stored + reply.refused),
            )
            database.execute("DELETE FROM records WHERE settled_ms < ?", (reply.now_ms - KEEP_MS,))
            if boot == self._clock.boot and received - sent <= LONGEST_ROUND_TRIP:
                earliest, latest = reply.now_ms - received * 1000, reply.now_ms - sent * 1000
                origin, anchored = self._origin(database)
                if not (anchored and earliest - SLACK_MS <= origin <= latest + SLACK_MS):
                    database.execute(
                        "REPLACE INTO boots VALUES (?, ?, 1)", (boot, round((earliest + latest) / 2))
                    )

        self._file.run(update)

    def wipe(self) -> None:
        self._file.delete()

    def _origin(self, database: sqlite3.Connection) -> tuple[int, bool]:
        query = "SELECT origin_ms FROM boots WHERE id = ? AND anchored"
        if found := database.execute(query, (self._clock.boot,)).fetchone():
            return found[0], True
        # A boot that has not heard the hub began after the last one that did.
        (heard,) = database.execute("SELECT heard_ms FROM hub").fetchone()
        guess = round((self._clock.wall() - self._clock.monotonic()) * 1000)
        return min(max(guess, heard), 2**43 - 1), False


def count_unsent(state: Path) -> int:
    """For another process than the agent's. Changes nothing."""
    if not (state / NAME).exists():
        return 0
    try:
        with closing(sqlite3.connect(state / NAME, timeout=10)) as database:
            (ready,) = database.execute("PRAGMA user_version").fetchone()
            return database.execute(_UNSENT).fetchone()[0] if ready else 0
    except sqlite3.DatabaseError as error:
        raise InputError(f"{state / NAME} cannot be read: {error}") from None


def _record(number: int, monotonic_ms: int, utc_offset: int, body: bytes) -> wire.Record:
    try:
        raw = msgspec.msgpack.decode(body, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError, TypeError):
        # A body that has rotted on the disk goes as nil, for the hub to refuse, and spoils no batch.
        raw = msgspec.Raw(msgspec.msgpack.encode(None))
    return wire.Record(number, monotonic_ms, utc_offset, raw)


def _settled(now_ms: int, ids: Iterable[str]) -> Iterable[tuple[int, str, str]]:
    return ((now_ms, *record.partition("-")[::2]) for record in ids)
