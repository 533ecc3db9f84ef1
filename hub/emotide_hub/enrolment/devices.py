"""A participant's devices, from invite to wipe."""

from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, case, func, select

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_hub.days import DAY
from emotide_hub.store import ledger
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import devices

SILENT_SECONDS = DAY
_health = msgspec.msgpack.Decoder(wire.Health)


def health(device: Row[Any]) -> wire.Health | None:
    return _health.decode(device.health) if device.health else None


def status(device: Row[Any], now: float) -> str:
    if device.public_key is None:
        return (
            "cancelled"
            if device.order != "run"
            else "expired"
            if now > device.invite_expires_at
            else "invited"
        )
    if device.wiped_at is not None:
        return "wiped"
    if device.order == "stop":
        return "stopped" if device.seen_version >= (device.stop_version or device.version) else "stopping"
    return "erasing" if device.order == "erase" else "active"


def silence(device: Row[Any], now: float) -> float | None:
    """For how long an enrolled device has not been heard, if that is too long."""
    quiet = now - (device.last_contact or device.enrolled_at)
    return quiet if quiet >= SILENT_SECONDS else None


def touch(connection: Connection, which: ColumnElement[bool], **values: Any) -> None:
    """Tell these devices that their desired state has changed."""
    # Locked in the order in which ingest locks them.
    locked = select(devices.c.id).where(which).order_by(devices.c.participant, devices.c.id).with_for_update()
    statement = devices.update().where(devices.c.id.in_(locked))
    # A device that has confirmed a stop owes no answer to later changes.
    stop_version = case((devices.c.order == "stop", func.coalesce(devices.c.stop_version, devices.c.version)))
    changes = {"version": devices.c.version + 1, "due_at": 0, "stop_version": stop_version}
    connection.execute(statement.values(changes | values))


def stop(connection: Connection, which: ColumnElement[bool], at: float) -> None:
    """Stop collection. What was recorded before `at` is still taken."""
    order = case((devices.c.order == "run", "stop"), else_=devices.c.order)
    earliest = case((devices.c.stopped_at < at, devices.c.stopped_at), else_=at)
    touch(connection, which, order=order, stopped_at=earliest)


def order_erasure(connection: Connection, which: ColumnElement[bool], at: float) -> None:
    """Take nothing more, and have the devices wipe themselves whenever they return."""
    touch(connection, which, order="erase", revoked_at=func.coalesce(devices.c.revoked_at, at))


def revoke(hub: Hub, device: int) -> None:
    """For a lost device, or an invite that went astray. What the hub holds already is kept."""
    with hub.write() as connection:
        participant = connection.scalar(select(devices.c.participant).filter_by(id=device))
        if participant is None:
            raise InputError(f"there is no device {device}")
        order_erasure(connection, devices.c.id == device, hub.now())
        ledger.note(hub, connection, participant)


def clear_twin(hub: Hub, device: int) -> None:
    with hub.write() as connection:
        connection.execute(devices.update().filter_by(id=device).values(twin_at=None, previous_run=None))


def renew_logins(hub: Hub) -> None:
    """Have a worker make every login again, for a broker that is new or has lost them."""
    with hub.write() as connection:
        touch(connection, devices.c.wiped_at.is_(None))
