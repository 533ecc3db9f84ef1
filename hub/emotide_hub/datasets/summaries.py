"""A participant's hours or days as rows, read a piece at a time."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, select

from emotide_hub import days
from emotide_hub.datasets import off_time, shares, windows
from emotide_hub.datasets.dataset import Dataset, Position, Rows
from emotide_hub.datasets.dictionary import HIGH, LOW, OUTCOMES, STATES, Recorded, class_column
from emotide_hub.datasets.windows import TimeBin
from emotide_hub.store import schema

_PIECE = {"hour": 32, "day": 400}  # days


def rows(name: Recorded, data: Dataset, person: Row[Any], after: Position | None) -> Rows:
    hub, selection, classes = data.hub, data.selection, data.classes
    by: Literal["hour", "day"] = "hour" if data.by == "hour" else "day"
    first, last = selection.days
    first = max(first, int(after[0] // days.DAY)) if after else first
    with hub.read() as connection:
        extent = off_time.recorded(connection, person.id) if name == "coverage" else None
    while True:
        with hub.read() as connection:
            covered = extent and extent[0].local <= first * days.DAY < extent[1].local
            next_day = first if covered else _next_day(connection, person.id, first)
            if next_day is None or next_day > last:
                return
            end = min(last, next_day + _PIECE[by])
            piece = windows.load(
                connection, person.id, next_day, end, by, unverified=bool(selection.unverified)
            )
            if extent:
                piece = off_time.added(connection, person.id, piece, next_day, end, by)
        for window, own in zip(piece, _OWN_COLUMNS[name](piece, classes), strict=True):
            offset = max(window.offsets)
            position, start = (float(window.local), "", -offset), window.local - 60 * offset
            if own and selection.holds(start, offset) and (after is None or position > after):
                local = days.iso(window.local)[: 10 if by == "day" else 16]
                own.update(start=days.iso(start), end=days.iso(window.end), utc_offset=offset, local=local)
                yield position, own
        first = end + 1


def _next_day(connection: Connection, participant: int, first: int) -> int | None:
    """A day from `first` on, before which there is no record."""
    found = []
    for sums in (schema.speech_days.c, schema.coverage_days.c):
        found.append(
            connection.scalar(
                select(func.min(sums.day)).where(sums.participant == participant, sums.day >= first)
            )
        )
    for table in (schema.reports.c, schema.prompts.c):
        later = table.participant == participant, table.start >= (first - 1) * days.DAY
        start = connection.scalar(select(func.min(table.start)).where(*later))
        found.append(None if start is None else max(first, days.local_day(start, 0) - 1))
    return min((day for day in found if day is not None), default=None)


def _estimates(piece: list[TimeBin], classes: list[str]) -> Iterator[dict[str, Any] | None]:
    columns = [class_column(name, prefix) for name in classes for prefix in ("", LOW, HIGH)]
    for window, bands in zip(piece, shares.bands([one.speech for one in piece], classes), strict=True):
        speech = window.speech
        row = {
            "weighed_estimates": speech.weighed,
            "others_seconds": window.others_ms / 1000,
            "set_aside_seconds": window.set_aside_ms / 1000,
            "labelled_estimates": speech.labelled,
            "speech_seconds": speech.speech_ms / 1000,
            "unsure_seconds": speech.unsure_ms / 1000,
            "unverified_seconds": speech.unverified_ms / 1000,
            "listening_seconds": window.coverage_ms["listening"] / 1000,
            "model": max(sorted(window.models_ms), key=window.models_ms.__getitem__, default=None),
        }
        if bands:
            row.update(zip(columns, chain.from_iterable(bands), strict=True))
        yield row if window.heard else None


_OWN_COLUMNS: dict[Recorded, Callable[[list[TimeBin], list[str]], Iterator[dict[str, Any] | None]]] = {
    "estimates": _estimates,
    "reports": lambda piece, classes: (
        {class_column(name): one.reports[name] for name in classes} if one.reports else None for one in piece
    ),
    "prompts": lambda piece, _: (
        {name: one.prompts[name] for name in OUTCOMES} if one.prompts else None for one in piece
    ),
    "coverage": lambda piece, _: (
        {f"{name}_seconds": one.coverage_ms[name] / 1000 for name in STATES} if one.coverage_ms else None
        for one in piece
    ),
}
