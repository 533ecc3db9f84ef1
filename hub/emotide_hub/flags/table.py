"""The table of change flags."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row

from emotide_hub.datasets.listing import Entry, listing
from emotide_hub.days import iso, local_day, to_date
from emotide_hub.flags import acknowledgements, detection, history
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import participants

_COLUMNS = {
    "date": "The day on which the flag was raised.",
    "measure": "What shifted, such as share, minutes or reports.",
    "label": "The class or voice measure, if any.",
    "direction": "up or down.",
    **dict.fromkeys(("since", "until"), "The first and last day known to be shifted."),
    "ongoing": "True if it had not ended when the wearer was last heard.",
    "untaught": "True if the wearer had not taught the model that class.",
    "sentence": "As the participant's page gives it.",
    **dict.fromkeys(("acknowledged", "acknowledged_by"), "When and by whom."),
}


def _entries(hub: Hub, connection: Connection, person: Row[Any]) -> Iterator[Entry]:
    """Of the whole time in the study: the caseload's cache keeps only the last year's."""
    yesterday = local_day(hub.now(), person.utc_offset) - 1
    seen = acknowledgements.load(connection, participants.c.id == person.id)[person.id]
    for flag in detection.find(history.load(connection, person.id, 0, yesterday)).flags:
        cells = {
            **{name: getattr(flag, name) for name in ("measure", "ongoing", "untaught", "sentence")},
            "label": flag.label or None,
            "direction": "up" if flag.direction > 0 else "down",
            "since": to_date(flag.since).isoformat(),
            "until": to_date(flag.until).isoformat(),
        }
        if row := acknowledgements.of(flag, seen):
            cells.update(acknowledged=iso(row.at), acknowledged_by=row.author)
        yield Entry.on(flag.raised, person, flag.kind, cells)


TABLE = listing("flags", "Flags", _COLUMNS, _entries)
