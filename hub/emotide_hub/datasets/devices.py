"""The table of a participant's devices."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, select

from emotide_hub.datasets.listing import Entry, listing
from emotide_hub.days import iso_if_any
from emotide_hub.enrolment import devices
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub

_COLUMNS = {
    "device": "Its number on this hub. `start` is the time of its invite.",
    "status": "invited, expired, cancelled, active, stopping, stopped, erasing or wiped.",
    **dict.fromkeys(("enrolled", "stopped", "last_contact"), "When, in ISO 8601 UTC."),
    **dict.fromkeys(("model", "has_voice", "battery", "unsent"), "As the device last reported it."),
}


def _entries(hub: Hub, connection: Connection, person: Row[Any]) -> Iterator[Entry]:
    for row in connection.execute(select(schema.devices).filter_by(participant=person.id)):
        health = devices.health(row)
        cells = {
            "device": row.id,
            "status": devices.status(row, hub.now()),
            "enrolled": iso_if_any(row.enrolled_at),
            "stopped": iso_if_any(row.stopped_at),
            "last_contact": iso_if_any(row.last_contact),
            "unsent": row.unsent,
            **{name: getattr(health, name) for name in ("model", "has_voice", "battery") if health},
        }
        yield Entry(row.invited_at, person.utc_offset or 0, str(row.id), cells)


TABLE = listing("devices", "Devices", _COLUMNS, _entries)
