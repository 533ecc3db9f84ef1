"""Turning an invite into a device."""

import hashlib
import hmac
from typing import Any

from sqlalchemy import Connection, Row

from emotide.protocol import wire
from emotide.protocol.sealing import Rejected
from emotide_hub.enrolment import devices
from emotide_hub.store import ledger, schema
from emotide_hub.store.hub import Hub


def enrol(hub: Hub, connection: Connection, device: Row[Any], key: bytes, request: wire.Enrol) -> str | None:
    """Give the reason, if the invite is no longer good. Enrolling again with the same key changes nothing."""
    if not hmac.compare_digest(hashlib.sha256(request.secret).digest(), device.invite_hash):
        raise Rejected("forged")
    if device.public_key not in (None, key):
        return "this invite has been used by another device"
    if device.order != "run":
        return "this invite was cancelled"
    if device.public_key == key:
        return None
    now = hub.now()
    if now > device.invite_expires_at:
        return "this invite has expired"

    connection.execute(
        schema.devices.update().filter_by(id=device.id).values(public_key=key, enrolled_at=now)
    )
    participant = schema.participants.update().filter_by(id=device.participant).values(withdrawn_at=None)
    connection.execute(participant.values(simulated=True) if request.simulated else participant)
    if device.replaces is not None:
        devices.stop(connection, schema.devices.c.id == device.replaces, now)
    ledger.note(hub, connection, device.participant)
    return None
