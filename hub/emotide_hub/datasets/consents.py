"""The table of consents: those given, and those still to come."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row

from emotide_hub.datasets.listing import Entry, listing
from emotide_hub.enrolment import consent_history
from emotide_hub.store.hub import Hub

_COLUMNS = {
    "state": "accepted, or pending (dated by the first invite).",
    "version": "A hash of the text.",
    "in_force": "True if the wearer is shown this text now.",
    "language": "Of a translated text.",
    "device": "The number of the device on which it was accepted.",
    "time_certain": "False if the hub could not check the device's clock.",
    "text": "Empty if lost.",
}


def _entries(hub: Hub, connection: Connection, person: Row[Any]) -> Iterator[Entry]:
    (own,) = consent_history.of(connection, [person], hub.now())
    texts = consent_history.texts(connection, {own.in_force, *(row.version for row in own.accepted)})

    def cells(state: str, version: str) -> dict[str, Any]:
        return {"state": state, "in_force": version == own.in_force, **texts[version]._asdict()}

    for row in own.accepted:
        given = cells("accepted", row.version) | {"device": row.device, "time_certain": row.certain}
        yield Entry(row.start, row.utc_offset, f"{row.device} {row.id}", given)
    if own.pending:
        yield Entry(person.created_at, person.utc_offset or 0, "", cells("pending", own.in_force))


TABLE = listing("consents", "Consents", _COLUMNS, _entries)
