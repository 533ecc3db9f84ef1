"""What a table is, and its columns and rows for one selection, as a stream or a page at a time."""

import base64
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from sqlalchemy import Connection, Row

from emotide.errors import InputError
from emotide_hub.datasets import dictionary
from emotide_hub.datasets.dictionary import CLASSES
from emotide_hub.datasets.selection import Selection
from emotide_hub.staff.viewer import Viewer
from emotide_hub.store.hub import Hub

By = Literal["raw", "hour", "day", "week"]
Position = tuple[float, str, int]  # what orders one participant's rows
Rows = Iterator[tuple[Position, dict[str, Any] | Iterable[tuple[str, Any]]]]  # cells, by column
_Small = Annotated[int, msgspec.Meta(gt=-(2**31), lt=2**31)]
_Key = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]*\Z")]


@dataclass(frozen=True)
class Table:
    """All that the API, the download links and the data dictionary need to serve a table."""

    name: str
    title: str
    columns: Mapping[By, Mapping[str, str]]  # their meanings, for each `by`; the first is the default
    rows: Callable[["Dataset", Row[Any], Position | None], Rows]  # one participant's, after a position
    # Given the classes, what each other placeholder in a column's name, such as "(each score)", stands for.
    names: Callable[[Connection, Selection, list[str]], dict[str, list[str]]] = lambda *_: {}
    allowed: Callable[[Viewer], bool] = lambda _: True
    fhir: Callable[["Dataset"], Iterator[dict[str, Any]]] | None = None  # gives the resources
    fhir_by: tuple[By, ...] = ("raw",)  # the first is the default

    def grain(self, by: By | None, *, fhir: bool = False) -> By:
        """`by` or its default, if the table comes in that way."""
        if fhir and self.fhir is None:
            raise InputError(f"{self.name} does not come as FHIR")
        ways = self.fhir_by if fhir else tuple(self.columns)
        if by is not None and by not in ways:
            given = " or ".join(way for way in self.columns if way in ways)
            how = "as raw rows only" if given == "raw" else f"by {given}"
            raise InputError(f"{'FHIR' if fhir else 'the hub'} gives {self.name} {how}")
        return by or ways[0]


class _Cursor(msgspec.Struct, array_like=True):
    participant: _Small
    after: tuple[Annotated[float, msgspec.Meta(gt=-1e11, lt=1e11)], _Key, _Small]
    classes: list[str]  # so that every page has the same columns, and only the first must look for them
    names: int  # a checksum of the other placeholders' names, which could be too many for an address


class Dataset:
    def __init__(
        self,
        hub: Hub,
        selection: Selection,
        table: Table,
        by: By,
        *,
        detail: bool = False,
        cursor: str | None = None,
    ) -> None:
        self.hub, self.selection, self._table, self.by, self.detail = hub, selection, table, by, detail
        self._cursor = _decode(cursor) if cursor else None
        self.classes = self._cursor.classes if self._cursor else []
        with hub.read() as connection:
            if self._cursor is None and CLASSES in table.columns[by]:
                self.classes = selection.classes(connection)
            names = table.names(connection, selection, self.classes)
        self._checksum = zlib.crc32(msgspec.json.encode(names))
        if self._cursor and self._cursor.names != self._checksum:
            raise InputError("the table's columns have changed since its first page: start again")
        hidden = [] if any(person.simulated for person in selection.participants) else ["simulated"]
        hidden += dictionary.DETAIL if by == "raw" and not detail and table.name == "estimates" else []
        shown = [name for name in table.columns[by] if name not in hidden]
        self.columns = dictionary.expanded(shown, {CLASSES: self.classes, **names})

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
        found, more = list(itertools.islice(everything, limit + 1)), None
        if len(found) > limit:
            more = _encode(_Cursor(*found[limit - 1][:2], self.classes, self._checksum))
        return [row for _, _, row in found[:limit]], more

    def _rows(self, person: Row[Any], after: Position | None) -> Iterator[tuple[Position, dict[str, Any]]]:
        whose = {"participant": person.code, "simulated": person.simulated}
        blank = {column: whose.get(column) for column in self.columns}
        for position, row in self._table.rows(self, person, after):
            whole = blank.copy()
            whole.update(row)
            if len(whole) > len(blank):  # such as a class that the first page did not have
                whole = {column: whole[column] for column in blank}
            yield position, whole


def _encode(cursor: _Cursor) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(cursor)).decode()


def _decode(cursor: str) -> _Cursor:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=_Cursor)
    except ValueError:
        raise InputError("the cursor is not one that this hub gave") from None
