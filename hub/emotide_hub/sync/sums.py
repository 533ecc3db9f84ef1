"""The hourly and daily roll-ups, kept equal to the records in the transaction that changes them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Table

from emotide_hub.store import schema
from emotide_hub.store.database import add_up

HOUR_MS = 3_600_000
Totals = dict[tuple[Any, ...], list[int]]  # (participant, local hour, the rest of the key) to values


def apply(connection: Connection, table: Table, rows: Iterable[Mapping[Any, Any]], sign: int) -> None:
    """Count rows of a table of records in (+1) or out (-1)."""
    if table is schema.estimates:
        totals, hours, days = _speech(rows), schema.speech_hours, schema.speech_days
    elif table is schema.coverage:
        totals, hours, days = _coverage(rows), schema.coverage_hours, schema.coverage_days
    else:
        return
    by_hour, by_day = {}, dict[tuple[Any, ...], list[int]]()
    for (participant, hour, *rest), values in totals.items():
        day, hour = divmod(hour, 24)
        by_hour[participant, day, hour, *rest] = values
        key = (participant, day, *rest)
        by_day[key] = [a + b for a, b in zip(by_day[key], values, strict=True)] if key in by_day else values
    for sums, changes in ((hours, by_hour), (days, by_day)):
        if sign < 0:
            changes = {key: [-value for value in values] for key, values in changes.items()}
        if changes:
            names = [str(column.name) for column in sums.columns]
            add_up(
                connection,
                sums,
                [dict(zip(names, (*key, *values), strict=True)) for key, values in changes.items()],
            )
        if sign < 0:
            count = sums.c.estimates if table is schema.estimates else sums.c.duration_ms
            for participant, day in {key[:2] for key in changes}:
                connection.execute(
                    sums.delete().filter_by(participant=participant, day=day).where(count == 0)
                )


def _local_ms(row: Mapping[str, Any], time: str) -> int:
    return round(row[time] * 1000) + row["utc_offset"] * 60_000


def _speech(rows: Iterable[Mapping[str, Any]]) -> Totals:
    """An estimate counts in the hour in which it starts."""
    totals: Totals = defaultdict(lambda: [0, 0, 0])
    for row in rows:
        values = totals[
            row["participant"],
            _local_ms(row, "start") // HOUR_MS,
            row["utc_offset"],
            row["device"],
            row["model"],
            row["round"],
            row["label"] or "",
            row["verified"],
            row["certain"],
        ]
        values[0] += 1
        values[1] += row["speech_ms"]
        values[2] += row["noise_db"]
    return totals


def _coverage(rows: Iterable[Mapping[str, Any]]) -> Totals:
    """A span is shared out among the hours that it touches."""
    totals: Totals = defaultdict(lambda: [0])
    for row in rows:
        start, end = _local_ms(row, "start"), _local_ms(row, "end")
        while start < end:
            hour = start // HOUR_MS
            until = min(end, (hour + 1) * HOUR_MS)
            totals[row["participant"], hour, row["utc_offset"], row["state"], row["certain"]][0] += (
                until - start
            )
            start = until
    return totals
