"""Managing one participant: clinicians, end date, devices, withdrawal and erasure."""

from typing import Any

from fastapi import Request, Response
from sqlalchemy import Row, select

from emotide.errors import InputError
from emotide.protocol.zones import offset_at
from emotide_hub import days
from emotide_hub.enrolment import devices, participants, zones
from emotide_hub.staff import accounts
from emotide_hub.staff.viewer import NotFound
from emotide_hub.store import schema
from emotide_hub.store.schema import assignments
from emotide_hub.web.access import Fields, Form, RowId, TheHub, administrators_router
from emotide_hub.web.pages import invites, notices
from emotide_hub.web.pages.participant import Person
from emotide_hub.web.pages.rendering import page, participant_path, redirect
from emotide_hub.web.pages.roster import Entry

router = administrators_router("/participants/{participant}/manage")


@router.get("")
def view_enrolment(request: Request, hub: TheHub, person: Person) -> Response:
    with hub.read() as connection:
        own = notices.devices_by_participant(connection, schema.participants.c.id == person.id)[person.id]
        assigned = set(connection.scalars(select(assignments.c.account).filter_by(participant=person.id)))
        consents = select(schema.consents).filter_by(participant=person.id).order_by(schema.consents.c.start)
        return page(
            request,
            "enrolment.html",
            person=person,
            devices=[(row, devices.status(row, hub.now()), devices.health(row)) for row in own],
            clinicians=accounts.clinicians(connection),
            assigned=assigned,
            consents=connection.execute(consents).all(),
            last_day=person.ends_at and _last_day(person),
            undoable=participants.withdrawn_by_staff(connection, person),
        )


@router.post("/clinicians")
def assign_clinicians(request: Request, hub: TheHub, person: Person, form: Form) -> Response:
    names = list(map(str, form.getlist("clinician")))
    request.state.detail = ", ".join(names) or "nobody"
    accounts.assign(hub, person.id, names)
    return _back(request, person)


@router.post("/end")
def set_end_date(request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    last_day = invites.last_day(fields)
    known = person.zone or person.utc_offset is not None
    zone = zones.of(person.zone, person.utc_offset) if known else zones.of_browser(fields)
    request.state.detail = str(last_day or "none")
    participants.set_end(hub, person.code, zones.end_of(last_day, zone), zones.name_of(zone))
    return _back(request, person)


@router.post("/devices")
def invite_device(request: Request, hub: TheHub, person: Person) -> Response:
    return invites.cards(request, [(Entry(person.code), participants.invite(hub, person.code))])


@router.post("/devices/{device}/replace")
def replace_device(device: RowId, request: Request, hub: TheHub, person: Person) -> Response:
    return invites.cards(
        request, [(Entry(person.code), participants.invite(hub, person.code, replaces=device))]
    )


@router.post("/devices/{device}/revoke")
def revoke_device(device: RowId, request: Request, hub: TheHub, person: Person) -> Response:
    devices.revoke(hub, _own(hub, person, device))
    return _back(request, person)


@router.post("/devices/{device}/clear")
def clear_twin_flag(device: RowId, request: Request, hub: TheHub, person: Person) -> Response:
    devices.clear_twin(hub, _own(hub, person, device))
    return _back(request, person)


@router.post("/withdraw")
def withdraw_participant(request: Request, hub: TheHub, person: Person) -> Response:
    participants.withdraw(hub, person.code)
    return _back(request, person)


@router.post("/reinstate")
def undo_withdrawal(request: Request, hub: TheHub, person: Person) -> Response:
    participants.reinstate(hub, person.code)
    return _back(request, person)


@router.post("/erase")
def erase_participant(request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    if fields.get("code", "").strip() != person.code:
        raise InputError(f"nothing was erased: type {person.code} to confirm")
    participants.erase(hub, person.code)
    return _back(request, person)


def _last_day(person: Row[Any]) -> int:
    """From its noon, so that the time zone need only be known to 12 hours."""
    offset = 90 if person.utc_offset is None else person.utc_offset  # halfway from Hawaii to New Zealand
    noon = person.ends_at - days.DAY / 2
    return days.local_day(noon, offset_at(zones.of(person.zone, offset), noon))


def _own(hub: TheHub, person: Row[Any], device: int) -> int:
    with hub.read() as connection:
        if connection.scalar(select(schema.devices.c.participant).filter_by(id=device)) != person.id:
            raise NotFound(f"{person.code} has no such device")
    return device


def _back(request: Request, person: Row[Any]) -> Response:
    return redirect(request, f"{participant_path(person.code)}/manage")
