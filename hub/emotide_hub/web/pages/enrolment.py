"""Managing one participant: study, clinicians, end date, devices, withdrawal and erasure."""

from typing import Any

from fastapi import Request, Response
from sqlalchemy import Connection, Row, func, select

from emotide_hub import validation
from emotide_hub.enrolment import devices, invitations, languages, participants, studies, zones
from emotide_hub.release import progress
from emotide_hub.staff import accounts
from emotide_hub.staff.viewer import NotFound
from emotide_hub.store import schema
from emotide_hub.validation import FieldError
from emotide_hub.web import edits
from emotide_hub.web.access import Fields, Form, RowId, TheHub, administrators_router
from emotide_hub.web.pages import invites, notices
from emotide_hub.web.pages.participant import Person
from emotide_hub.web.pages.rendering import page, participant_path, redirect

router = administrators_router("/participants/{participant}/manage")
_REASONS_TO_KEEP = ("The wearer took the request back", "The records must be kept by law")


@router.get("")
def view_enrolment(request: Request, hub: TheHub, person: Person) -> Response:
    with hub.read() as connection:
        own = notices.devices_by_participant(connection, schema.participants.c.id == person.id)[person.id]
        clinicians, ticks = _clinicians(connection, person)
        consents = select(schema.consents).filter_by(participant=person.id).order_by(schema.consents.c.start)
        return page(
            request,
            "enrolment.html",
            person=person,
            devices=[(row, devices.status(row, hub.now()), devices.health(row)) for row in own],
            showable={
                row.id
                for row in invitations.unused(hub, connection, schema.devices.c.participant == person.id)
            },
            clinicians=clinicians,
            ticks=ticks,
            studies=studies.names(connection),
            languages=languages.offered(connection, person.study),
            reasons=_REASONS_TO_KEEP,
            consents=connection.execute(consents).all(),
            last_day=str(invites.last_day_of(person) or ""),
            undoable=participants.withdrawn_by_staff(connection, person),
        )


@router.post("/clinicians")
def assign_clinicians(request: Request, hub: TheHub, person: Person, form: Form, fields: Fields) -> Response:
    with hub.read() as connection:
        _, ticks = _clinicians(connection, person)
    chosen = dict.fromkeys(map(str, form.getlist("clinician")), True)
    changed = edits.changes(
        fields, dict.fromkeys(ticks, False) | chosen, dict.fromkeys(chosen, False) | ticks
    )
    request.state.detail = ", ".join(f"{'added' if on else 'removed'} {name}" for name, on in changed.items())
    with validation.field("clinician"):
        accounts.assign(
            hub, person.id, [name for name, on in changed.items() if on], instead_of=list(changed)
        )
    return _back(request, person)


@router.post("/end")
def set_end_date(request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    last_day = invites.last_day(fields)
    request.state.detail = str(last_day or "none")
    shown = {"end": str(invites.last_day_of(person) or "")}
    if not edits.changes(fields, {"end": str(last_day or "")}, shown, lambda day: day or "no last day"):
        return _back(request, person)
    known = person.zone or person.utc_offset is not None
    zone = zones.of(person.zone, person.utc_offset) if known else zones.of_browser(fields)
    ends_at = zones.end_of(last_day, zone)
    if ends_at is not None and ends_at <= hub.now():
        text = f"{last_day} has passed. The device would stop, and the hub would refuse its later records"
        edits.ask(fields, "end", text, "Set this past day")
    with validation.field("end"):
        participants.set_end(hub, person.code, ends_at, zones.name_of(zone))
    return _back(request, person)


@router.post("/language")
def set_language(request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    language = fields.get("language", "")
    request.state.detail = language or "none"
    if edits.changes(fields, {"language": language}, {"language": person.language or ""}):
        with validation.field("language"):
            participants.set_language(hub, person.code, language)
    return _back(request, person)


@router.post("/study")
def move_to_study(request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    study = fields.get("study", "")
    request.state.detail = f"from {person.study_name} to {study}"
    if edits.changes(fields, {"study": study}, {"study": person.study_name}):
        with validation.field("study"):
            participants.change_study(hub, person.code, study)
    return _back(request, person)


@router.post("/devices")
def invite_device(request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    with hub.read() as connection:
        active = select(func.count()).where(schema.devices.c.participant == person.id, progress.ACTIVE)
        edits.check_unchanged(fields, "the list of devices", connection.scalar(active))
    return invites.show(request, [participants.invite(hub, person.code)])


@router.post("/devices/{device}/replace")
def replace_device(device: RowId, request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    return invites.show(
        request, [participants.invite(hub, person.code, replaces=_own(hub, person, device, fields))]
    )


@router.post("/devices/{device}/revoke")
def revoke_device(device: RowId, request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    devices.revoke(hub, _own(hub, person, device, fields))
    return _back(request, person)


@router.post("/devices/{device}/clear")
def clear_twin_flag(device: RowId, request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    devices.clear_twin(hub, _own(hub, person, device, fields))
    return _back(request, person)


@router.post("/withdraw")
def withdraw_participant(request: Request, hub: TheHub, person: Person) -> Response:
    participants.withdraw(hub, person.code)
    return _back(request, person)


@router.post("/reinstate")
def undo_withdrawal(request: Request, hub: TheHub, person: Person) -> Response:
    participants.reinstate(hub, person.code)
    return _back(request, person)


@router.post("/keep")
def close_erasure_request(request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    if fields.get("reason") not in _REASONS_TO_KEEP:
        raise FieldError("reason", "choose why the records are kept")
    request.state.detail = fields["reason"]
    edits.check_unchanged(fields, "the request", person.erasure_requested_at)
    participants.close_erasure_request(hub, person.code)
    return _back(request, person)


@router.post("/erase")
def erase_participant(request: Request, hub: TheHub, person: Person, fields: Fields) -> Response:
    if fields.get("code", "").strip() != person.code:
        raise FieldError("code", f"nothing was erased: type {person.code} to confirm")
    participants.erase(hub, person.code)
    return _back(request, person)


def _clinicians(connection: Connection, person: Row[Any]) -> tuple[list[Row[Any]], dict[str, bool]]:
    assigned = accounts.assigned(connection, person.id)
    listed = accounts.clinicians(connection, assigned)
    return listed, {row.name: row.name in assigned for row in listed}


def _own(hub: TheHub, person: Row[Any], device: int, fields: Fields) -> int:
    with hub.read() as connection:
        row = connection.execute(select(schema.devices).filter_by(id=device, participant=person.id)).first()
    if row is None:
        raise NotFound(f"{person.code} has no such device")
    # Or cancelling an invite that has just been used would erase a live device.
    edits.check_unchanged(fields, "this device", devices.status(row, hub.now()))
    return device


def _back(request: Request, person: Row[Any]) -> Response:
    return redirect(request, f"{participant_path(person.code)}/manage")
