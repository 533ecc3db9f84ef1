"""Inviting, withdrawing and erasing participants."""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, func, select

from emotide.errors import InputError
from emotide.invite import Invite
from emotide_hub import devices, ledger, schema, studies
from emotide_hub.database import drop_traces, insert
from emotide_hub.hub import DEFAULT_STUDY, Hub
from emotide_hub.schema import participants
from emotide_hub.sync import logins

INVITE_SECONDS = 14 * 86_400
LATEST_END = 2**33  # Unix seconds that the wire can carry


@dataclass(frozen=True)
class Invitation:
    code: str  # a secret, which the hub does not keep
    participant: int
    device: int
    expires_at: float
    loopback: bool  # it works on the hub's own machine only


def check_code(text: str) -> str:
    code = unicodedata.normalize("NFC", text.strip()).replace("\N{NO-BREAK SPACE}", " ")
    if not re.fullmatch(r"\w(?:[\w. -]{0,62}\w)?", code):
        raise InputError(
            f"{text[:80]!r} is no participant's code: "
            "use up to 64 letters and digits, with . _ - or spaces between"
        )
    return code


def check_spelling(connection: Connection, codes: Iterable[str]) -> None:
    """A code typed in the wrong case would put a known wearer's records under a new participant."""
    known = set(connection.scalars(select(participants.c.code)))
    folded = {code.casefold(): code for code in known}
    for code in map(check_code, codes):
        if code not in known and (other := folded.get(code.casefold())):
            raise InputError(f"{other} exists already, and {code} differs from it only in case")


def find(connection: Connection, code: str, *, lock: bool = False) -> Row[Any]:
    query = select(participants).filter_by(code=check_code(code))
    found = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
    if found is None:
        raise InputError(f"there is no participant {code!r}")
    return found


def invite(
    hub: Hub,
    code: str,
    *,
    study: str | None = None,
    ends_at: float | None = None,
    simulated: bool = False,
    replaces: int | None = None,
) -> Invitation:
    """Invite a device for a new participant, or a known one. Once it enrols, the one it `replaces` stops."""
    code, now = check_code(code), hub.now()
    name, secret = secrets.token_hex(8), secrets.token_bytes(16)
    with hub.write() as connection:
        study_id = studies.find(connection, study or DEFAULT_STUDY).id
        values = {"code": code, "study": study_id, "simulated": simulated, "created_at": now}
        connection.execute(insert(connection, participants).values(values).on_conflict_do_nothing())
        participant = find(connection, code, lock=True)
        if participant.erased_at is not None:
            raise InputError(f"{code} was erased; choose another code")
        if study and participant.study != study_id:
            raise InputError(f"{code} is in another study")
        if simulated and not participant.simulated:
            raise InputError(
                f"{code} is a real participant, whose data must not be mixed with simulated data"
            )
        own = select(schema.devices.c.id).filter_by(participant=participant.id)
        if replaces is not None and replaces not in connection.scalars(own).all():
            raise InputError(f"device {replaces} is not one of {code}'s")
        if ends_at is not None:
            _set_end(connection, participant.id, ends_at)
        statement = schema.devices.insert().values(
            name=name,
            participant=participant.id,
            invited_at=now,
            invite_expires_at=now + INVITE_SECONDS,
            invite_hash=hashlib.sha256(secret).digest(),
            replaces=replaces,
            due_at=0,
        )
        device = connection.execute(statement.returning(schema.devices.c.id)).scalar_one()
        signers = connection.execute(select(schema.fleet.c.signers)).scalar_one()
        ledger.note(hub, connection, participant.id)

    broker = hub.config.for_devices()
    if hub.config.issues_logins:
        username = logins.invite_login(name)
        broker = msgspec.structs.replace(broker, username=username, password=logins.password(hub, username))
    keys = [bytes.fromhex(signer) for signer in signers]
    text = Invite(hub.fleet, name, secret, bytes(hub.key.public_key), keys, broker).code
    return Invitation(text, participant.id, device, now + INVITE_SECONDS, broker.loopback)


def set_end(hub: Hub, code: str, ends_at: float | None) -> None:
    with hub.write() as connection:
        participant = find(connection, code, lock=True)
        _set_end(connection, participant.id, ends_at)
        ledger.note(hub, connection, participant.id)


def withdraw(hub: Hub, code: str) -> None:
    """Stop collection, and keep what was collected. A new invite lets the participant return."""
    with hub.write() as connection:
        participant = find(connection, code, lock=True)
        _mark_withdrawn(connection, participant.id, hub.now())
        ledger.note(hub, connection, participant.id)


def erase(hub: Hub, code: str) -> None:
    """Delete the participant's data here now, and on each device when it is next heard."""
    with hub.write() as connection:
        participant = find(connection, code, lock=True)
        purge(connection, participant.id, hub.now())
        ledger.note(hub, connection, participant.id)
    drop_traces(hub.engine)


def take_withdrawal(hub: Hub, connection: Connection, record: dict[str, Any]) -> None:
    """Act on a wearer's own withdrawal."""
    participant, device = record["participant"], schema.devices.c
    at = min(record["start"], hub.now()) if record["certain"] else hub.now()
    newer = select(device.id).filter_by(participant=participant).where(device.enrolled_at > at)
    if connection.scalar(newer.where(device.id != record["device"]).limit(1)):
        return  # they have come back since, with another device
    _mark_withdrawn(connection, participant, at)
    if record["erase"]:
        # Staff carry it out, so that whoever finds a lost device cannot.
        asked = func.coalesce(participants.c.erasure_requested_at, at)
        connection.execute(participants.update().filter_by(id=participant).values(erasure_requested_at=asked))
    ledger.note(hub, connection, participant)


def _mark_withdrawn(connection: Connection, participant: int, at: float) -> None:
    first = func.coalesce(participants.c.withdrawn_at, at)
    connection.execute(participants.update().filter_by(id=participant).values(withdrawn_at=first))
    devices.stop(connection, schema.devices.c.participant == participant, at)


def purge(connection: Connection, participant: int, at: float) -> None:
    connection.execute(
        participants.update()
        .filter_by(id=participant)
        .values(
            erased_at=func.coalesce(participants.c.erased_at, at),
            utc_offset=None,
            revision=participants.c.revision + 1,
        )
    )
    devices.order_erasure(connection, schema.devices.c.participant == participant, at)
    connection.execute(schema.devices.update().filter_by(participant=participant).values(health=None))
    for table in reversed(schema.metadata.sorted_tables):
        if "participant" in table.c and not table.info.get("outlives_erasure"):
            connection.execute(table.delete().filter_by(participant=participant))


def _set_end(connection: Connection, participant: int, ends_at: float | None) -> None:
    if ends_at is not None and not 0 < ends_at < LATEST_END:
        raise InputError("an end date lies between 1970 and 2240")
    connection.execute(participants.update().filter_by(id=participant).values(ends_at=ends_at))
    devices.touch(connection, schema.devices.c.participant == participant)
