"""Who is enrolled, withdrawn, revoked or erased, kept outside the database so that a restore cannot undo it.

Each line is one participant's standing at one time. The ledger lies in the data folder, with a copy beside
the backups, where it outlives the hub's disk.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from filelock import FileLock
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, select, true

from emotide.files import write_private
from emotide_hub.config import Config
from emotide_hub.hub import Hub
from emotide_hub.schema import devices, participants, studies

log = logging.getLogger(__name__)


class DeviceStanding(msgspec.Struct, frozen=True):
    name: str
    invited_at: float
    invite_expires_at: float
    invite_hash: bytes
    public_key: bytes | None
    enrolled_at: float | None
    stopped_at: float | None
    revoked_at: float | None
    wiped_at: float | None


class Standing(msgspec.Struct, frozen=True):
    at: float
    code: str
    study: str
    settings: dict[str, Any]  # of a study that is newer than the backup
    simulated: bool
    created_at: float
    ends_at: float | None
    withdrawn_at: float | None
    erasure_requested_at: float | None
    erased_at: float | None
    devices: list[DeviceStanding]
    format: Literal[1] = 1


def path_in(folder: Path, fleet: str) -> Path:
    return folder / f"emotide-{fleet}.ledger"


def standings(connection: Connection, now: float, which: ColumnElement[bool] | None = None) -> list[Standing]:
    which = true() if which is None else which
    owned = defaultdict(list)
    for device in connection.execute(select(devices).join(participants).where(which)):
        owned[device.participant].append(msgspec.convert(device, DeviceStanding, from_attributes=True))
    query = select(participants, studies.c.name, studies.c.settings).join(studies).where(which)
    found = []
    for row in connection.execute(query):
        values: dict[str, Any] = row._asdict() | {
            "at": now,
            "study": row.name,
            "devices": owned[row.id],
            "format": 1,
        }
        found.append(Standing(**{field: values[field] for field in Standing.__struct_fields__}))
    return found


def note(hub: Hub, connection: Connection, participant: int) -> None:
    """Call it inside the transaction, so that no change is committed without its line."""
    # The line break first ends any line that a crash cut short.
    line = b"\n" + to_lines(standings(connection, hub.now(), participants.c.id == participant))
    with FileLock(hub.data / "ledger.lock"):
        _append(path_in(hub.data, hub.fleet), line)
        for folder in Config.load(hub.data).backup_folders:
            try:
                _append(path_in(Path(folder), hub.fleet), line)
            except OSError as error:
                log.warning("the ledger beside the backups is out of date until the next backup: %s", error)


def copy_to(hub: Hub, folder: Path) -> None:
    """Write the present standings into `folder`, and keep them up to date there from now on."""
    with hub.read() as connection:
        present = standings(connection, hub.now())
    path = path_in(folder, hub.fleet)
    with FileLock(hub.data / "hub.lock"), FileLock(hub.data / "ledger.lock"):
        noted = read([path, path_in(hub.data, hub.fleet)])
        write_private(path, to_lines(merge([*noted, *present])))
        config = Config.load(hub.data)
        folders = tuple(dict.fromkeys([*config.backup_folders, str(folder)]))
        replace(config, backup_folders=folders).save(hub.data)


def read(paths: Iterable[Path]) -> Iterator[Standing]:
    for path in filter(Path.exists, paths):
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            try:
                if line:
                    yield msgspec.json.decode(line, type=Standing)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                log.warning("line %d of %s is damaged and left out: %s", number, path, error)


def merge(entries: Iterable[Standing]) -> list[Standing]:
    """The latest standing of each participant. What cannot be undone stays, whatever the clocks said."""
    merged: dict[str, Standing] = {}
    for entry in sorted(entries, key=lambda entry: entry.at):
        if earlier := merged.get(entry.code):
            known = {device.name: device for device in earlier.devices}
            for device in entry.devices:
                unset = (field for field in device.__struct_fields__ if getattr(device, field) is None)
                known[device.name] = replace(
                    device, **{field: getattr(known.get(device.name), field, None) for field in unset}
                )
            entry = replace(
                entry, erased_at=earlier.erased_at or entry.erased_at, devices=list(known.values())
            )
        merged[entry.code] = entry
    return list(merged.values())


def to_lines(entries: list[Standing]) -> bytes:
    return msgspec.json.Encoder().encode_lines(entries)


def _append(path: Path, data: bytes) -> None:
    path.touch(0o600)
    with path.open("ab") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
