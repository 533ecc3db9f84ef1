"""What differs between SQLite and PostgreSQL."""

import errno
import functools
import json
import sqlite3
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import (
    JSON,
    URL,
    Connection,
    Engine,
    String,
    Table,
    cast,
    create_engine,
    event,
    func,
    make_url,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from emotide.errors import InputError

Row = dict[str, Any]
# Seconds for which a transaction waits for another's lock. Whoever has a person waiting sets it lower.
patience: ContextVar[float] = ContextVar("patience", default=60)
FULL = "the hub's disk is full: its operator must make room"
LOCKED = "the hub's database is locked by another program: try again, or tell the hub's operator"
_CAUSES: dict[object, str] = {
    **dict.fromkeys((sqlite3.SQLITE_FULL, "53100"), FULL),  # PostgreSQL's codes are the strings
    **dict.fromkeys((sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, "55P03"), LOCKED),
    # No code at all, or that of a server that is shutting down or starting.
    **dict.fromkeys((None, "57P01", "57P03"), "the hub's database is out of reach: tell the hub's operator"),
    sqlite3.SQLITE_IOERR: "the hub's disk is full or failing: tell the hub's operator",
}
_sweeping: set[Path] = set()  # databases whose traces wait for a reader to end
_sweep_lock = threading.Lock()
_ENGINE: dict[str, Any] = {
    "max_overflow": 40,
    "hide_parameters": True,
    "json_deserializer": msgspec.json.decode,
}


def sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def connect(address: str) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
            **_ENGINE,
        )
        event.listen(engine, "begin", _set_patience)
        return engine
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("a database's address is postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH")
    Path(url.database).touch(0o600)
    engine = create_engine(url, connect_args={"isolation_level": None}, **_ENGINE)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.execute(f"PRAGMA busy_timeout={_patience_ms()}")
        # FULL, because a device deletes what the hub has acknowledged.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute("PRAGMA cache_size=-16000")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        _set_patience(connection)
        # A transaction that reads before it writes would fail, not wait, if another wrote in between.
        connection.exec_driver_sql(
            "BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN"
        )

    return engine


def _patience_ms() -> int:
    return round(1000 * patience.get())


def _set_patience(connection: Connection) -> None:
    setting = "SET LOCAL lock_timeout" if is_postgres(connection) else "PRAGMA busy_timeout"
    connection.exec_driver_sql(f"{setting}={_patience_ms()}")


def outage(error: BaseException | None) -> str | None:
    """Why nothing can be stored just now, or None if the error has another cause."""
    if isinstance(error, OSError):
        return FULL if error.errno in (errno.ENOSPC, errno.EDQUOT) else None
    if isinstance(error, PoolTimeout):
        return LOCKED
    error = error.orig if isinstance(error, DBAPIError) else error
    if isinstance(error, sqlite3.Error):
        return _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)  # the low byte is the kind
    psycopg = sys.modules.get("psycopg")  # slow to load, and only loaded for PostgreSQL
    if psycopg and isinstance(error, psycopg.OperationalError):
        return _CAUSES.get(error.sqlstate)
    return None


def is_postgres(connection: Connection | Engine) -> bool:
    return connection.dialect.name == "postgresql"


def insert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if is_postgres(connection) else sqlite.insert(table)


def insert_new(connection: Connection, table: Table, rows: Sequence[Row]) -> list[Row]:
    """Insert records, and give those that were not there yet. No two of `rows` share a key."""
    sql = f"{_bulk_insert(table, is_postgres(connection))} ON CONFLICT DO NOTHING"
    if is_postgres(connection):
        keys = set(map(tuple, connection.exec_driver_sql(f"{sql} RETURNING device, id", (_json(rows),))))
        return [row for row in rows if (row["device"], row["id"]) in keys]
    cursor = connection.connection.cursor()
    nested = [column.name for column in table.columns if isinstance(rows[0][column.name], dict)]
    return [
        row
        for row in rows
        if cursor.execute(
            sql, row | {name: json.dumps(row[name]) for name in nested} if nested else row
        ).rowcount
    ]


def add_up(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Add each row's values to those under its key. No two of `rows` share one."""
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    values = [column.name for column in table.columns if not column.primary_key]
    sums = ", ".join(f'"{name}" = {table.name}."{name}" + excluded."{name}"' for name in values)
    sql = f"{_bulk_insert(table, is_postgres(connection))} ON CONFLICT ({key}) DO UPDATE SET {sums}"
    if is_postgres(connection):
        connection.exec_driver_sql(sql, (_json(rows),))
    else:
        connection.connection.cursor().executemany(sql, rows)


def copy_rows(old: Connection, new: Connection, table: Table) -> None:
    """Fill a table from the same one in another database, of either kind."""
    columns = [cast(column, String) if isinstance(column.type, JSON) else column for column in table.c]
    rows, names = old.execute(select(*columns).execution_options(yield_per=5_000)), _names(table)
    cursor: Any = new.connection.cursor()
    if not is_postgres(new):
        marks = ", ".join("?" * len(columns))
        cursor.executemany(f"INSERT INTO {table.name} ({names}) VALUES ({marks})", map(tuple, rows))
        return
    with cursor.copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(tuple(row))
    if (serial := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        new.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))


def serialise_migrations(connection: Connection) -> None:
    if is_postgres(connection):
        connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('emotide'))"))


def drop_traces(engine: Engine) -> None:
    """Overwrite deleted rows that SQLite still holds: now, or as soon as their last reader has ended.

    PostgreSQL's vacuum does so in its own time.
    """
    if is_postgres(engine):
        return
    path = Path(str(engine.url.database)).absolute()
    with _sweep_lock:
        if not _checkpoint(path) and path not in _sweeping:
            _sweeping.add(path)
            threading.Thread(target=_sweep, args=(path,), name="traces", daemon=True).start()


def _sweep(path: Path) -> None:
    while True:
        time.sleep(0.5)
        with _sweep_lock:
            if not path.exists() or _checkpoint(path):
                _sweeping.remove(path)
                return


def _checkpoint(path: Path) -> bool:
    try:
        # It holds up writers while it waits for readers, so it does not wait long.
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=0.05, uri=True)) as connection:
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    except sqlite3.Error:  # such as a full disk, which may pass
        return False


@functools.cache
def _bulk_insert(table: Table, postgres: bool) -> str:
    # Straight to the driver, and to PostgreSQL as one document: binding a value costs more than storing it.
    names = _names(table)
    if postgres:
        source = f"SELECT {names} FROM json_populate_recordset(NULL::{table.name}, %s::json)"
    else:
        source = f"VALUES ({', '.join(f':{column.name}' for column in table.columns)})"
    return f"INSERT INTO {table.name} ({names}) {source}"


def _names(table: Table) -> str:
    return ", ".join(f'"{column.name}"' for column in table.columns)


def _json(rows: Sequence[Row]) -> str:
    return msgspec.json.encode(rows).decode()
