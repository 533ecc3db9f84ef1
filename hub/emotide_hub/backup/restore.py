"""Make a hub from a backup: the live one again, or a copy that touches nothing live."""

import socket
import time
from contextlib import suppress
from pathlib import Path

from pyrage.x25519 import Identity
from sqlalchemy import Engine, inspect, select
from sqlalchemy.exc import DBAPIError

from emotide.errors import HubError, InputError
from emotide.io.files import write_private
from emotide_hub.backup import archive
from emotide_hub.backup.reconcile import reconcile
from emotide_hub.store import ledger, migrations, recovery, schema
from emotide_hub.store.config import NAME, Config
from emotide_hub.store.database import connect, drop_traces, is_postgres, sqlite_url
from emotide_hub.store.hub import DATABASE, HUB_KEY, Hub
from emotide_hub.store.ledger import Entry
from emotide_hub.store.presence import is_serving
from emotide_hub.store.scratch import scratch_folder


def restore(
    path: Path,
    data: Path,
    *,
    database: str | None = None,
    replace: bool = False,
    take_over: bool = False,
    recovery_key: Path | None = None,
) -> bool:
    """Give whether a ledger was found, without which erasures since the backup are unknown.

    The result is live if `data` holds that hub already, or with `take_over`. Otherwise it is a copy.
    """
    manifest = archive.read_manifest(path)
    if is_serving(data):
        raise HubError(f"a hub is serving {data}: stop it, and every other worker, first")
    given = recovery.read(recovery_key) if recovery_key else []
    keys = [*given, *_keys_at_hand(data, manifest)]
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch_folder(data) as scratch:
        archive.unpack(path, keys, scratch)
        there = Config.load(data)
        held_key = (data / HUB_KEY).read_bytes() if (data / HUB_KEY).exists() else None
        live = take_over or (held_key == (scratch / HUB_KEY).read_bytes() and not there.copy)
        settings = _settings(data, Config.load(scratch), live)
        settings = settings.changed(database=database or there.database)
        folders = tuple(dict.fromkeys([*settings.backup_folders, str(path.absolute().parent)]))
        ledgers = [ledger.path_in(place, manifest.fleet) for place in (data, *map(Path, folders))]

        target = connect(settings.database or sqlite_url(data / DATABASE))
        try:
            present = _present(target, manifest.fleet, replace)
            if there.copy and settings.database == there.database:
                present = []  # what was done for practice does not count
            elif present and not live:
                raise InputError("the database there may be the live hub's: add --take-over, or use another")
            newer = [*ledger.read(ledgers), *present]
            found = bool(newer) or any(map(Path.exists, ledgers))
            Config(copy=True).save(scratch)
            for signer in data.glob("keys/signer-*.key"):  # made by a rotation, perhaps after the backup
                write_private(scratch / "keys" / signer.name, signer.read_bytes())
            with Hub.open(scratch) as hub:
                entries = reconcile(hub, manifest.made_at, newer, keys)
                if live:
                    write_private(ledgers[0], ledger.to_lines(entries))
                _install(hub, target)
        finally:
            target.dispose()
        # Before the keys, so that a copy is never usable without its mark.
        (settings.changed(backup_folders=folders) if live else settings).save(data)
        _install_keys(scratch, data)
    if live:
        _adopt_recovery_keys(data, keys, given)
    return found


def _keys_at_hand(data: Path, manifest: archive.Contents) -> list[Identity]:
    """Those of the folder restored into, and of the hub that made the backup if that is on this machine."""
    keys = []
    for folder in (Path(manifest.made_in or data), data):
        with suppress(OSError, InputError):  # the operator's own copy may be given instead
            keys += recovery.held(folder)
    return keys


def _settings(data: Path, backed_up: Config, live: bool) -> Config:
    """Never with the backup's own database address: that may be of a hub that still runs."""
    there = Config.load(data)
    set_up = (data / NAME).exists() and not there.copy
    if live:
        return there if set_up else backed_up.changed(database=None, backup_folders=())
    if set_up:
        raise InputError(f"{data} is set up as another hub's folder: add --take-over, or use a new folder")
    with socket.create_server(("127.0.0.1", 0)) as pages, socket.create_server(("127.0.0.1", 0)) as broker:
        return Config(copy=True, port=pages.getsockname()[1], broker_port=broker.getsockname()[1])


def _present(target: Engine, fleet: str, replace: bool) -> list[Entry]:
    """What the database that is about to be overwritten knows of this hub."""
    try:
        with target.connect() as connection:
            if not inspect(connection).has_table("fleet"):
                return []
            used = connection.scalar(select(schema.participants.c.id).limit(1)) is not None
            if connection.scalar(select(schema.fleet.c.id)) != fleet:
                if used:
                    raise InputError("the database there is another hub's: use a new folder and database")
                return []
            if used and not replace:
                raise InputError("the database there has participants: add --replace to overwrite it")
            migrations.upgrade(connection)  # so as to read it; never committed
            return ledger.everything(connection, time.time())
    except DBAPIError as error:
        raise HubError(f"the database there cannot be read ({error.orig}); move it away first") from None


def _install(source: Hub, target: Engine) -> None:
    """All or nothing."""
    if is_postgres(target):
        archive.copy_database(source.engine, target)
        return
    with source.read() as old, target.connect() as new:
        old.connection.backup(new.connection.driver_connection)
    drop_traces(target)


def _install_keys(scratch: Path, data: Path) -> None:
    (data / "keys").mkdir(mode=0o700, exist_ok=True)
    for key in scratch.glob("keys/*"):
        write_private(data / "keys" / key.name, key.read_bytes())
    for signer in data.glob("keys/signer*.key"):
        if not (scratch / "keys" / signer.name).exists():  # retired
            signer.unlink()


def _adopt_recovery_keys(data: Path, keys: list[Identity], given: list[Identity]) -> None:
    """Later backups are sealed to a key that the operator has, unless the folder has its own."""
    if keys and not (data / recovery.KEYS).exists():
        recovery.keep(data, given or keys)
        if given:
            Config.load(data).changed(saved_recovery_key=recovery.public(given[-1])).save(data)
