"""Bring a restored database into line with what has happened since its backup."""

from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection, select

from emotide_hub import ledger, participants, schema
from emotide_hub.database import insert
from emotide_hub.hub import new_epoch
from emotide_hub.ledger import Standing


def after_restore(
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
