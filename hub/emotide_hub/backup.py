"""One file that holds a whole hub: its keys, its addresses and its database, as SQLite whatever it was."""

import shutil
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock
from sqlalchemy import Engine, func, inspect, select
from sqlalchemy.exc import DBAPIError

from emotide.errors import HubError, InputError
from emotide.files import replacing, write_private
from emotide_hub import config, ledger, migrations, reconcile, schema
from emotide_hub.config import Config
from emotide_hub.database import connect, drop_traces, is_postgres, sqlite_url
from emotide_hub.hub import DATABASE, Hub
from emotide_hub.server import is_serving

MANIFEST = "backup.json"


class Manifest(msgspec.Struct):
    format: Literal[1]
    fleet: str
    made_at: float


def back_up(hub: Hub, path: Path) -> None:
    """Safe while the hub serves."""
    path = path.absolute()
    if path.exists():
        _manifest(path)  # nothing but an older backup is overwritten
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    manifest = Manifest(1, hub.fleet, hub.now())
    ledger.copy_to(hub, path.parent)
    with _scratch(hub.data) as scratch:
        snapshot = scratch / DATABASE
        if is_postgres(hub.engine):
            copy = connect(sqlite_url(snapshot))
            _copy(hub.engine.execution_options(isolation_level="REPEATABLE READ"), copy)
            copy.dispose()
        else:
            with hub.read() as connection:
                connection.connection.cursor().execute("VACUUM INTO ?", (str(snapshot),))
        with (
            replacing(path) as stream,
            zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr(MANIFEST, msgspec.json.encode(manifest))
            archive.write(snapshot, DATABASE)
            for member in (hub.data / config.NAME, *hub.data.glob("keys/*")):
                archive.write(member, member.relative_to(hub.data))


def restore(path: Path, data: Path, *, database: str | None = None, replace: bool = False) -> bool:
    """Give whether a ledger was found, without which erasures since the backup are unknown."""
    manifest = _manifest(path)
    fleet = manifest.fleet
    if is_serving(data):
        raise HubError(f"a hub is serving {data}: stop it, and every other worker, first")
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _scratch(data) as scratch:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(scratch)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"{path} is damaged: {error}") from None

        # The backup's own database address is not used: it may be that of a hub that still runs.
        if (data / config.NAME).exists():
            settings = Config.load(data)
        else:
            settings = msgspec.structs.replace(Config.load(scratch), database=None, backup_folders=())
        folders = tuple(dict.fromkeys([*settings.backup_folders, str(path.absolute().parent)]))
        settings = msgspec.structs.replace(
            settings, database=database or settings.database, backup_folders=folders
        )
        target = connect(settings.database or sqlite_url(data / DATABASE))
        try:
            present = _present(target, fleet, replace)
            ledgers = [ledger.path_in(place, fleet) for place in (data, *map(Path, folders))]
            Config().save(scratch)
            newer = [*ledger.read(ledgers), *present]
            found = bool(newer) or any(map(Path.exists, ledgers))
            with Hub.open(scratch) as hub:
                with hub.write() as connection:
                    entries = reconcile.after_restore(connection, manifest.made_at, newer, hub.now())
                write_private(ledgers[0], ledger.to_lines(entries))
                _install(hub, target)
        finally:
            target.dispose()
        (data / "keys").mkdir(mode=0o700, exist_ok=True)
        for key in scratch.glob("keys/*"):
            write_private(data / "keys" / key.name, key.read_bytes())
        settings.save(data)
    return found


@contextmanager
def _scratch(data: Path) -> Iterator[Path]:
    """Always the same folder, so that a copy of the data left by a killed run goes with the next."""
    folder = data / "scratch"
    with FileLock(data / "scratch.lock"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


def _manifest(path: Path) -> Manifest:
    try:
        with zipfile.ZipFile(path) as archive:
            return msgspec.json.decode(archive.read(MANIFEST), type=Manifest)
    except (zipfile.BadZipFile, zlib.error, KeyError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a whole backup that this version can read ({error})") from None


def _present(target: Engine, fleet: str, replace: bool) -> list[ledger.Standing]:
    """What the database that is about to be overwritten knows."""
    try:
        with target.connect() as connection:
            if not inspect(connection).has_table("fleet"):
                return []
            same = connection.scalar(select(schema.fleet.c.id)) == fleet
            standings = ledger.standings(connection, time.time())
    except DBAPIError as error:
        raise HubError(f"the database there cannot be read ({error.orig}); move it away first") from None
    if standings and not same:
        raise InputError("the database there is another hub's: restore into a new folder and database")
    if standings and not replace:
        raise InputError("the database there has participants: add --replace to overwrite it")
    return standings


def _install(source: Hub, target: Engine) -> None:
    """All or nothing."""
    if is_postgres(target):
        _copy(source.engine, target)
        return
    with source.read() as old, target.connect() as new:
        old.connection.backup(new.connection.driver_connection)
    drop_traces(target)


def _copy(source: Engine, target: Engine) -> None:
    tables = schema.metadata.sorted_tables
    with source.connect() as old, target.begin() as new:
        migrations.upgrade(new)
        for table in reversed(tables):
            new.execute(table.delete())
        for table in tables:
            for rows in old.execute(select(table).execution_options(yield_per=5_000)).mappings().partitions():
                new.execute(table.insert(), [dict(row) for row in rows])
            if is_postgres(new) and (serial := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, serial.name)
                new.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))
