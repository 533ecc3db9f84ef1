"""What a restore must not undo, kept outside the database: who is enrolled, withdrawn, revoked or erased,
who may see them, which signing keys are retired, and which releases are halted.

Each line is one participant's state, or that of the releases, at one time. The ledger lies in the data
folder, with a copy beside the backups, where it outlives the hub's disk.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import pyrage
from filelock import FileLock
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, select, true

from emotide.io.files import write_private
from emotide_hub.store import config, recovery, schema
from emotide_hub.store.config import Config
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import accounts, assignments, devices, participants, studies

log = logging.getLogger(__name__)
_FOR_GOOD = ("public_key", "enrolled_at", "revoked_at", "wiped_at")  # of a device; staff can undo a stop


class DeviceState(msgspec.Struct, frozen=True):
    name: str
    invited_at: float
    invite_expires_at: float
    invite_hash: bytes
    public_key: bytes | None
    enrolled_at: float | None
    stopped_at: float | None
    revoked_at: float | None
    wiped_at: float | None


class ParticipantState(msgspec.Struct, frozen=True):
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
    devices: list[DeviceState]
    clinicians: list[str] | None = None  # their accounts' names; older lines do not say
    format: Literal[1] = 1
    zone: str | None = None  # in which `ends_at` is a midnight
    language: str | None = None


class Releases(msgspec.Struct, frozen=True):
    at: float
    handovers: list[bytes]  # as in the table of rotations
    halted: dict[int, str]  # the reason, by number
    sealed_keys: list[bytes] = []  # signing keys made on the hub, sealed to the recovery key
    format: Literal[1] = 1


Entry = ParticipantState | Releases


def path_in(folder: Path, fleet: str) -> Path:
    return folder / f"emotide-{fleet}.ledger"


def states(
    connection: Connection, now: float, which: ColumnElement[bool] | None = None
) -> list[ParticipantState]:
    which = true() if which is None else which
    owned = defaultdict(list)
    for device in connection.execute(select(devices).join(participants).where(which)):
        owned[device.participant].append(msgspec.convert(device, DeviceState, from_attributes=True))
    seen_by = defaultdict(list)
    assigned = select(participants.c.id, accounts.c.name).select_from(assignments).join(accounts)
    for id, name in connection.execute(assigned.join(participants).where(which)):
        seen_by[id].append(name)
    query = select(participants, studies.c.name, studies.c.settings).join(studies).where(which)
    found = []
    for row in connection.execute(query):
        values: dict[str, Any] = row._asdict() | {
            "at": now,
            "study": row.name,
            "devices": owned[row.id],
            "clinicians": seen_by[row.id],
            "format": 1,
        }
        found.append(
            ParticipantState(**{field: values[field] for field in ParticipantState.__struct_fields__})
        )
    return found


def releases(connection: Connection, now: float) -> Releases:
    rotation, release = schema.release_rotations.c, schema.releases.c
    handovers = connection.scalars(select(rotation.signed).order_by(rotation.id)).all()
    halted = connection.execute(select(release.number, release.halted).where(release.halted.is_not(None)))
    return Releases(now, list(handovers), {row.number: row.halted for row in halted})


def everything(connection: Connection, now: float) -> list[Entry]:
    return [*states(connection, now), releases(connection, now)]


def note(hub: Hub, connection: Connection, participant: int) -> None:
    """Call it inside the transaction, so that no change is committed without its line."""
    _add(hub, states(connection, hub.now(), participants.c.id == participant))


def note_releases(hub: Hub, connection: Connection, new_key: bytes | None = None) -> None:
    """Like `note`. `new_key` is a signing key that lies on the hub, and so far in no backup."""
    sealed = [pyrage.encrypt(new_key, [recovery.current(hub.data).to_public()])] if new_key else []
    _add(hub, [replace(releases(connection, hub.now()), sealed_keys=sealed)])


def _add(hub: Hub, entries: Sequence[Entry]) -> None:
    if hub.config.copy:
        return
    line = b"\n" + to_lines(entries)  # the line break first ends any line that a crash cut short
    with FileLock(hub.data / "ledger.lock"):
        _append(path_in(hub.data, hub.fleet), line)
        for folder in Config.load(hub.data).backup_folders:
            try:
                _append(path_in(Path(folder), hub.fleet), line)
            except OSError as error:
                log.warning("the ledger beside the backups is out of date until the next backup: %s", error)


def copy_to(hub: Hub, folder: Path) -> None:
    """Write how things stand into `folder`, and keep that up to date there from now on."""
    with hub.read() as connection:
        present = everything(connection, hub.now())
    path = path_in(folder, hub.fleet)
    with config.locked(hub.data) as saved, FileLock(hub.data / "ledger.lock"):
        people, published = merge([*read([path, path_in(hub.data, hub.fleet)]), *present])
        write_private(path, to_lines([*people, published]))
        folders = tuple(dict.fromkeys([*saved.backup_folders, str(folder)]))
        saved.changed(backup_folders=folders).save(hub.data)


def read(paths: Iterable[Path]) -> Iterator[Entry]:
    for path in filter(Path.exists, paths):
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            try:
                if line:
                    fields = msgspec.json.decode(line, type=dict)
                    kind: Any = Releases if "handovers" in fields else ParticipantState
                    yield msgspec.convert(fields, kind, str_keys=True)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                log.warning("line %d of %s is damaged and left out: %s", number, path, error)


def merge(entries: Iterable[Entry]) -> tuple[list[ParticipantState], Releases]:
    """The latest of each participant, and of the releases. What cannot be undone stays, whatever the time."""
    people: dict[str, ParticipantState] = {}
    published = Releases(0, [], {})
    for entry in sorted(entries, key=lambda entry: entry.at):
        if isinstance(entry, Releases):
            published = replace(
                entry,
                handovers=list(dict.fromkeys(published.handovers + entry.handovers)),
                sealed_keys=list(dict.fromkeys(published.sealed_keys + entry.sealed_keys)),
            )
        else:
            people[entry.code] = _following(people.get(entry.code, entry), entry)
    return list(people.values()), published


def _following(earlier: ParticipantState, later: ParticipantState) -> ParticipantState:
    known = {device.name: device for device in earlier.devices}
    for device in later.devices:
        unset = (field for field in _FOR_GOOD if getattr(device, field) is None)
        known[device.name] = replace(
            device, **{field: getattr(known.get(device.name), field, None) for field in unset}
        )
    return replace(
        later,
        erased_at=earlier.erased_at or later.erased_at,
        devices=list(known.values()),
        clinicians=earlier.clinicians if later.clinicians is None else later.clinicians,
    )


def to_lines(entries: Sequence[Entry]) -> bytes:
    return msgspec.json.Encoder().encode_lines(entries)


def _append(path: Path, data: bytes) -> None:
    path.touch(0o600)
    with path.open("ab") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
