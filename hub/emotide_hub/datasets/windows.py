"""A participant's records summed by local hour or day. Records with an uncertain time are in no window."""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Executable,
    Table,
    bindparam,
    case,
    cast,
    func,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from emotide_hub.datasets.shares import WindowSpeech
from emotide_hub.days import DAY, MAX_OFFSET
from emotide_hub.store import plain, schema

LENGTHS = {"hour": 3600, "day": DAY}  # seconds
_prompt = schema.prompts.c
_OUTCOME = case(((_prompt.outcome == "answered") & _prompt.answer.is_(None), "undone"), else_=_prompt.outcome)


class QuickCounter(Counter[str]):
    __init__ = dict.__init__  # Counter's own would be a fifth of the time of a table by the hour


@dataclass(slots=True)
class TimeBin:
    local: int  # its start, in seconds since 1970 on the wearer's clock
    length: int  # seconds
    offsets: set[int] = field(default_factory=set)  # minutes; two on the day of a clock change or a flight
    speech: WindowSpeech = field(default_factory=WindowSpeech)
    models_ms: Counter[str] = field(default_factory=QuickCounter)
    coverage_ms: Counter[str] = field(default_factory=QuickCounter)
    others_ms: int = 0  # of speech
    set_aside_ms: int = 0
    reports: Counter[str] = field(default_factory=QuickCounter)
    prompts: Counter[str] = field(default_factory=QuickCounter)

    @property
    def heard(self) -> bool:
        return bool(self.models_ms or self.coverage_ms["listening"])

    @property
    def start(self) -> int:
        return self.local - 60 * max(self.offsets)

    @property
    def end(self) -> int:
        return self.local + self.length - 60 * min(self.offsets)


def total(value: ColumnElement[Any]) -> ColumnElement[int]:
    return cast(func.sum(value), BigInteger)  # PostgreSQL would give a decimal


class _Floor(FunctionElement[int]):
    type, inherit_cache = BigInteger(), True


@compiles(_Floor)
def _floor(element: _Floor, compiler: SQLCompiler, **options: Any) -> str:
    """Of a positive number. PostgreSQL's cast alone would round, and SQLite's `floor` is a call to Python."""
    value = compiler.process(element.clauses, **options)
    return f"CAST({value if compiler.dialect.name == 'sqlite' else f'floor({value})'} AS BIGINT)"


def period_of(table: Table, by: Literal["hour", "day"]) -> ColumnElement[int]:
    """The local hour or day of a record, counted from 1970. Group by the label, "period"."""
    return _Floor((table.c.start + 60 * table.c.utc_offset) / LENGTHS[by]).label("period")


def on_days(table: Table, participant: Any, first: Any, last: Any) -> list[ColumnElement[bool]]:
    """Conditions for the records with a certain time that start on these local days, both included."""
    start, since, before = table.c.start, first * DAY, (last + 1) * DAY
    local = start + 60 * table.c.utc_offset
    return [
        table.c.participant == participant,
        start.between(since - MAX_OFFSET, before + MAX_OFFSET),
        local >= since,
        local < before,
        table.c.certain,
    ]


def load(
    connection: Connection,
    participant: int,
    first: int,
    last: int,
    by: Literal["hour", "day"],
    *,
    unverified: bool = False,
) -> list[TimeBin]:
    """The windows that hold anything, in order. With `unverified`, all speech counts as the wearer's."""
    length = LENGTHS[by]
    found: dict[tuple[int, int], TimeBin] = {}

    def window(local: int, offset: int) -> TimeBin:
        key = local, (0 if by == "day" else -offset)  # the hour that a clock change repeats is two windows
        if (one := found.get(key)) is None:
            one = found[key] = TimeBin(local, length)
        one.offsets.add(offset)
        return one

    def rows(query: Executable) -> Iterator[tuple[TimeBin, Iterator[Any]]]:
        """By window. The query's first columns are its period and offset."""
        read = plain.rows(connection, query, participant=participant, first=first, last=last)
        for (period, offset), own in groupby(read, itemgetter(0, 1)):
            yield window(period * length, offset), own

    queries = _queries(by)
    for one, own in rows(queries.speech):
        speech, weights, models = one.speech, one.speech.weights_ms, one.models_ms
        for _, _, model, label, verified, estimates, speech_ms, weighed, error_ms, weight_ms in own:
            models[model] = models.get(model, 0) + speech_ms
            if not (verified or unverified):
                speech.unverified_ms += speech_ms
                continue
            speech.weighed += weighed
            speech.error_ms += error_ms
            if label:
                weights[label] = weights.get(label, 0) + weight_ms
                speech.labelled_ms += speech_ms
                speech.labelled += estimates
            else:
                speech.unsure_ms += speech_ms
    for one, own in rows(queries.coverage):
        for _, _, state, duration_ms, others_ms, set_aside_ms in own:
            one.coverage_ms[state] += duration_ms
            one.others_ms += others_ms
            one.set_aside_ms += set_aside_ms
    for one, own in rows(queries.reports):
        for _, _, label, count in own:
            one.reports[label] += count
    for one, own in rows(queries.prompts):
        for _, _, outcome, count in own:
            one.prompts[outcome] += count
    return [found[key] for key in sorted(found)]


class _Queries(NamedTuple):
    speech: Executable
    coverage: Executable
    reports: Executable
    prompts: Executable


@functools.cache
def _queries(by: Literal["hour", "day"]) -> _Queries:
    """The sums' rows come as they are stored, in order: grouping them would cost a sort, and save few."""
    participant, first, last = (
        bindparam(name, type_=BigInteger) for name in ("participant", "first", "last")
    )

    def sums(kind: str, *names: str) -> Executable:
        own = schema.metadata.tables[f"{kind}_{by}s"].c
        query = select(own.day * 24 + own.hour if by == "hour" else own.day, *own["utc_offset", *names])
        return query.where(own.participant == participant, own.day.between(first, last), own.certain)

    def counts(table: Table, what: ColumnElement[str], *where: ColumnElement[bool]) -> Executable:
        query = select(period_of(table, by), table.c.utc_offset, what.label("what"), func.count())
        return query.where(*on_days(table, participant, first, last), *where).group_by(
            "period", "utc_offset", "what"
        )

    summed = "estimates", "speech_ms", "weighed", "error_ms", "weight_ms"
    return _Queries(
        sums("speech", "model", "label", "verified", *summed),
        sums("coverage", "state", "duration_ms", "others_ms", "set_aside_ms"),
        # An emotion acted for the voice set-up says nothing of how the wearer feels.
        counts(schema.reports, schema.reports.c.label, schema.reports.c.source != "setup"),
        counts(schema.prompts, _OUTCOME),
    )
