"""An SQLite file that goes on working when the disk is full, or the file is damaged."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from emotide.errors import InputError
from emotide.io.files import set_aside
from emotide_agent.core.schema import STEPS

log = logging.getLogger(__name__)
T = TypeVar("T")
NAME = "outbox.db"
RETRY_SECONDS = 10
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


class _Damage(Exception):
    pass


class DatabaseFile:
    """While the disk takes nothing, the whole database lives in memory; it is written back when it can be."""

    def __init__(self, path: Path, durable: bool) -> None:
        self.problem: str | None = None
        self.full = False
        self._path, self._durable = path, durable
        self._steps = [
            f"BEGIN; {step}; PRAGMA user_version = {number}; COMMIT" for number, step in enumerate(STEPS, 1)
        ]
        self._lock = threading.RLock()
        self._retry_at = 0.0
        self._database: sqlite3.Connection | None = None
        self.run(lambda database: None)

    def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do `work` as one transaction."""
        with self._lock:
            if self.full and time.monotonic() > self._retry_at:
                self._return_to_disk()
            try:
                return self._attempt(work)
            except (_Damage, UnicodeDecodeError, sqlite3.DatabaseError) as error:
                if isinstance(error, sqlite3.Error) and _code(error) not in _DAMAGED:
                    raise
                self._disconnect()
                damaged = set_aside(self._path)
                self.problem = f"the outbox was damaged, and is kept as {damaged.name}"
                log.warning("%s (%s)", self.problem, error)
                self._attempt(lambda database: _salvage(damaged, database))
                return self._attempt(work)

    def close(self) -> None:
        with self._lock:
            if self.full:
                self._return_to_disk()
            self._disconnect()

    def wipe(self) -> None:
        """For good: whatever comes later stays in memory."""
        with self._lock:
            self._disconnect()
            self._database = self._prepare(sqlite3.connect(":memory:", check_same_thread=False))
            self.full = False
            for path in self._path.parent.glob(f"{self._path.name}*"):
                path.unlink()

    def _attempt(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._database or self._open() as database:
                return work(database)
        except sqlite3.OperationalError as error:
            if _code(error) not in _UNWRITABLE or self.full:
                raise
            log.warning("the outbox cannot be written (%s); records wait in memory", error)
        with self._move_to_memory() as database:
            return work(database)

    def _connect(self) -> sqlite3.Connection:
        with suppress(OSError):  # SQLite says why, next
            self._path.touch(0o600)
        database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
        # A rollback journal, unlike a write-ahead log, lets a full disk be read.
        for pragma in ("journal_mode = TRUNCATE", "secure_delete = ON", "cache_size = -256"):
            database.execute(f"PRAGMA {pragma}")
        database.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'OFF'}")
        return database

    def _open(self) -> sqlite3.Connection:
        try:
            self._database = self._connect()
            return self._prepare(self._database)
        except sqlite3.OperationalError as error:
            if _code(error) == sqlite3.SQLITE_ERROR:  # such as an unknown file format in the header
                raise _Damage(error) from None
            raise

    def _prepare(self, database: sqlite3.Connection) -> sqlite3.Connection:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        with closing(sqlite3.connect(":memory:")) as fresh:
            layouts = [
                _layout(fresh),
                *(_layout(fresh.executescript(step).connection) for step in self._steps),
            ]
        layout = _layout(database)
        if version > len(self._steps) and layout not in layouts:
            raise InputError(f"{self._path} was written by a newer version of emotide")
        if layout not in layouts or database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise _Damage("its structure is broken")
        for step in self._steps[layouts.index(layout) :]:
            database.executescript(step)
        return database

    def _move_to_memory(self) -> sqlite3.Connection:
        self._disconnect()
        memory = sqlite3.connect(":memory:", check_same_thread=False)
        if self._path.exists():
            with closing(sqlite3.connect(self._path)) as disk:
                disk.backup(memory)
        self._database, self.full = self._prepare(memory), True
        self._retry_at = time.monotonic() + RETRY_SECONDS
        return memory

    def _return_to_disk(self) -> None:
        assert self._database is not None
        self._retry_at = time.monotonic() + RETRY_SECONDS
        with suppress(sqlite3.OperationalError), closing(self._connect()) as disk:
            self._database.backup(disk)
            self._disconnect()
            self.full = False

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None


def peek(path: Path, since_format: int, read: Callable[[sqlite3.Connection], T]) -> T | None:
    """For another process than the agent's. Changes nothing."""
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(path, timeout=10)) as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            return read(database) if found >= since_format else None
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def _layout(database: sqlite3.Connection) -> list[tuple[bytes]]:
    return database.execute("SELECT CAST(sql AS BLOB) FROM sqlite_master ORDER BY name").fetchall()


def _salvage(damaged: Path, database: sqlite3.Connection) -> None:
    """Copy the rows that can be read from either end of each table, and that pass its checks."""
    with closing(sqlite3.connect(f"{damaged.absolute().as_uri()}?immutable=1", uri=True)) as old:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            rows = {}
            for way in ("ASC", "DESC"):
                with suppress(sqlite3.DatabaseError, UnicodeDecodeError, MemoryError):
                    for rowid, *row in old.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid {way}"):
                        rows[rowid] = row
            names = [column[1] for column in database.execute(f"PRAGMA table_info({table})")]
            for _, row in sorted(rows.items()):
                with suppress(sqlite3.DatabaseError):
                    # A file of an older format lacks the last columns.
                    columns, marks = ", ".join(names[: len(row)]), ", ".join("?" * len(row))
                    database.execute(f"INSERT INTO {table} ({columns}) VALUES ({marks})", row)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
