"""One file that holds a whole hub: its keys, its addresses and its database, as SQLite whatever it was."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock
from sqlalchemy import Engine

from emotide.errors import HubError, InputError
from emotide.files import replacing
from emotide_hub import config, migrations, schema
from emotide_hub.backup import ledger
from emotide_hub.database import connect, copy_rows, is_postgres, sqlite_url
from emotide_hub.hub import DATABASE, Hub

MANIFEST = "backup.json"


class Manifest(msgspec.Struct):
    format: Literal[1]
    fleet: str
    made_at: float


def back_up(hub: Hub, path: Path) -> None:
    """Safe while the hub serves."""
    path = path.absolute()
    if path.exists():
        read_manifest(path)  # nothing but an older backup is overwritten
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    manifest = Manifest(1, hub.fleet, hub.now())
    ledger.copy_to(hub, path.parent)
    with scratch_folder(hub.data) as scratch:
        snapshot = scratch / DATABASE
        if is_postgres(hub.engine):
            copy = connect(sqlite_url(snapshot))
            copy_database(hub.engine.execution_options(isolation_level="REPEATABLE READ"), copy)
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


@contextmanager
def scratch_folder(data: Path) -> Iterator[Path]:
    """Always the same folder, so that a copy of the data left by a killed run goes with the next."""
    folder = data / "emotide-scratch"
    with FileLock(data / "scratch.lock"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


@contextmanager
def opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    # An encrypted archive, or one packed in an unknown way, gives a RuntimeError.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a whole backup that this version can read ({error})") from None


def read_manifest(path: Path) -> Manifest:
    with opened(path) as archive:
        return msgspec.json.decode(archive.open(MANIFEST).read(1_000), type=Manifest)


def copy_database(source: Engine, target: Engine) -> None:
    tables = schema.metadata.sorted_tables
    with source.connect() as old, target.begin() as new:
        migrations.upgrade(new)
        for table in reversed(tables):
            new.execute(table.delete())
        for table in tables:
            try:
                copy_rows(old, new, table)
            except new.dialect.loaded_dbapi.Error as error:
                raise HubError(f"the table {table.name} could not be copied: {error}") from None
