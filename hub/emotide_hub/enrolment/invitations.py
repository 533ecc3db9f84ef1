"""An invite's code. Its secret is derived from the hub's key, so an unused one can be shown again."""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, select

from emotide.protocol.invite import Invite
from emotide_hub.enrolment import languages, logins
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import devices

SECONDS = 14 * 86_400
UNUSED = devices.c.public_key.is_(None) & (devices.c.order == "run")


@dataclass(frozen=True)
class Invitation:
    code: str  # a secret
    participant: int
    device: int
    expires_at: float
    loopback: bool  # it works on the hub's own machine only
    link: str  # the code, for the wearer's phone


def _secret(hub: Hub, device: str) -> bytes:
    return hub.secret(f"invite {device}")[:16]


def hash_for(hub: Hub, device: str) -> bytes:
    return hashlib.sha256(_secret(hub, device)).digest()


def can_show(hub: Hub, device: Row[Any]) -> bool:
    """Earlier versions drew the secret at random, and kept only its hash."""
    return device.invite_hash == hash_for(hub, device.name)


def unused(hub: Hub, connection: Connection, *where: ColumnElement[bool]) -> list[Row[Any]]:
    """The devices whose invites still work and can be shown."""
    query = select(devices).where(UNUSED, devices.c.invite_expires_at >= hub.now(), *where)
    return [row for row in connection.execute(query.order_by(devices.c.id)) if can_show(hub, row)]


def of(hub: Hub, connection: Connection, device: Row[Any]) -> Invitation:
    broker = hub.config.for_devices()
    if hub.config.issues_logins:
        username = logins.invite_login(device.name)
        broker = msgspec.structs.replace(broker, username=username, password=logins.password(hub, username))
    signers = list(map(bytes.fromhex, connection.scalars(select(schema.fleet.c.signers)).one()))
    invite = Invite(
        hub.fleet, device.name, _secret(hub, device.name), bytes(hub.key.public_key), signers, broker
    )
    code, expires_at = invite.code, device.invite_expires_at
    person = connection.execute(select(schema.participants).filter_by(id=device.participant)).one()
    link = hub.config.phone_link(code, person.language and languages.address(person.study, person.language))
    return Invitation(code, device.participant, device.id, expires_at, broker.loopback, link)
