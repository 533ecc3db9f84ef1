"""Inviting participants: one, or a spreadsheet of them."""

import base64
from collections.abc import Sequence
from datetime import date

import segno
from fastapi import Request, Response
from sqlalchemy import Connection, exists, select
from starlette.datastructures import UploadFile

from emotide.errors import InputError
from emotide.io import tables
from emotide_hub import days
from emotide_hub.enrolment import participants, studies, zones
from emotide_hub.enrolment.participants import Invitation
from emotide_hub.staff import accounts
from emotide_hub.staff.viewer import NotFound
from emotide_hub.store import schema
from emotide_hub.store.hub import DEFAULT_STUDY
from emotide_hub.web.access import Fields, Form, TheHub, administrators_router
from emotide_hub.web.pages import roster
from emotide_hub.web.pages.rendering import page
from emotide_hub.web.pages.roster import Entry

router = administrators_router("/invite")


@router.get("")
def view_invite_form(request: Request, hub: TheHub) -> Response:
    with hub.read() as connection:
        names = connection.scalars(select(schema.studies.c.name).order_by(schema.studies.c.id)).all()
        clinicians = accounts.clinicians(connection)
    loopback = hub.config.for_devices().loopback
    return page(
        request, "invite.html", studies=names, clinicians=clinicians, loopback=loopback, most=roster.MAX_ROWS
    )


@router.post("")
def invite_participant(request: Request, hub: TheHub, form: Form, fields: Fields) -> Response:
    code = participants.check_code(fields.get("participant", ""))
    request.state.subject = code
    return _invite(
        request, hub, fields, [Entry(code, last_day(fields), tuple(map(str, form.getlist("clinician"))))]
    )


@router.post("/file")
def invite_from_file(request: Request, hub: TheHub, form: Form, fields: Fields) -> Response:
    upload = form.get("file")
    if not isinstance(upload, UploadFile):
        raise InputError("choose a workbook or a CSV file")
    listed = roster.parse(upload.file.read(), fields.get("order", ""))
    request.state.subject = fields.get("study", "")
    return _invite(request, hub, fields, listed.entries, listed.ignored)


def _invite(
    request: Request, hub: TheHub, fields: Fields, entries: Sequence[Entry], ignored: Sequence[str] = ()
) -> Response:
    """All are checked before any is invited, so that a corrected file can be sent again whole."""
    with hub.read() as connection:
        study = studies.find(connection, fields.get("study", DEFAULT_STUDY))
        _check_new(connection, entries, study.id)
        for name, code in {name: entry.code for entry in entries for name in entry.clinicians}.items():
            try:
                accounts.find(connection, name)
            except NotFound as error:
                raise NotFound(f"{error}, the clinician of {code}: add it under Accounts first") from None
    zone = zones.of_browser(fields)
    ends = [zones.end_of(entry.last_day, zone) for entry in entries]
    for entry, end in zip(entries, ends, strict=True):
        if end is not None and not hub.now() < end < participants.LATEST_END:
            raise InputError(f"the last day of {entry.code}, {entry.last_day}, has passed or is too far off")
    made = []
    for entry, end in zip(entries, ends, strict=True):
        invitation = participants.invite(
            hub, entry.code, study=study.name, ends_at=end, zone=zones.name_of(zone)
        )
        if entry.clinicians:
            accounts.assign(hub, invitation.participant, entry.clinicians)
        made.append((entry, invitation))
    return cards(request, made, ignored)


def _check_new(connection: Connection, entries: Sequence[Entry], study: int) -> None:
    """A second wearer under a code would be mixed with the first. One who never enrolled is no risk."""
    people, codes = schema.participants.c, [entry.code for entry in entries]
    participants.check_spelling(connection, codes)
    enrolled = exists().where(
        schema.devices.c.participant == people.id, schema.devices.c.public_key.is_not(None)
    )
    taken = enrolled | people.erased_at.is_not(None) | (people.study != study)
    if code := connection.scalar(select(people.code).where(people.code.in_(codes), taken).limit(1)):
        raise InputError(f"{code} exists already; to give them another device, use Manage on their page")


def last_day(fields: Fields) -> date | None:
    return days.to_date(days.parse_day(fields["end"], "last day")) if fields.get("end") else None


def cards(
    request: Request, made: Sequence[tuple[Entry, Invitation]], ignored: Sequence[str] = ()
) -> Response:
    rows = (
        {"participant": entry.code, "invite": one.code, "expires": days.iso(one.expires_at)}
        for entry, one in made
    )
    # A fixed mask: trying all eight takes ten times as long, and a code this dense looks random anyway.
    shown = [(entry, one, segno.make_qr(one.code, error="l", mask=2).png_data_uri()) for entry, one in made]
    sheet = base64.b64encode("".join(tables.csv_chunks(rows)).encode("utf-8-sig")).decode()
    return page(request, "invited.html", made=shown, sheet=sheet, ignored=ignored)
