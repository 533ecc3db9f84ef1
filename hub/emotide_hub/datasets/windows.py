"""A participant's records summed by local hour or day. Records with an uncertain time are in no window."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import BigInteger, ColumnElement, Connection, Table, case, cast, func, literal_column, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from emotide_hub.datasets.shares import COLUMNS, WindowSpeech
from emotide_hub.days import DAY, MAX_OFFSET
from emotide_hub.store import schema

LENGTHS = {"hour": 3600, "day": DAY}  # seconds
_prompt = schema.prompts.c
_OUTCOME = case(((_prompt.outcome == "answered") & _prompt.answer.is_(None), "undone"), else_=_prompt.outcome)


@dataclass
class Window:
    local: int  # its start, in seconds since 1970 on the wearer's clock
    length: int  # seconds
    offsets: set[int] = field(default_factory=set)  # minutes; two on the day of a clock change or a flight
    speech: WindowSpeech = field(default_factory=WindowSpeech)
    models_ms: Counter[str] = field(default_factory=Counter)
    coverage_ms: Counter[str] = field(default_factory=Counter)
    others_ms: int = 0  # of speech
    set_aside_ms: int = 0
    reports: Counter[str] = field(default_factory=Counter)
    prompts: Counter[str] = field(default_factory=Counter)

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


def on_days(table: Table, participant: int, first: int, last: int) -> list[ColumnElement[bool]]:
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
) -> list[Window]:
    """The windows that hold anything, in order. With `unverified`, all speech counts as the wearer's."""
    length = LENGTHS[by]
    found: dict[tuple[int, int], Window] = {}

    def window(local: int, offset: int) -> Window:
        key = local, (0 if by == "day" else -offset)  # the hour that a clock change repeats is two windows
        if key not in found:
            found[key] = Window(local, length)
        found[key].offsets.add(offset)
        return found[key]

    def sums(table: Table, keys: list[str], values: list[str]) -> Any:
        hour: ColumnElement[int] = table.c.get("hour", literal_column("0"))
        group = [table.c[name] for name in ("day", "hour", "utc_offset", *keys) if name in table.c]
        columns = [table.c[name] for name in ("utc_offset", *keys)] + [
            total(table.c[name]) for name in values
        ]
        query = select(table.c.day, hour, *columns).group_by(*group)
        where = table.c.participant == participant, table.c.day.between(first, last), table.c.certain
        return connection.execute(query.where(*where)).all()

    speech = sums(schema.metadata.tables[f"speech_{by}s"], ["model", "label", "verified"], [*COLUMNS])
    for day, hour, offset, model, label, verified, estimates, speech_ms, *weighed in speech:
        one = window(day * DAY + hour * 3600, offset)
        one.speech.add(label, verified or unverified, estimates, speech_ms, *weighed)
        one.models_ms[model] += speech_ms
    coverage = sums(
        schema.metadata.tables[f"coverage_{by}s"], ["state"], ["duration_ms", "others_ms", "set_aside_ms"]
    )
    for day, hour, offset, state, duration_ms, others_ms, set_aside_ms in coverage:
        one = window(day * DAY + hour * 3600, offset)
        one.coverage_ms[state] += duration_ms
        one.others_ms += others_ms
        one.set_aside_ms += set_aside_ms

    def answers(
        table: Table, column: ColumnElement[str], *where: ColumnElement[bool]
    ) -> list[tuple[Window, str]]:
        query = select(table.c.start, table.c.utc_offset, column)
        rows = connection.execute(query.where(*on_days(table, participant, first, last), *where)).all()
        return [
            (window(int((at + 60 * offset) // length) * length, offset), what) for at, offset, what in rows
        ]

    # An emotion acted for the voice set-up says nothing of how the wearer feels.
    for one, label in answers(schema.reports, schema.reports.c.label, schema.reports.c.source != "setup"):
        one.reports[label] += 1
    for one, outcome in answers(schema.prompts, _OUTCOME):
        one.prompts[outcome] += 1
    return [found[key] for key in sorted(found)]
