"""Importing a study's outside outcomes from a sheet, after a preview."""

import base64
import hashlib
import zlib
from typing import Any

import msgspec
from fastapi import Request, Response
from sqlalchemy import func, select
from starlette.datastructures import UploadFile

from emotide.errors import InputError
from emotide_hub import validation
from emotide_hub.outcomes import imports, layouts, sheet, stored
from emotide_hub.outcomes.sheet import ROLES
from emotide_hub.store.schema import outcomes, participants
from emotide_hub.web import guard
from emotide_hub.web.access import Fields, Form, Member, TheHub, administrators_router
from emotide_hub.web.pages.rendering import page, redirect
from emotide_hub.web.pages.study import Study

router = administrators_router("/studies/{number}/outcomes")
SHOWN_CHANGES = 200
# The preview's form carries the file back, so that the hub keeps nothing that nobody has agreed to.
_PIECE, _MOST_PIECES = 450_000, 4  # characters; a form's field has a limit of its own


@router.get("")
def view_outcomes(request: Request, hub: TheHub, study: Study) -> Response:
    own = outcomes.c
    people = func.count(own.participant.distinct())
    query = select(own.name, func.count(), people, func.min(own.day), func.max(own.day)).join(participants)
    with hub.read() as connection:
        held = connection.execute(query.where(participants.c.study == study.id).group_by(own.name)).all()
    return page(request, "outcomes.html", study=study, held=sorted(held))


@router.post("")
def import_outcomes(
    request: Request, hub: TheHub, viewer: Member, study: Study, form: Form, fields: Fields
) -> Response:
    """Gives a preview, unless the form has agreed to exactly these changes."""
    with validation.field("file"):
        data, pieces = _file(form)
        layout = layouts.read(data)
    chosen = {name: role for name in layout.columns if (role := fields.get(f"role:{name}")) in ROLES}
    with hub.read() as connection:
        known = stored.kinds(connection, [one.id for one in imports.members(connection, viewer, study.id)])
    roles = sheet.roles(layout, known, chosen)
    shown: dict[str, Any] = {"planned": None, "problem": "", "digest": ""}
    try:
        reading = sheet.read(layout, roles, fields.get("order", ""), incomplete="incomplete" in fields)
        with hub.write() as connection:
            people = imports.members(connection, viewer, study.id, lock=True)
            planned = imports.plan(connection, people, reading, hub.now(), "skip_unknown" in fields)
            digest = hashlib.sha256(msgspec.json.encode(planned.changes)).hexdigest()
            if agreed := fields.get("previewed") == digest:
                imports.apply(connection, planned)
    except InputError as error:  # shown beside the columns' roles, which may be the cure
        shown["problem"] = str(error)
    else:
        request.state.people = planned.people
        request.state.detail = planned.summary if agreed else "a preview"
        if agreed:
            return redirect(request, f"/studies/{study.id}/outcomes")
        shown.update(planned=planned, digest=digest, most=SHOWN_CHANGES)
    return page(
        request,
        "outcomes_preview.html",
        study=study,
        layout=layout,
        roles=roles,
        pieces=pieces,
        fields=fields,
        **shown,
    )


def _file(form: Form) -> tuple[bytes, list[str]]:
    """The file, and the pieces in which a form carries it."""
    if isinstance(upload := form.get("file"), UploadFile):
        data = upload.file.read()
        text = base64.urlsafe_b64encode(zlib.compress(data)).decode()
        if len(text) > _PIECE * _MOST_PIECES:
            raise InputError("the file is too large: import it in parts")
        return data, [text[at : at + _PIECE] for at in range(0, len(text), _PIECE)]
    pieces, unpacker = list(map(str, form.getlist("piece"))), zlib.decompressobj()
    try:
        data = unpacker.decompress(base64.urlsafe_b64decode("".join(pieces)), guard.MAX_BODY)
    except (ValueError, zlib.error):
        data = b""
    if not unpacker.eof:
        raise InputError("choose a workbook or a CSV file")
    return data, pieces


@router.post("/remove")
def remove_outcome(request: Request, hub: TheHub, viewer: Member, study: Study, fields: Fields) -> Response:
    name = fields.get("name", "")
    with hub.write() as connection:
        planned = imports.removal(connection, imports.members(connection, viewer, study.id, lock=True), name)
        imports.apply(connection, planned)
    request.state.people, request.state.detail = planned.people, f"{name}: {planned.summary}"
    return redirect(request, f"/studies/{study.id}/outcomes")
