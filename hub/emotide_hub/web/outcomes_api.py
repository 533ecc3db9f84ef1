"""The API's one route that writes: importing outside outcomes."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from emotide.errors import InputError
from emotide_hub.datasets.selection import Selection
from emotide_hub.enrolment import studies
from emotide_hub.outcomes import imports, layouts, listed, sheet, stored, values
from emotide_hub.outcomes.sheet import ROLES, Role
from emotide_hub.outcomes.values import ReadValues
from emotide_hub.web import access, api
from emotide_hub.web.access import TheHub, Writer

router = APIRouter(prefix=api.router.prefix, dependencies=[Depends(access.caller)])
_BODY = {"required": True, "content": {"application/json": {}, "application/octet-stream": {}}}


class Import(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `preview` must not write

    study: str
    preview: bool = Field(False, description="Say what would change, and change nothing.")
    skip_unknown: bool = Field(False, description="Leave out participants who are not in the study.")
    incomplete: bool = Field(False, description="Take scores from REDCap's incomplete forms too.")
    order: Literal["", "day", "month", "year"] = Field("", description="What comes first in a sheet's dates.")
    participant: list[str] = Field([], max_length=1, description="The sheet's column of participants' codes.")
    date: list[str] = Field([], description="Columns that date the scores.")
    score: list[str] = Field([], description="Columns to take as scores.")
    attribute: list[str] = Field([], description="Columns to take as attributes.")
    ignore: list[str] = Field([], description="Columns to leave out.")


async def _body(request: Request) -> bytes:
    return await request.body()


@router.post("/outcomes", openapi_extra={"requestBody": _BODY})
def import_outcomes(
    request: Request,
    asked: Annotated[Import, Query()],
    hub: TheHub,
    viewer: Writer,
    body: Annotated[bytes, Depends(_body)],
) -> Response:
    """Attributes and dated scores, as a JSON list or a sheet. It is all or nothing, and safe to repeat."""
    request.state.subject = asked.study
    api.check_given_once(request, but=ROLES)
    with hub.read() as connection:
        people = Selection.of(connection, viewer, None, asked.study).participants
        study = studies.find(connection, asked.study).id
        known = stored.kinds(connection, [person.id for person in people])
    chosen: dict[str, Role] = {values.name_of(name): role for role in ROLES for name in getattr(asked, role)}
    if "json" in request.headers.get("content-type", ""):
        if chosen:
            raise InputError("a JSON list has no columns to choose")
        reading, roles = ReadValues(listed.read(body), []), {}
    else:
        layout = layouts.read(body, *asked.participant)
        roles = sheet.roles(layout, known, chosen)
        reading = sheet.read(layout, roles, asked.order, incomplete=asked.incomplete)
    with hub.read() if asked.preview else hub.write() as connection:
        people = imports.members(connection, viewer, study, lock=not asked.preview)
        planned = imports.plan(connection, people, reading, hub.now(), asked.skip_unknown)
        if not asked.preview:
            imports.apply(connection, planned)
    request.state.people, request.state.detail = planned.people, planned.summary
    answer: dict[str, Any] = {"applied": not asked.preview, **planned.counts, "columns": roles}
    answer |= {"remarks": planned.remarks, "changes": planned.changes}
    return Response(msgspec.json.encode(answer), media_type="application/json")
