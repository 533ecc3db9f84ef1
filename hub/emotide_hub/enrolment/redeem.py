"""Turning an invite into a device."""

import hashlib
import hmac
from typing import Any

from sqlalchemy import Connection, Row, literal, select

from emotide.language import _
from emotide.protocol import wire
from emotide.protocol.sealing import Rejected
from emotide_hub.enrolment import devices, invitations
from emotide_hub.store import ledger, schema
from emotide_hub.store.hub import Hub


def enrol(hub: Hub, connection: Connection, device: Row[Any], key: bytes, request: wire.Enrol) -> str | None:
    """Give the reason, if the invite is no longer good. Enrolling again with the same key changes nothing."""
    if not hmac.compare_digest(hashlib.sha256(request.secret).digest(), device.invite_hash):
        raise Rejected("forged")
    if device.public_key not in (None, key):
        return _("this invite has been used by another device; ask for a new one")
    if device.order != "run":
        return _("this invite was cancelled; ask for a new one")
    if device.public_key == key:
        return None
    now = hub.now()
    if now > device.invite_expires_at:
        return _("this invite has expired; ask for a new one")

    # `device` is older than an enrolment earlier in this transaction.
    since = device.enrolled_at or now  # the simulator sets it beforehand
    claim = (
        schema.devices.update().filter_by(id=device.id, order="run").values(public_key=key, enrolled_at=since)
    )
    if not connection.execute(claim).rowcount:
        return _("this invite was cancelled; ask for a new one")
    columns = schema.devices.c
    spare = columns.replaces.is_(None) | (columns.replaces == device.replaces)  # not those for another device
    devices.order_erasure(
        connection, (columns.participant == device.participant) & invitations.UNUSED & spare, now
    )
    _inherit_releases(connection, device)
    participant = schema.participants.update().filter_by(id=device.participant).values(withdrawn_at=None)
    connection.execute(participant.values(simulated=True) if request.simulated else participant)
    if device.replaces is not None:
        devices.stop(connection, schema.devices.c.id == device.replaces, now)
    ledger.note(hub, connection, device.participant)
    return None


def _inherit_releases(connection: Connection, device: Row[Any]) -> None:
    """A release for a participant is for their later devices too."""
    targets, releases = schema.release_targets, schema.releases.c
    halted = select(releases.number).where(releases.halted.is_not(None))
    earlier = (
        select(literal(device.id), targets.c.release, targets.c.participant)
        .join(schema.releases)
        .where(targets.c.participant == device.participant)
        .where(releases.repeats.is_(None) | releases.repeats.not_in(halted))
    )
    connection.execute(targets.insert().from_select(["device", "release", "participant"], earlier.distinct()))
