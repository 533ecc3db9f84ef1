"""Make a hub from a backup, and bring it into line with what has happened since."""

import shutil
import time
import zipfile
from collections.abc import Iterable
from pathlib import Path

import msgspec
from sqlalchemy import Connection, Engine, inspect, select
from sqlalchemy.exc import DBAPIError

from emotide.errors import HubError, InputError
from emotide.files import write_private
from emotide_hub import config, participants, schema
from emotide_hub.backup import ledger
from emotide_hub.backup.archive import copy_database, opened, read_manifest, scratch_folder
from emotide_hub.backup.ledger import Standing
from emotide_hub.config import Config
from emotide_hub.database import connect, drop_traces, insert, is_postgres, sqlite_url
from emotide_hub.hub import DATABASE, HUB_KEY, Hub, new_epoch
from emotide_hub.presence import is_serving


def restore(path: Path, data: Path, *, database: str | None = None, replace: bool = False) -> bool:
    """Give whether a ledger was found, without which erasures since the backup are unknown."""
    manifest = read_manifest(path)
    fleet = manifest.fleet
    if is_serving(data):
        raise HubError(f"a hub is serving {data}: stop it, and every other worker, first")
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch_folder(data) as scratch:
        with opened(path) as archive:
            _unpack(archive, scratch)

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
                    entries = _reconcile(connection, manifest.made_at, newer, hub.now())
                write_private(ledgers[0], ledger.to_lines(entries))
                _install(hub, target)
        finally:
            target.dispose()
        (data / "keys").mkdir(mode=0o700, exist_ok=True)
        for key in scratch.glob("keys/*"):
            write_private(data / "keys" / key.name, key.read_bytes())
        settings.save(data)
    return found


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    # Without its database, what was restored would be a new and empty hub.
    if missing := {DATABASE, HUB_KEY, config.NAME}.difference(archive.namelist()):
        raise InputError(f"{archive.filename} is not a whole backup: it lacks {', '.join(sorted(missing))}")
    needed, free = 3 * sum(member.file_size for member in archive.infolist()), shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"restoring {archive.filename} takes {needed / 1e6:,.0f} MB, three times what it unpacks to, "
            f"and {folder.parent} has {free / 1e6:,.0f} MB free"
        )
    archive.extractall(folder)


def _present(target: Engine, fleet: str, replace: bool) -> list[Standing]:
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


def _reconcile(
    connection: Connection, made_at: float, noted: Iterable[Standing], now: float
) -> list[Standing]:
    """Give the standings that hold from now on."""
    backed_up = {standing.code: standing for standing in ledger.standings(connection, made_at)}
    merged = ledger.merge([*backed_up.values(), *noted])
    for standing in merged:
        if msgspec.structs.replace(standing, at=made_at) != backed_up.get(standing.code):
            _apply(connection, standing)
    for table in schema.metadata.sorted_tables:
        if table.info.get("cleared_on_restore"):
            connection.execute(table.delete())
    # A password may have leaked, or its account been disabled, since the backup.
    connection.execute(schema.accounts.update().values(password_hash=None))
    # Devices resend in a new epoch. The time, in milliseconds, is past any version that they can hold.
    connection.execute(schema.fleet.update().values(epoch=new_epoch()))
    connection.execute(schema.devices.update().values(version=round(now * 1000), due_at=0, previous_run=None))
    return merged


def _apply(connection: Connection, standing: Standing) -> None:
    values = msgspec.structs.asdict(standing)
    study = {"name": standing.study, "settings": standing.settings, "created_at": standing.created_at}
    connection.execute(insert(connection, schema.studies).values(study).on_conflict_do_nothing())
    values["study"] = connection.scalar(select(schema.studies.c.id).filter_by(name=standing.study))
    values = {name: value for name, value in values.items() if name in schema.participants.c}
    statement = insert(connection, schema.participants).values(values)
    participant = connection.execute(
        statement.on_conflict_do_update(index_elements=["code"], set_=values).returning(
            schema.participants.c.id
        )
    ).scalar_one()

    for device in standing.devices:
        order = "erase" if device.revoked_at else "stop" if device.stopped_at else "run"
        values = msgspec.structs.asdict(device) | {"participant": participant, "order": order}
        statement = insert(connection, schema.devices).values(values)
        connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=values))
    if standing.erased_at is not None:
        participants.purge(connection, participant, standing.erased_at)


def _install(source: Hub, target: Engine) -> None:
    """All or nothing."""
    if is_postgres(target):
        copy_database(source.engine, target)
        return
    with source.read() as old, target.connect() as new:
        old.connection.backup(new.connection.driver_connection)
    drop_traces(target)
