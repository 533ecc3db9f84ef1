"""Inviting participants: one, or a spreadsheet of them."""

import base64
import textwrap
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any
from urllib.parse import urlencode

import segno
from fastapi import Query, Request, Response
from sqlalchemy import Connection, Row, exists, select
from starlette.datastructures import UploadFile

from emotide.errors import InputError
from emotide.io import tables
from emotide.protocol.zones import offset_at
from emotide_hub import days, validation
from emotide_hub.enrolment import invitations, languages, participants, studies, zones
from emotide_hub.enrolment.invitations import Invitation
from emotide_hub.staff import accounts
from emotide_hub.store import schema
from emotide_hub.store.hub import DEFAULT_STUDY
from emotide_hub.validation import FieldError
from emotide_hub.web.access import Fields, Form, TheHub, administrators_router
from emotide_hub.web.pages import roster
from emotide_hub.web.pages.rendering import Skip, page, paged, redirect
from emotide_hub.web.pages.roster import Invitee

router = administrators_router("/invite")
DeviceId = Annotated[int, Query(ge=0, lt=2**31)]


@router.get("")
def view_invite_form(request: Request, hub: TheHub) -> Response:
    with hub.read() as connection:
        return page(
            request,
            "invite.html",
            studies=studies.names(connection),
            clinicians=accounts.clinicians(connection),
            languages=languages.offered(connection),
            unused=len(invitations.unused(hub, connection)),
            loopback=hub.config.for_devices().loopback,
            most=roster.MAX_ROWS,
        )


@router.get("/unused")
def view_invites(
    request: Request,
    hub: TheHub,
    first: DeviceId = 0,
    last: DeviceId = 2**31 - 1,
    ignored: str = "",
    skip: Skip = 0,
) -> Response:
    """Those from one device to another that still work. A batch has an address, so Back cannot lose it."""
    with hub.read() as connection:
        listed, next_skip = paged(
            invitations.unused(hub, connection, schema.devices.c.id.between(first, last)), skip
        )
        own = select(schema.participants).where(
            schema.participants.c.id.in_([row.participant for row in listed])
        )
        people = {row.id: row for row in connection.execute(own)}
        cards = [
            _card(connection, people[row.participant], invitations.of(hub, connection, row)) for row in listed
        ]
    request.state.people = [person.code for person in people.values()]
    rows = (
        {"participant": entry.code, "invite": one.code, "expires": days.iso(one.expires_at)}
        for entry, one, _ in cards
    )
    sheet = base64.b64encode("".join(tables.csv_chunks(rows)).encode("utf-8-sig")).decode() if cards else ""
    query = {"first": first, "last": last}
    return page(
        request, "invited.html", made=cards, sheet=sheet, ignored=ignored, next_skip=next_skip, query=query
    )


def _card(
    connection: Connection, person: Row[Any], invitation: Invitation
) -> tuple[Invitee, Invitation, str]:
    entry = Invitee(person.code, last_day_of(person), tuple(sorted(accounts.assigned(connection, person.id))))
    # A fixed mask: trying all eight takes ten times as long, and a code this dense looks random anyway.
    return entry, invitation, segno.make_qr(invitation.link, error="l", mask=2).png_data_uri()


@router.post("")
def invite_participant(request: Request, hub: TheHub, form: Form, fields: Fields) -> Response:
    with validation.field("participant"):
        code = participants.check_code(fields.get("participant", ""))
    request.state.subject = code
    entry = Invitee(code, last_day(fields), tuple(map(str, form.getlist("clinician"))))
    return show(request, _invite(request, hub, fields, [entry]))


@router.post("/file")
def invite_from_file(request: Request, hub: TheHub, form: Form, fields: Fields) -> Response:
    upload = form.get("file")
    if not isinstance(upload, UploadFile):
        raise FieldError("file", "choose a workbook or a CSV file")
    with validation.field("file"):
        listed = roster.parse(upload.file.read(), fields.get("order", ""))
    request.state.subject = fields.get("study", "")
    request.state.detail = ", ".join(entry.code for entry in listed.entries)
    return show(request, _invite(request, hub, fields, listed.entries, "file"), listed.ignored)


def _invite(
    request: Request, hub: TheHub, fields: Fields, entries: Sequence[Invitee], source: str = ""
) -> list[Invitation]:
    """All are checked before any is invited, so that a corrected file can be sent again whole.

    `source` is the field that all of `entries` came from, if they did.
    """
    with hub.read() as connection:
        with validation.field("study"):
            study = studies.find(connection, fields.get("study", DEFAULT_STUDY))
        with validation.field(source or "participant"):
            _check_new(connection, entries, study.id)
        for name, code in {name: entry.code for entry in entries for name in entry.clinicians}.items():
            with validation.field(source or "clinician"), validation.at(f"the clinician of {code}"):
                accounts.assignable(connection, name)
        spoken = [entry.language or fields.get("language", "") for entry in entries]
        for language, entry in dict(zip(spoken, entries, strict=True)).items():
            with validation.field(source or "language"), validation.at(f"the language of {entry.code}"):
                languages.check(connection, study.id, language)
    zone = zones.of_browser(fields)
    ends = [zones.end_of(entry.last_day, zone) for entry in entries]
    for entry, end in zip(entries, ends, strict=True):
        if end is not None and not hub.now() < end < participants.LATEST_END:
            fault = "has passed" if end <= hub.now() else "is too far off"
            raise FieldError(source or "end", f"the last day of {entry.code}, {entry.last_day}, {fault}")
    made = []
    for entry, end, language in zip(entries, ends, spoken, strict=True):
        made.append(
            participants.invite(
                hub, entry.code, study=study.name, ends_at=end, zone=zones.name_of(zone), language=language
            )
        )
        if entry.clinicians:
            accounts.assign(hub, made[-1].participant, entry.clinicians)
    request.state.people = [entry.code for entry in entries]
    return made


def _check_new(connection: Connection, entries: Sequence[Invitee], study: int) -> None:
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
    with validation.field("end"):
        return days.to_date(days.parse_day(fields["end"], "last day")) if fields.get("end") else None


def last_day_of(person: Row[Any]) -> date | None:
    """From its noon, so that the time zone need only be known to 12 hours."""
    if person.ends_at is None:
        return None
    offset = 90 if person.utc_offset is None else person.utc_offset  # halfway from Hawaii to New Zealand
    noon = person.ends_at - days.DAY / 2
    return days.to_date(days.local_day(noon, offset_at(zones.of(person.zone, offset), noon)))


def show(request: Request, made: Sequence[Invitation], ignored: Sequence[str] = ()) -> Response:
    query: dict[str, Any] = {"first": made[0].device, "last": made[-1].device}
    if ignored:
        query["ignored"] = textwrap.shorten(", ".join(ignored), 300, placeholder=" …")
    return redirect(request, f"/invite/unused?{urlencode(query)}")
