"""The hourly and daily roll-ups, kept equal to the records in the transaction that changes them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from sqlalchemy import Connection, Table

from emotide.measures import MEASURES
from emotide.protocol.wire import THOUSAND, UNIT
from emotide_hub.store import schema
from emotide_hub.store.database import add_up

HOUR_MS = 3_600_000
Totals = dict[tuple[Any, ...], list[int]]  # (participant, local hour, the rest of the key) to values
_decode = msgspec.json.Decoder(dict[str, float]).decode


def weights_of(row: Mapping[str, Any]) -> dict[str, float]:
    """A stored estimate's. One that came with none weighs 1 for its label."""
    if row["weights"] is not None:
        return _decode(row["weights"])
    return {row["label"]: 1.0} if row["label"] else {}


def apply(connection: Connection, table: Table, rows: Iterable[Mapping[Any, Any]], sign: int) -> None:
    """Count rows of a table of records in (+1) or out (-1)."""
    if table not in _ROLL_UPS:
        return
    count, hours, days = _ROLL_UPS[table]
    totals = count(rows)
    by_hour, by_day = {}, dict[tuple[Any, ...], list[int]]()
    for (participant, hour, *rest), values in totals.items():
        day, hour = divmod(hour, 24)
        by_hour[participant, day, hour, *rest] = values
        key = (participant, day, *rest)
        by_day[key] = [a + b for a, b in zip(by_day[key], values, strict=True)] if key in by_day else values
    for sums, changes in ((hours, by_hour), (days, by_day)):
        if sums is None:
            continue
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
            empty = [column == 0 for column in sums.columns if not column.primary_key]
            for participant, day in {key[:2] for key in changes}:
                connection.execute(sums.delete().filter_by(participant=participant, day=day).where(*empty))


def _local_ms(row: Mapping[str, Any], time: str) -> int:
    return round(row[time] * 1000) + row["utc_offset"] * 60_000


def _speech(rows: Iterable[Mapping[str, Any]]) -> Totals:
    """An estimate counts in the hour in which it starts."""
    groups: dict[tuple[Any, ...], dict[str, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0] * 6))
    for row in rows:
        by_label = groups[
            row["participant"],
            _local_ms(row, "start") // HOUR_MS,
            row["utc_offset"],
            row["device"],
            row["model"],
            row["round"],
            row["verified"],
            row["certain"],
        ]
        values, speech_ms = by_label[row["label"] or ""], row["speech_ms"]
        values[0] += 1
        values[1] += speech_ms
        values[2] += row["noise_db"]
        if weights := weights_of(row):
            values[3] += 1
            values[4] += speech_ms * row["error"] // UNIT
            for name, weight in weights.items():
                by_label[name][5] += round(speech_ms * weight)
    return {
        (*key[:6], label, *key[6:]): values
        for key, by_label in groups.items()
        for label, values in by_label.items()
        if any(values)
    }


def _coverage(rows: Iterable[Mapping[str, Any]]) -> Totals:
    """A span, and the speech in it, is shared out among the hours that it touches."""
    totals: Totals = defaultdict(lambda: [0] * 4)
    for row in rows:
        start, end = _local_ms(row, "start"), _local_ms(row, "end")
        left = [end - start, *(row[name] for name in schema.ATTRIBUTED)]
        while start < end:
            hour = start // HOUR_MS
            until = min(end, (hour + 1) * HOUR_MS)
            values = totals[row["participant"], hour, row["utc_offset"], row["state"], row["certain"]]
            for index, whole in enumerate(left):
                part = whole * (until - start) // (end - start)
                values[index] += part
                left[index] -= part
            start = until
    return totals


def _measures(rows: Iterable[Mapping[str, Any]]) -> Totals:
    totals: Totals = defaultdict(lambda: [0] * (3 + len(MEASURES)))
    for row in rows:
        hour, speech_ms = _local_ms(row, "start") // HOUR_MS, row["speech_ms"]
        means = row["noise_db"], *(round(row[name] * THOUSAND) for name in MEASURES)
        values = totals[row["participant"], hour, row["device"], row["method"], row["certain"]]
        for index, value in enumerate((row["turns"], speech_ms, *(mean * speech_ms for mean in means))):
            values[index] += value
    return totals


_ROLL_UPS = {
    schema.estimates: (_speech, schema.speech_hours, schema.speech_days),
    schema.coverage: (_coverage, schema.coverage_hours, schema.coverage_days),
    schema.measures: (_measures, None, schema.measure_days),  # its records are hourly already
}
