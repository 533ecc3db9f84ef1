"""A participant's stored records as rows, read a piece at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from sqlalchemy import Row, case, exists, select, tuple_

from emotide_hub.datasets.dictionary import TableName, class_column
from emotide_hub.datasets.selection import Selection
from emotide_hub.days import iso
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub

Position = tuple[float, str, int]  # what orders one participant's rows
Rows = Iterator[tuple[Position, dict[str, Any]]]
_PIECE = 2_000  # each in its own transaction: a slow download must not hold one open

_prompt, _report = schema.prompts.c, schema.reports.c
_stands = _prompt.report.is_(None) | exists().where(
    _report.device == _prompt.device, _report.id == _prompt.report
)
ANSWER = case((_stands, _prompt.answer))  # to a prompt, unless the wearer took it back


def rows(hub: Hub, name: TableName, selection: Selection, person: Row[Any], after: Position | None) -> Rows:
    table, own = schema.metadata.tables[name], _OWN_COLUMNS[name]
    key = (table.c.start, table.c.id, table.c.device)
    earliest, latest = selection.span
    columns = [ANSWER if column.name == "answer" else column for column in table.c]
    while True:
        # Only what the index answers: given more conditions, PostgreSQL expects few rows and sorts them all.
        onward = tuple_(*key) > after if after else table.c.start >= earliest
        query = select(*columns).where(table.c.participant == person.id, onward, table.c.start <= latest)
        with hub.read() as connection:
            piece = connection.execute(query.order_by(*key).limit(_PIECE)).all()
        names = table.c.keys()
        for values in piece:
            record = dict(zip(names, values, strict=True))  # four times as fast as a Row's attributes
            after = record["start"], record["id"], record["device"]
            if not selection.holds(record["start"], record["utc_offset"]):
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
        speech_seconds=record["speech_ms"] / 1000,
        doubt=record["doubt"],
    )
    return row


_OWN_COLUMNS: dict[TableName, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "estimates": _estimate,
    "reports": lambda record: {name: record[name] for name in ("label", "source", "estimate")},
    "prompts": lambda record: {
        name: record[name] for name in ("random", "outcome", "guess", "answer", "estimate")
    },
    "coverage": lambda record: {
        "end": iso(record["end"]),
        "state": record["state"],
        "reason": record["reason"],
    },
}
