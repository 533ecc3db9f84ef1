"""A participant's hours or days as rows, read a piece at a time."""

from collections.abc import Callable
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, select

from emotide_hub import days
from emotide_hub.datasets import off_time, windows
from emotide_hub.datasets.dataset import Dataset, Position, Rows
from emotide_hub.datasets.dictionary import HIGH, LOW, OUTCOMES, STATES, Recorded, class_column
from emotide_hub.datasets.windows import Window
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
        for window in piece:
            offset = max(window.offsets)
            position = float(window.local), "", -offset
            own = _OWN_COLUMNS[name](window, classes)
            if own and selection.holds(window.start, offset) and (after is None or position > after):
                local = days.clock(window.local).isoformat(timespec="minutes")
                times = {"start": days.iso(window.start), "end": days.iso(window.end), "utc_offset": offset}
                yield position, {**times, "local": local[:10] if by == "day" else local, **own}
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


def _estimates(window: Window, classes: list[str]) -> dict[str, Any] | None:
    speech = window.speech
    if not window.heard:
        return None
    return {
        **{
            class_column(name, prefix): value
            for name, band in zip(classes, speech.bands(classes), strict=True)
            if band
            for prefix, value in zip(("", LOW, HIGH), band, strict=True)
        },
        "weighed_estimates": speech.sums.count,
        "others_seconds": window.others_ms / 1000,
        "set_aside_seconds": window.set_aside_ms / 1000,
        "labelled_estimates": speech.labelled,
        "speech_seconds": speech.speech_ms / 1000,
        "unsure_seconds": speech.unsure_ms / 1000,
        "unverified_seconds": speech.unverified_ms / 1000,
        "listening_seconds": window.coverage_ms["listening"] / 1000,
        "model": max(sorted(window.models_ms), key=window.models_ms.__getitem__, default=None),
    }


_OWN_COLUMNS: dict[Recorded, Callable[[Window, list[str]], dict[str, Any] | None]] = {
    "estimates": _estimates,
    "reports": lambda window, classes: (
        {class_column(name): window.reports[name] for name in classes} if window.reports else None
    ),
    "prompts": lambda window, _: (
        {name: window.prompts[name] for name in OUTCOMES} if window.prompts else None
    ),
    "coverage": lambda window, _: (
        {f"{name}_seconds": window.coverage_ms[name] / 1000 for name in STATES}
        if window.coverage_ms
        else None
    ),
}
