"""What wearers give toward a better model. It is kept only while their device could take it back."""

from typing import Any

import msgspec
from sqlalchemy import Connection, Row, and_, select

from emotide.protocol import wire
from emotide_hub.enrolment import devices
from emotide_hub.release import progress
from emotide_hub.store import schema
from emotide_hub.store.database import drop_traces, insert
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import contributions

_people = schema.participants.c
_JOINED = (
    contributions.join(schema.devices, schema.devices.c.id == contributions.c.device)
    .join(schema.participants, _people.id == contributions.c.participant)
    .join(schema.studies)
)
_ASKS = schema.studies.c.settings["cohort"].as_boolean().is_(True)
_WANTED = and_(progress.ACTIVE, _ASKS)
_decode = msgspec.msgpack.Decoder(wire.Contribution).decode


def take(connection: Connection, device: Row[Any], batch: wire.Batch, now: float) -> bool:
    """True where one was deleted or replaced."""
    gave = (devices.health(device) or wire.Health()).contributes
    if not batch.health.contributes:
        return gave and bool(connection.execute(contributions.delete().filter_by(device=device.id)).rowcount)
    if batch.contribution is None or device.order != "run":
        return False
    if not connection.scalar(select(_ASKS).where(schema.studies.c.id == device.study)):
        return False
    values = {"body": msgspec.msgpack.encode(batch.contribution), "received_at": now}
    statement = insert(connection, contributions).values(
        device=device.id, participant=device.participant, **values
    )
    connection.execute(statement.on_conflict_do_update(index_elements=["device"], set_=values))
    return gave


def of_study(connection: Connection, study: int, *, simulated: bool) -> dict[str, wire.Contribution]:
    """By participant's code: one each, the latest, however many devices they have."""
    query = select(_people.code, contributions.c.body).select_from(_JOINED)
    query = query.where(_WANTED, _people.study == study, _people.simulated == simulated)
    rows = connection.execute(query.order_by(_people.code, contributions.c.received_at))
    return {code: _decode(body) for code, body in rows}


def sweep(hub: Hub) -> None:
    """Delete those of devices that have stopped, and of studies that no longer ask."""
    unwanted = select(contributions.c.device).select_from(_JOINED).where(~_WANTED).correlate(None)
    with hub.read() as connection:
        if connection.scalar(unwanted.limit(1)) is None:
            return
    with hub.write() as connection:
        connection.execute(contributions.delete().where(contributions.c.device.in_(unwanted)))
    drop_traces(hub.engine)
