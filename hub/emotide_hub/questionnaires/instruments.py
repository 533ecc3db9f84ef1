"""Every instrument that was ever scheduled, by version, and the scores that they give to answers."""

import json
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Row, bindparam, select

from emotide.errors import InputError
from emotide.questionnaires.instrument import Instrument, Option, Result
from emotide_hub.store import schema
from emotide_hub.store.database import insert

UNSCORED = Result(None, False)
_BY_VERSION = select(schema.instruments).where(schema.instruments.c.version.in_(bindparam("versions")))


class Answered(NamedTuple):
    row: Row[Any]
    instrument: Instrument | None  # None if the hub does not know it, or the choices do not fit it
    chosen: list[Option | None]


def load(connection: Connection, versions: Iterable[str]) -> dict[str, Instrument]:
    """Without those that the hub does not know."""
    rows = connection.execute(_BY_VERSION, {"versions": list(set(versions))})
    return {row.version: msgspec.convert(row.definition, Instrument) for row in rows}


def keep(connection: Connection, instrument: Instrument) -> None:
    values = {"version": instrument.version, "definition": msgspec.to_builtins(instrument)}
    statement = insert(connection, schema.instruments).values(values).on_conflict_do_nothing()
    if connection.scalar(statement.returning(schema.instruments.c.version)):
        # After a restore, devices send answers to an instrument that is newer than the backup.
        waiting = select(schema.answers).filter_by(instrument=instrument.version)
        for row in connection.execute(waiting).mappings().all():
            own = schema.answers.update().filter_by(device=row["device"], id=row["id"])
            connection.execute(own.values(_result(instrument, dict(row))._asdict()))


def score(connection: Connection, rows: Collection[dict[str, Any]]) -> None:
    """Add `score` and `high` to answers that are about to be stored."""
    known = load(connection, (row["instrument"] for row in rows))
    for row in rows:
        row.update(_result(known.get(row["instrument"]), row)._asdict())


def answered(connection: Connection, participant: int) -> list[Answered]:
    """Oldest first."""
    query = select(schema.answers).filter_by(participant=participant).order_by("start", "id")
    rows = connection.execute(query).all()
    known, found = load(connection, (row.instrument for row in rows)), []
    for row in rows:
        try:
            instrument = known[row.instrument]
            found.append(Answered(row, instrument, instrument.chosen(json.loads(row.choices))))
        except (KeyError, InputError):
            found.append(Answered(row, None, []))
    return found


def _result(instrument: Instrument | None, row: dict[str, Any]) -> Result:
    try:
        return instrument.result(json.loads(row["choices"]), row["high_from"]) if instrument else UNSCORED
    except InputError:
        return UNSCORED
