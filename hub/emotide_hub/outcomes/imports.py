"""What an import would change, and changing it: all of it, or nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, bindparam, select

from emotide.errors import InputError
from emotide_hub import days
from emotide_hub.outcomes import stored
from emotide_hub.outcomes.values import ReadValues, Value, shown
from emotide_hub.staff.viewer import Viewer
from emotide_hub.store.schema import outcomes, participants
from emotide_hub.wording import counted

MAX_NAMES = 100  # in a study: each is a column of its analysis table


class Change(msgspec.Struct):
    participant: str
    name: str
    date: str | None
    before: float | str | None  # None where it is added
    after: float | str | None  # None where it is removed


@dataclass
class ImportPlan:
    changes: list[Change] = field(default_factory=list)
    unchanged: int = 0
    remarks: list[str] = field(default_factory=list)  # on what is left out
    dropped: list[int] = field(default_factory=list)  # ids
    rows: list[dict[str, Any]] = field(default_factory=list)

    def note(self, code: str, name: str, day: int | None, before: Any, after: Any) -> None:
        date = None if day is None else days.to_date(day).isoformat()
        self.changes.append(Change(code, name, date, shown(before), shown(after)))

    @property
    def counts(self) -> dict[str, int]:
        kinds = Counter(
            "added" if one.before is None else "removed" if one.after is None else "changed"
            for one in self.changes
        )
        return {kind: kinds[kind] for kind in ("added", "changed", "removed")} | {"unchanged": self.unchanged}

    @property
    def summary(self) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in self.counts.items())

    @property
    def people(self) -> set[str]:
        return {one.participant for one in self.changes}


def members(connection: Connection, viewer: Viewer, study: int, *, lock: bool = False) -> list[Row[Any]]:
    """Those whom the viewer sees. With `lock`, an erasure or another import waits for this transaction."""
    query = select(participants).where(participants.c.study == study, viewer.sees).order_by(participants.c.id)
    return list(connection.execute(query.with_for_update(key_share=True) if lock else query))


def plan(
    connection: Connection, people: Sequence[Row[Any]], reading: ReadValues, now: float, skip_unknown: bool
) -> ImportPlan:
    if not (reading.values or reading.remarks):
        raise InputError("there is no attribute or dated score to import")
    result, by_code = ImportPlan(remarks=[*reading.remarks]), {person.code: person for person in people}
    taken = _taken(reading.values, by_code, now, skip_unknown, result.remarks)
    ids = [person.id for person in people]
    names = stored.kinds(connection, ids)
    for one in taken:
        kind: Any = "attribute" if one.day is None else "score"
        if one.value is not None and names.setdefault(one.name, kind) != kind:
            fault = "has no date" if kind == "attribute" else "has a date"
            raise InputError(f"{one.place}: {one.name} {fault}, but is one of the study's {names[one.name]}s")
    if len(names) > MAX_NAMES:
        raise InputError(
            f"the study would have {len(names):,} scores and attributes; the limit is {MAX_NAMES}"
        )
    held: dict[tuple[int, str], list[Row[Any]]] = defaultdict(list)
    for row in connection.execute(select(outcomes).where(outcomes.c.participant.in_(ids)).order_by("id")):
        held[row.participant, row.name].append(row)
    groups: dict[tuple[str, str], list[Value]] = defaultdict(list)
    for one in taken:
        groups[one.code, one.name].append(one)
    for (code, name), own in groups.items():
        _compare(result, by_code[code], own, held[by_code[code].id, name])
    return result


def removal(connection: Connection, people: Sequence[Row[Any]], name: str) -> ImportPlan:
    """Of every value that has this name."""
    codes = {person.id: person.code for person in people}
    rows = connection.execute(select(outcomes).filter_by(name=name).where(outcomes.c.participant.in_(codes)))
    result = ImportPlan()
    for row in rows:
        result.dropped.append(row.id)
        result.note(codes[row.participant], name, row.day, stored.value_of(row), None)
    return result


def _taken(
    values: Iterable[Value], people: dict[str, Row[Any]], now: float, skip_unknown: bool, remarks: list[str]
) -> list[Value]:
    found: dict[tuple[str, str, int | None, str], Value] = {}
    left: dict[str, set[str]] = defaultdict(set)
    folded, latest = {code.casefold(): person for code, person in people.items()}, now + days.MAX_OFFSET
    for one in values:
        person = people.get(one.code) or folded.get(one.code.casefold())
        if person is None and not skip_unknown:
            raise InputError(
                f"{one.place}: you have no participant {one.code[:64]!r} in this study; "
                "correct the code, or ask for unknown participants to be skipped"
            )
        if one.day is not None and not 0 <= one.day * days.DAY <= latest:
            raise InputError(f"{one.place}: the date {days.to_date(one.day)} is not between 1970 and today")
        if person is None:
            left["not in this study"].add(one.code)
        elif person.erased_at is not None:
            left["erased"].add(person.code)
        elif one.value is not None and _has_withdrawn(person, one.day):
            left["dated after withdrawal"].add(person.code)
        else:
            one = one._replace(code=person.code)
            first = found.setdefault((one.code, one.name, one.day, one.event), one)
            if first.value != one.value:
                when = "" if one.day is None else f" on {days.to_date(one.day)}"
                raise InputError(
                    f"{one.place}: the {one.name} of {one.code}{when} is {shown(one.value)!r}, "
                    f"but {shown(first.value)!r} in {first.place}"
                )
    for why, codes in left.items():
        some = ", ".join(code[:64] for code in sorted(codes)[:10]) + ", …" * (len(codes) > 10)
        remarks.append(f"Left out, as {why}: values of {counted(len(codes), 'participant')} ({some}).")
    return list(found.values())


def _has_withdrawn(person: Row[Any], day: int | None) -> bool:
    if day is None or person.withdrawn_at is None:
        return False
    return day > days.local_day(person.withdrawn_at, person.utc_offset)


def _compare(result: ImportPlan, person: Row[Any], values: list[Value], rows: list[Row[Any]]) -> None:
    """A value replaces those of its REDCap event, and those of its day unless both have an event."""
    same = {(one.day, one.event, one.value) for one in values}
    by_day, by_event = defaultdict(list), defaultdict(list)
    for row in rows:
        if (row.day, row.event, stored.value_of(row)) not in same:
            by_day[row.day].append(row)
            by_event[row.event].append(row)
    kept, dropped = {(row.day, row.event, stored.value_of(row)) for row in rows}, set[int]()

    for one in values:
        old = [row for row in by_day[one.day] if not (row.event and one.event)]
        old = [row for row in (by_event[one.event] if one.event else []) + old if row.id not in dropped]
        dropped.update(row.id for row in old)
        if one.value is None or (one.day, one.event, one.value) in kept:
            result.unchanged += not old
        else:
            result.rows.append({"participant": person.id, **stored.row_of(one)})
            replaced = old.pop(0) if old and old[0].day == one.day else None
            result.note(person.code, one.name, one.day, replaced and stored.value_of(replaced), one.value)
        for row in old:
            result.note(person.code, one.name, row.day, stored.value_of(row), None)
    result.dropped += dropped


def apply(connection: Connection, planned: ImportPlan) -> None:
    """In the transaction in which it was planned, with its `members` locked."""
    if planned.dropped:
        statement = outcomes.delete().where(outcomes.c.id == bindparam("dropped"))
        connection.execute(statement, [{"dropped": id} for id in planned.dropped])
    if planned.rows:
        connection.execute(outcomes.insert(), planned.rows)
    changed = participants.update().where(participants.c.code.in_(planned.people))
    connection.execute(changed.values(revision=participants.c.revision + 1))
