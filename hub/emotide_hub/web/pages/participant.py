"""One participant's timeline, its printed report, and what a clinician adds to it."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from markupsafe import Markup
from sqlalchemy import Row

from emotide.errors import InputError
from emotide_hub import days
from emotide_hub.datasets import off_time, windows
from emotide_hub.datasets.selection import study_classes
from emotide_hub.enrolment import zones
from emotide_hub.flags import acknowledgements, overviews, usage
from emotide_hub.store import schema
from emotide_hub.web import access
from emotide_hub.web.access import Fields, Member, RowId, TheHub
from emotide_hub.web.pages import charts, gaps, notes, notices, quality
from emotide_hub.web.pages.period import CHOICES, MAX_DAYS, Period
from emotide_hub.web.pages.rendering import page, participant_path, redirect


def _person(participant: str, hub: TheHub, viewer: Member) -> Row[Any]:
    with hub.read() as connection:
        return viewer.participant(connection, participant)


Person = Annotated[Row[Any], Depends(_person)]


def _period(
    hub: TheHub,
    person: Person,
    length: Annotated[int | None, Query(alias="days", ge=1, le=MAX_DAYS)] = None,
    until: str = "",
    unverified: bool = False,
) -> Period:
    with hub.read() as connection:
        return Period.of(connection, person, hub.now(), length, until, unverified)


Shown = Annotated[Period, Depends(_period)]
router = APIRouter(
    prefix="/participants/{participant}", dependencies=[Depends(_person), Depends(access.genuine_form)]
)


@router.get("")
def view_participant(
    request: Request, hub: TheHub, viewer: Member, person: Person, period: Shown
) -> Response:
    return page(request, "participant.html", **_timeline(hub, viewer, person, period))


@router.get("/report")
def view_report(request: Request, hub: TheHub, viewer: Member, person: Person, period: Shown) -> Response:
    return page(request, "report.html", **_timeline(hub, viewer, person, period))


@router.get("/pulse")
async def pulse(person: Person) -> int:
    """Changes when the participant's records do."""
    return person.revision


@router.post("/notes")
def add_note(request: Request, hub: TheHub, viewer: Member, person: Person, fields: Fields) -> Response:
    notes.add(hub, viewer, person.id, fields.get("date", ""), fields.get("text", ""))
    return _back(request, person)


@router.post("/notes/{note}/delete")
def delete_note(note: RowId, request: Request, hub: TheHub, viewer: Member, person: Person) -> Response:
    notes.remove(hub, viewer, person.id, note)
    return _back(request, person)


@router.post("/acknowledge")
def acknowledge_flag(
    request: Request, hub: TheHub, viewer: Member, person: Person, fields: Fields
) -> Response:
    if "kind" not in fields:
        raise InputError("the form names no flag")
    raised = days.parse_day(fields.get("raised", ""), "flag's date")
    acknowledgements.add(hub, person, fields["kind"], raised, viewer.name)
    return _back(request, person)


def _back(request: Request, person: Row[Any]) -> Response:
    return redirect(
        request, participant_path(person.code) + (f"?{request.url.query}" if request.url.query else "")
    )


def _timeline(hub: TheHub, viewer: Member, person: Row[Any], period: Period) -> dict[str, Any]:
    now, offset, own = hub.now(), 60 * (person.utc_offset or 0), schema.participants.c.id == person.id
    overview = overviews.current(hub, person)
    with hub.read() as connection:
        shown = windows.load(
            connection, person.id, period.first, period.last, period.by, unverified=period.unverified
        )
        shown = off_time.added(connection, person.id, shown, period.first, period.last, period.by)
        met = {name for window in shown for name in (*window.speech.weights_ms, *window.reports)}
        utterances = charts.utterances(connection, person.id, period.last) if period.by == "hour" else []
        met.update(label for _, label, *_ in utterances if label)
        classes = list(dict.fromkeys([*study_classes(connection, person.study), *sorted(met)]))
        seen = acknowledgements.load(connection, own)[person.id]
        flags = [(flag, acknowledgements.of(flag, seen)) for flag in overview.flags]
        written = list(enumerate(notes.listed(connection, person.id), 1)) if viewer.reads_notes else []
        devices = notices.devices_by_participant(connection, own)[person.id]
        since = zones.start_of(connection, person, max(period.first, period.last + 1 - gaps.LISTED_DAYS))
        before = min(now, zones.start_of(connection, person, period.last + 1), usage.ending(person))
        drawn = {
            "first": period.first * days.DAY,
            "days": period.length,
            "classes": classes,
            "colours": charts.colours(classes),
            "reasons": gaps.REASONS,
            "trend": charts.trend(shown, period, classes, now + offset),
            "marks": charts.marks(connection, person.id, period),
            "notes": [(note.day * days.DAY, number) for number, note in written],
            "flags": [
                (flag.measure, flag.label, flag.since * days.DAY, (flag.until + 1) * days.DAY)
                for flag, _ in flags
            ],
            "map": charts.hour_map(connection, person.id, period, classes) if period.by == "day" else None,
            "utterances": utterances,
            "series": charts.series(connection, person, period),
        }
        return {
            "person": person,
            "period": period,
            "choices": CHOICES,
            "classes": classes,
            "watched": overview.label,
            "empty": not shown,
            "flags": flags,
            "blind": overview.blind,
            "notices": list(notices.notices(person, devices, overview, now)),
            "last_contact": notices.last_contact(devices),
            "quality": quality.of(connection, person, devices, period, shown),
            "gaps": gaps.between(connection, person.id, since, before),
            "gap_days": min(period.length, gaps.LISTED_DAYS),
            "notes": written[::-1],
            "utterances": utterances,
            # Inside a script element only "<" is special. Jinja's own filter takes ten times as long.
            "drawn": Markup(msgspec.json.encode(drawn).decode().replace("<", "\\u003c")),
        }
