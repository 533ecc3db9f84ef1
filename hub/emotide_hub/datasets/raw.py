"""A participant's stored records as rows, read a piece at a time."""

from collections.abc import Callable
from typing import Any

import msgspec
from sqlalchemy import Row, select, tuple_

from emotide.measures import MEASURES
from emotide.protocol.wire import UNIT
from emotide_hub.datasets.dataset import Dataset, Position, Rows
from emotide_hub.datasets.dictionary import WEIGHT, Recorded, class_column
from emotide_hub.days import clock, iso
from emotide_hub.store import schema
from emotide_hub.sync.sums import weights_of

_PIECE = 2_000  # each in its own transaction: a slow download must not hold one open


def rows(name: Recorded, data: Dataset, person: Row[Any], after: Position | None) -> Rows:
    table, selection = schema.metadata.tables[name], data.selection
    own = _detailed if data.detail and name == "estimates" else _OWN_COLUMNS[name]
    key = (table.c.start, table.c.id, table.c.device)
    earliest, latest = selection.span
    while True:
        # Only what the index answers: given more conditions, PostgreSQL expects few rows and sorts them all.
        onward = tuple_(*key) > after if after else table.c.start >= earliest
        query = select(table).where(table.c.participant == person.id, onward, table.c.start <= latest)
        with data.hub.read() as connection:
            piece = connection.execute(query.order_by(*key).limit(_PIECE)).all()
        names = table.c.keys()
        for values in piece:
            record = dict(zip(names, values, strict=True))  # four times as fast as a Row's attributes
            after = record["start"], record["id"], record["device"]
            if not selection.holds(record["start"], record["utc_offset"]):
                continue
            if selection.unverified is False and not record.get("verified", True):
                continue
            row = own(record)
            row["start"] = iso(record["start"])
            row["id"] = record["id"]
            row["utc_offset"] = record["utc_offset"]
            row["time_certain"] = record["certain"]
            yield after, row
        if len(piece) < _PIECE:
            return


def _estimate(record: dict[str, Any]) -> dict[str, Any]:
    row = {class_column(name): value for name, value in msgspec.json.decode(record["probabilities"]).items()}
    row.update(
        end=iso(record["end"]),
        label=record["label"],
        speaker_verified=record["verified"],
        noise_db=record["noise_db"],
        model=record["model"],
        round=record["round"],
    )
    return row


def _detailed(record: dict[str, Any]) -> dict[str, Any]:
    row = _estimate(record)
    if weights := weights_of(record):
        weights = dict.fromkeys(msgspec.json.decode(record["probabilities"]), 0.0) | weights
        row.update((class_column(name, WEIGHT), weight) for name, weight in weights.items())
    row.update(speech_seconds=record["speech_ms"] / 1000, doubt=record["doubt"], error=record["error"] / UNIT)
    return row


_OWN_COLUMNS: dict[Recorded, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "estimates": _estimate,
    "reports": lambda record: {name: record[name] for name in ("label", "source", "estimate")},
    "prompts": lambda record: {
        name: record[name] for name in ("random", "outcome", "guess", "answer", "estimate")
    },
    "coverage": lambda record: {
        "end": iso(record["end"]),
        "state": record["state"],
        "reason": record["reason"],
        "others_seconds": record["others_ms"] / 1000,
        "set_aside_seconds": record["set_aside_ms"] / 1000,
    },
    "measures": lambda record: {
        "local": f"{clock(record['start'], record['utc_offset']):%Y-%m-%dT%H}:00",
        "measured_seconds": record["speech_ms"] / 1000,
        **{name: record[name] for name in ("turns", *MEASURES, "noise_db", "method")},
    },
}
