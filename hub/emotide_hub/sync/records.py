"""Storing records exactly once."""

from collections import defaultdict

import msgspec
from sqlalchemy import Connection, Table, select

from emotide.measures import MEASURES
from emotide.protocol import wire
from emotide_hub.days import DAY
from emotide_hub.questionnaires import instruments
from emotide_hub.store import schema
from emotide_hub.store.database import Row, insert_new
from emotide_hub.sync import sums

TABLES: dict[type, Table] = {
    wire.Estimate: schema.estimates,
    wire.SelfReport: schema.reports,
    wire.Prompt: schema.prompts,
    wire.Coverage: schema.coverage,
    wire.Bridge: schema.bridges,
    wire.Measures: schema.measures,
    wire.Answers: schema.answers,
    wire.Consent: schema.consents,
    wire.Withdrawal: schema.withdrawals,
    wire.Tombstone: schema.tombstones,
}
UNDOABLE = (
    schema.estimates,
    schema.reports,
    schema.prompts,
    schema.coverage,
    schema.bridges,
    schema.measures,
    schema.answers,
)
# What a prompt repeats of another record, and so loses when that is taken back.
_REPEATED = {"estimate": "guess", "report": "answer"}
_encode = msgspec.json.Encoder().encode


class Records:
    """Gathers records from any number of devices, to be stored with a few statements."""

    def __init__(self) -> None:
        self._rows: dict[Table, dict[tuple[int, str], Row]] = defaultdict(dict)
        self._redated: dict[tuple[Table, int], list[str]] = defaultdict(list)  # ids, by table and device

    def add(
        self,
        participant: int,
        device: int,
        id: str,
        start_ms: int,
        utc_offset: int,
        certain: bool,
        body: wire.Body,
        redated: bool = False,
    ) -> None:
        row = msgspec.structs.asdict(body)
        row.update(
            participant=participant,
            device=device,
            id=id,
            start=start_ms / 1000,
            utc_offset=utc_offset,
            certain=certain,
        )
        if "duration_ms" in row:
            row["end"] = (start_ms + row.pop("duration_ms")) / 1000
        if isinstance(body, wire.Estimate):
            shares = {name: share / wire.WHOLE for name, share in body.probabilities.items()}
            row["probabilities"] = _encode(shares).decode()
            if body.weights is not None:
                weights = {name: value / wire.UNIT for name, value in zip(shares, body.weights, strict=False)}
                row["weights"] = _encode(weights).decode()
        elif isinstance(body, wire.Measures):
            row.update(zip(MEASURES, (value / wire.THOUSAND for value in row.pop("values")), strict=True))
        elif isinstance(body, wire.Answers):
            row["choices"] = _encode(body.choices).decode()
            if certain and body.believed_ms is not None:
                late = round((start_ms - body.believed_ms) / 1000 / DAY)
                row.update(day=body.day + late, study_day=body.study_day + late)
        elif isinstance(body, wire.Prompt) and body.outcome == "not_me":
            row["guess"] = None
        self._rows[TABLES[type(body)]].setdefault((device, id), row)
        if redated:
            self._redated[TABLES[type(body)], device].append(id)

    def store(self, connection: Connection) -> dict[Table, list[Row]]:
        """Give the rows that were new. The caller holds the lock of each device."""
        if not self._rows:
            return {}
        tombstones = schema.tombstones
        senders = {device for rows in self._rows.values() for device, _ in rows}
        query = select(tombstones.c.device, tombstones.c.target).where(tombstones.c.device.in_(senders))
        undone = set(map(tuple, connection.execute(query)))
        undone.update((row["device"], row["target"]) for row in self._rows.get(tombstones, {}).values())
        for prompt in self._rows.get(schema.prompts, {}).values():
            prompt.update(
                {own: None for link, own in _REPEATED.items() if (prompt["device"], prompt[link]) in undone}
            )
        if answers := self._rows.get(schema.answers):
            instruments.score(connection, answers.values())

        moved = {
            (device, id)
            for (table, device), ids in self._redated.items()
            for id in _delete(connection, table, device, ids)
        }
        new = {}
        for table, gathered in self._rows.items():
            skipped = undone if table in UNDOABLE else ()
            if rows := [row for key, row in gathered.items() if key not in skipped]:
                new[table] = insert_new(connection, table, rows)
                sums.apply(connection, table, new[table], +1)
        _take_back(connection, new.get(tombstones, []))
        _revise(connection, [row for rows in new.values() for row in rows])
        if moved:
            new = {
                table: [row for row in rows if (row["device"], row["id"]) not in moved]
                for table, rows in new.items()
            }
        return new


def mark_uncertain(connection: Connection, device: int, ids: set[str]) -> None:
    """For stored records whose device has disowned their times, and given new ones that were refused."""
    people = schema.participants
    for table in UNDOABLE if ids else ():
        statement = table.update().filter_by(device=device, certain=True).where(table.c.id.in_(ids))
        if rows := connection.execute(statement.values(certain=False).returning(table)).mappings().all():
            sums.apply(connection, table, [{**row, "certain": True} for row in rows], -1)
            sums.apply(connection, table, rows, +1)
            owner = people.update().filter_by(id=rows[0]["participant"])
            connection.execute(owner.values(revision=people.c.revision + 1))


def _take_back(connection: Connection, tombstones: list[Row]) -> None:
    targets = defaultdict(list)
    for row in tombstones:
        targets[row["device"]].append(row["target"])
    for device, ids in targets.items():
        for table in UNDOABLE:
            _delete(connection, table, device, ids)
        for link, own in _REPEATED.items():
            linked = schema.prompts.update().filter_by(device=device).where(schema.prompts.c[link].in_(ids))
            connection.execute(linked.values({own: None}))


def _delete(connection: Connection, table: Table, device: int, ids: list[str]) -> list[str]:
    """Give the ids that were there."""
    statement = table.delete().filter_by(device=device).where(table.c.id.in_(ids)).returning(table)
    rows = connection.execute(statement).mappings().all()
    sums.apply(connection, table, rows, -1)
    return [row["id"] for row in rows]


def _revise(connection: Connection, rows: list[Row]) -> None:
    latest = {row["participant"]: row["utc_offset"] for row in sorted(rows, key=lambda row: row["start"])}
    by_offset = defaultdict(list)
    for participant, offset in latest.items():
        by_offset[offset].append(participant)
    people = schema.participants
    for offset, members in by_offset.items():
        statement = people.update().where(people.c.id.in_(members))
        connection.execute(statement.values(utc_offset=offset, revision=people.c.revision + 1))
