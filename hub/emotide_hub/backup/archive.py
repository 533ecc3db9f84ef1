"""One file that holds a whole hub: its keys, its addresses and its database, as SQLite whatever it was.

It is a ZIP file of a manifest and one more ZIP file, which holds all that and is sealed with age. In format 1
those contents lay beside the manifest, unsealed.
"""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
import pyrage
from pyrage.x25519 import Identity
from sqlalchemy import Engine

from emotide.errors import HubError, InputError
from emotide.io.files import replacing
from emotide_hub.store import config, ledger, migrations, recovery, schema
from emotide_hub.store.database import connect, copy_rows, drop_traces, is_postgres, sqlite_url
from emotide_hub.store.hub import DATABASE, HUB_KEY, Hub
from emotide_hub.store.scratch import scratch_folder

MANIFEST, CONTENTS, SEALED = "backup.json", "contents.zip", "contents.zip.age"
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError, pyrage.DecryptError),
    RuntimeError,  # from a ZIP file with a password, or one packed in an unknown way
)


class Contents(msgspec.Struct):
    format: Literal[1, 2]
    fleet: str
    made_at: float
    sealed_to: str | None = None  # the public half of the recovery key
    made_in: str | None = None  # the data folder, where a restore on the same machine finds that key


def back_up(hub: Hub, path: Path) -> None:
    """Safe while the hub serves."""
    path = path.absolute()
    if hub.config.copy:
        raise InputError(f"{hub.data} is a restored copy, whose backups could pass for the live hub's")
    if path.parent.resolve() == (hub.data / recovery.KEYS).parent.resolve():
        raise InputError("a backup must not lie beside its recovery key: choose another folder")
    if path.exists() and read_manifest(path).fleet != hub.fleet:
        raise InputError(f"{path} is another hub's backup: move it away, or choose another name")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    recipient = recovery.current(hub.data).to_public()
    manifest = Contents(2, hub.fleet, hub.now(), str(recipient), str(hub.data))
    ledger.copy_to(hub, path.parent)
    with scratch_folder(hub.data) as scratch:
        _snapshot(hub, scratch / DATABASE)
        with zipfile.ZipFile(scratch / CONTENTS, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as contents:
            contents.write(scratch / DATABASE, DATABASE)
            for member in (hub.data / config.NAME, *hub.data.glob("keys/*")):
                if Path(recovery.KEYS).name not in member.name:  # nor a draft of it
                    contents.write(member, member.relative_to(hub.data))
        (scratch / DATABASE).unlink()
        with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(MANIFEST, msgspec.json.encode(manifest))
            with (
                (scratch / CONTENTS).open("rb") as clear,
                archive.open(SEALED, "w", force_zip64=True) as sealed,
            ):
                try:
                    pyrage.encrypt_io(clear, sealed, [recipient])
                except pyrage.EncryptError as error:
                    raise HubError(f"{path} could not be written: {error}") from None


def _snapshot(hub: Hub, path: Path) -> None:
    copy = connect(sqlite_url(path))
    if is_postgres(hub.engine):
        copy_database(hub.engine.execution_options(isolation_level="REPEATABLE READ"), copy)
    else:
        with hub.read() as connection:
            connection.connection.cursor().execute("VACUUM INTO ?", (str(path),))
        drop_traces(hub.engine)  # of anyone erased meanwhile, by a process that may have ended
    with copy.begin() as connection:
        for table in schema.metadata.sorted_tables:
            if table.info.get("in_no_backup"):
                connection.execute(table.delete())
    copy.dispose()


def unpack(path: Path, keys: list[Identity], folder: Path) -> None:
    manifest, contents = read_manifest(path), path
    if manifest.format > 1:
        if manifest.sealed_to not in [recovery.public(key) for key in keys]:
            raise InputError(
                f"{path} is sealed to a recovery key that is not at hand ({manifest.sealed_to}): "
                "give the file that holds it with --recovery-key"
            )
        contents = folder / CONTENTS
        with _opened(path, path) as archive, archive.open(SEALED) as sealed, contents.open("wb") as clear:
            _check_room(path, archive, folder)
            pyrage.decrypt_io(sealed, clear, keys)
    with _opened(contents, path) as archive:
        # Without its database, what was restored would be a new and empty hub.
        if missing := {DATABASE, HUB_KEY, config.NAME}.difference(archive.namelist()):
            raise InputError(f"{path} is not a whole backup: it lacks {', '.join(sorted(missing))}")
        _check_room(path, archive, folder)
        archive.extractall(folder)
    (folder / CONTENTS).unlink(missing_ok=True)


def _check_room(path: Path, archive: zipfile.ZipFile, folder: Path) -> None:
    needed, free = 3 * sum(member.file_size for member in archive.infolist()), shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"restoring {path} takes {needed / 1e6:,.0f} MB, three times what it unpacks to, "
            f"and {folder.parent} has {free / 1e6:,.0f} MB free"
        )


@contextmanager
def _opened(path: Path, backup: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except _UNREADABLE as error:
        raise InputError(f"{backup} is not a whole backup that this version can read ({error})") from None


def read_manifest(path: Path) -> Contents:
    with _opened(path, path) as archive:
        return msgspec.json.decode(archive.open(MANIFEST).read(30_000), type=Contents)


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
