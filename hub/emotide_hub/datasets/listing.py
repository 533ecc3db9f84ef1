"""A table of which one participant has few enough rows to read at once."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from emotide_hub.datasets.dataset import Dataset, Position, Rows, Table
from emotide_hub.datasets.dictionary import LISTED, SIMULATED
from emotide_hub.days import DAY, iso, to_date
from emotide_hub.store.hub import Hub


class Entry(NamedTuple):
    at: float  # Unix time, which orders the rows, and by which `since` and `before` choose them
    utc_offset: int  # minutes
    key: str  # tells apart the entries of one time
    cells: dict[str, Any]

    @classmethod
    def on(cls, day: int, person: Row[Any], key: str, cells: dict[str, Any]) -> "Entry":
        """For what has a date and no time: it starts at the wearer's midnight, and gets a `date`."""
        offset = person.utc_offset or 0
        return cls(day * DAY - 60 * offset, offset, key, {"date": to_date(day).isoformat(), **cells})


Query = Callable[[Hub, Connection, Row[Any]], Iterable[Entry]]  # of one participant, in any order


def listing(name: str, title: str, columns: Mapping[str, str], query: Query, **options: Any) -> Table:
    """`columns` are those of the entries' cells, with their meanings. `options` are a Table's."""

    def rows(data: Dataset, person: Row[Any], after: Position | None) -> Rows:
        with data.hub.read() as connection:
            entries = sorted(query(data.hub, connection, person), key=lambda entry: (entry.at, entry.key))
        for at, offset, key, cells in entries:
            position = float(at), key, 0
            if data.selection.holds(at, offset) and (after is None or position > after):
                yield position, {"start": iso(at), "utc_offset": offset, **cells}

    return Table(name, title, {"raw": {**LISTED, **columns, **SIMULATED}}, rows, **options)
