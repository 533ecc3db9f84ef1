"""One table of a selection: its columns, and its rows as a stream or a page at a time."""

import base64
import itertools
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from sqlalchemy import Row

from emotide.errors import InputError
from emotide_hub.datasets import dictionary, raw, summaries
from emotide_hub.datasets.dictionary import By, TableName
from emotide_hub.datasets.raw import Position
from emotide_hub.datasets.selection import Selection
from emotide_hub.store.hub import Hub

_Small = Annotated[int, msgspec.Meta(gt=-(2**31), lt=2**31)]
_Name = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f-]*\Z")]


class _Cursor(msgspec.Struct, array_like=True):
    participant: _Small
    after: tuple[Annotated[float, msgspec.Meta(gt=-1e11, lt=1e11)], _Name, _Small]
    classes: list[str]  # so that every page has the same columns, and only the first must look for them


class Dataset:
    def __init__(
        self,
        hub: Hub,
        selection: Selection,
        table: TableName,
        by: By,
        *,
        detail: bool = False,
        cursor: str | None = None,
    ) -> None:
        self._hub, self.selection, self._table, self.by = hub, selection, table, by
        self._detail, self._cursor = detail, _decode(cursor) if cursor else None
        self.classes = self._cursor.classes if self._cursor else []
        if self._cursor is None and dictionary.CLASSES in dictionary.of(table, by):
            with hub.read() as connection:
                self.classes = selection.classes(connection)
        simulated = any(person.simulated for person in selection.participants)
        self.columns = dictionary.columns(table, by, self.classes, detail=detail, simulated=simulated)

    def rows(self, person: Row[Any] | None = None) -> Iterator[dict[str, Any]]:
        for one in self.selection.participants if person is None else [person]:
            for _, row in self._rows(one, None):
                yield row

    def page(self, limit: int) -> tuple[list[dict[str, Any]], str | None]:
        """Rows, and the cursor of the next page if there is one. New records never shift a page."""
        first, after = (self._cursor.participant, self._cursor.after) if self._cursor else (-1, None)
        everything = (
            (person.id, position, row)
            for person in self.selection.participants
            if person.id >= first
            for position, row in self._rows(person, after if person.id == first else None)
        )
        found = list(itertools.islice(everything, limit + 1))
        more = _encode(_Cursor(*found[limit - 1][:2], self.classes)) if len(found) > limit else None
        return [row for _, _, row in found[:limit]], more

    def _rows(self, person: Row[Any], after: Position | None) -> raw.Rows:
        if self.by == "raw":
            source = raw.rows(self._hub, self._table, self.selection, person, after, self._detail)
        else:
            source = summaries.rows(
                self._hub, self._table, self.by, self.selection, self.classes, person, after
            )
        whose = {"participant": person.code, "simulated": person.simulated}
        for position, row in source:
            row.update(whose)
            yield position, {column: row.get(column) for column in self.columns}


def _encode(cursor: _Cursor) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(cursor)).decode()


def _decode(cursor: str) -> _Cursor:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=_Cursor)
    except ValueError:
        raise InputError("the cursor is not one that this hub gave") from None
