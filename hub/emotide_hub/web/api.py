"""The API's routes that read."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from emotide.errors import InputError
from emotide.io import tables
from emotide_hub import days
from emotide_hub.datasets import fhir
from emotide_hub.datasets.dataset import By, Dataset, Table
from emotide_hub.datasets.selection import Selection
from emotide_hub.web import access
from emotide_hub.web.access import Caller, TheHub
from emotide_hub.web.tables import TABLES

router = APIRouter(prefix="/api/v1", dependencies=[Depends(access.caller)])
MAX_PAGE = 10_000
_MEDIA = {"csv": "text/csv", "jsonl": "application/x-ndjson", "fhir": "application/fhir+json"}


class TableQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt filter must not return everything

    participant: str | None = Field(None, description="A participant's code. Give this or `study`.")
    study: str | None = Field(None, description="A study's name: all of its participants that you may see.")
    since: str | None = Field(None, description="ISO 8601; without an offset, on the wearer's clock.")
    before: str | None = Field(None, description="Like `since`; not included.")
    by: By | None = Field(None, description="The default is `raw`, or `day` where there are no raw rows.")
    format: Literal["json", "csv", "jsonl", "fhir"] = Field("json", description="Only `json` is paged.")
    detail: bool = Field(False, description="Add to raw estimates all that their shares rest on.")
    unverified: bool | None = Field(
        None, description="Whether unverified speech counts. By default it is in raw rows, and in no share."
    )
    limit: int = Field(1_000, ge=1, le=MAX_PAGE, description="Rows in a page.")
    cursor: str | None = Field(None, description="The `next` of the page before.")


class TablePage(BaseModel):
    columns: list[str]
    rows: list[dict[str, Any]]
    next: str | None = Field(description="The cursor of the next page; null on the last.")


class Participant(BaseModel):
    participant: str
    study: str
    simulated: bool
    language: str | None
    ends: str | None
    withdrawn: str | None
    erased: str | None


def _table(table: Annotated[str, Path(json_schema_extra={"enum": list(TABLES)})]) -> Table:
    if table not in TABLES:
        raise InputError(f"there is no table {table[:64]!r}; the tables are {', '.join(TABLES)}")
    return TABLES[table]


Named = Annotated[Table, Depends(_table)]


@router.get("/participants")
def list_participants(request: Request, hub: TheHub, viewer: Caller) -> list[Participant]:
    """The participants that you may see."""
    with hub.read() as connection:
        people = viewer.participants(connection)
    request.state.people = [row.code for row in people]
    return [
        Participant(
            participant=row.code,
            study=row.study_name,
            simulated=row.simulated,
            language=row.language,
            ends=days.iso_if_any(row.ends_at),
            withdrawn=days.iso_if_any(row.withdrawn_at),
            erased=days.iso_if_any(row.erased_at),
        )
        for row in people
    ]


@router.get("/dictionary")
def view_dictionary() -> dict[str, dict[str, Mapping[str, str]]]:
    """The meaning of each table's columns, in raw rows and in rows by hour, day or week."""
    kinds: dict[str, By] = {"raw": "raw", "windows": "day"}
    return {
        kind: {name: table.columns[by] for name, table in TABLES.items() if by in table.columns}
        for kind, by in kinds.items()
    }


@router.get("/openapi.json", include_in_schema=False)
def view_openapi(request: Request) -> dict[str, Any]:
    return request.app.openapi()


@router.get(
    "/{table}",
    response_model=TablePage,
    responses={200: {"content": {media: {} for media in _MEDIA.values()}}},
)
def export_data(
    request: Request, table: Named, asked: Annotated[TableQuery, Query()], hub: TheHub, viewer: Caller
) -> Response:
    """One table, in order of participant and time. As FHIR, the estimates come with the self-reports."""
    request.state.subject = asked.participant or asked.study
    check_given_once(request)
    if not table.allowed(viewer):
        raise HTTPException(403, f"your account may not read {table.name}")
    with hub.read() as connection:
        selection = Selection.of(
            connection, viewer, asked.participant, asked.study, asked.since, asked.before, asked.unverified
        )
    by = table.grain(asked.by, fhir=asked.format == "fhir")
    if asked.format != "json" and asked.cursor:
        raise InputError("only json is paged, so no other format takes a cursor")
    data = Dataset(hub, selection, table, by, detail=asked.detail, cursor=asked.cursor)
    if asked.format == "json":
        rows, cursor = data.page(asked.limit)
        request.state.people = {row["participant"] for row in rows}
        page = {"columns": data.columns, "rows": rows, "next": cursor}
        return Response(msgspec.json.encode(page), media_type="application/json")

    request.state.people = [person.code for person in selection.participants]
    body: Any
    if asked.format == "fhir" and table.fhir:
        body = fhir.chunks(hub, table.fhir(data))
    elif asked.format == "csv":
        body = tables.csv_chunks(_noting_whose(request, data), data.columns)
    else:
        body = tables.jsonl_chunks(_noting_whose(request, data))
    whose = re.sub(r"[^A-Za-z0-9-]", "_", asked.participant or asked.study or "")
    whose += "-with-unverified" if asked.unverified else ""
    name = f"{whose}-{table.name}-{by}.{'fhir.json' if asked.format == 'fhir' else asked.format}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(body, headers=headers, media_type=_MEDIA[asked.format])


def check_given_once(request: Request, but: Collection[str] = ()) -> None:
    for name in request.query_params:
        if name not in but and len(request.query_params.getlist(name)) > 1:  # only the last would count
            raise InputError(f"give {name} once")


def _noting_whose(request: Request, data: Dataset) -> Iterator[dict[str, Any]]:
    sent = request.state.sent = set()
    for row in data.rows():
        sent.add(row["participant"])
        yield row
