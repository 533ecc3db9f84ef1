"""What a study asks, and when. A change ends one row of `schedules` and begins another."""

import zlib
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, bindparam, func, select

from emotide.errors import InputError
from emotide.questionnaires.instrument import Instrument
from emotide.questionnaires.schedule import MAX_FORMS, Form, Plan, Schedule
from emotide_hub.enrolment import devices, studies
from emotide_hub.questionnaires import instruments
from emotide_hub.store import schema
from emotide_hub.store.schema import schedules

# Bytes of all a study's forms, plain and deflated. They share one message with its settings and a release.
MAX_BYTES, MAX_DEFLATED = 300_000, 24_000
_SCHEDULES = select(schedules).filter_by(study=bindparam("study")).order_by(schedules.c.id)


def history(connection: Connection, study: int) -> list[tuple[Row[Any], Form]]:
    """Oldest first."""
    rows = connection.execute(_SCHEDULES, {"study": study}).all()
    known = instruments.load(connection, (row.instrument for row in rows))
    return [
        (row, Form(row.name, known[row.instrument], msgspec.convert(row.schedule, Schedule), row.high_from))
        for row in rows
    ]


def forms(connection: Connection, study: int) -> dict[str, Form]:
    """Those that are asked now, by name."""
    return dict(sorted((form.name, form) for row, form in history(connection, study) if row.until is None))


def texts(connection: Connection, study: int) -> list[str]:
    """All that wearers read in them, each once."""
    found = (text for form in forms(connection, study).values() for text in form.instrument.texts())
    return list(dict.fromkeys(found))


def plan(connection: Connection, study: int, participant: int) -> Plan | None:
    if not (asked := forms(connection, study)):
        return None
    first = select(func.min(schema.devices.c.enrolled_at)).filter_by(participant=participant)
    return Plan(round((connection.scalar(first) or 0) * 1000), tuple(asked.values()))


def save(connection: Connection, study: int, form: Form, now: float) -> None:
    """Ask this from now on, in place of the form that has its name."""
    studies.locked(connection, study)
    form, asked = _checked(form), forms(connection, study)
    if asked.get(form.name) == form:
        return
    for _, earlier in history(connection, study):
        if earlier.name == form.name and _scale(earlier.instrument) != _scale(form.instrument):
            raise InputError(
                f"{form.name} has had other questions or scores, so the two could not be compared: "
                "give this one a name of its own"
            )
    _check_room([*(asked | {form.name: form}).values()])
    instruments.keep(connection, form.instrument)
    stop(connection, study, form.name, now)
    connection.execute(
        schedules.insert().values(
            study=study,
            name=form.name,
            instrument=form.instrument.version,
            schedule=msgspec.to_builtins(form.schedule),
            high_from=form.high_from,
            since=now,
        )
    )


def stop(connection: Connection, study: int, name: str, now: float) -> None:
    """Ask it no more. Its answers are kept."""
    studies.locked(connection, study)
    connection.execute(schedules.update().filter_by(study=study, name=name, until=None).values(until=now))
    members = select(schema.participants.c.id).filter_by(study=study)
    devices.touch(connection, schema.devices.c.participant.in_(members))


def _scale(instrument: Instrument) -> list[list[float | None]]:
    return [[option.score for option in question.options] for question in instrument.questions]


def _checked(unchecked: Form) -> Form:
    # A struct is not checked when it is made, and devices would refuse every reply that held a bad one.
    try:
        form = msgspec.convert(msgspec.to_builtins(unchecked), Form)
    except msgspec.ValidationError as error:
        raise InputError(f"the questionnaire cannot be used: {error}") from None
    form.instrument.check()
    if list(form.schedule.days) != sorted(set(form.schedule.days)):
        raise InputError("the study days must be in order, each once")
    if form.high_from is not None:
        if (span := form.instrument.span) is None:
            raise InputError("none of its answers has a score, so no score can be high")
        if not span[0] < form.high_from <= span[1]:
            raise InputError(f"a high score must be above {span[0]:g}, and at most {span[1]:g}")
    return form


def _check_room(asked: list[Form]) -> None:
    if len(asked) > MAX_FORMS:
        raise InputError(f"a study asks at most {MAX_FORMS} questionnaires at a time")
    packed = msgspec.msgpack.encode(asked)
    if len(packed) > MAX_BYTES or len(zlib.compress(packed)) > MAX_DEFLATED:
        raise InputError("the study's questionnaires would hold too much text to send to a device")
