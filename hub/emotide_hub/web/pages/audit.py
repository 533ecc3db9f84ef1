"""The audit log, as a page and as a file."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from emotide.io import tables
from emotide_hub import days
from emotide_hub.staff import audit
from emotide_hub.web.access import TheHub, administrators_router
from emotide_hub.web.pages.rendering import page

router = administrators_router("")


@router.get("/audit")
def view_audit_log(
    request: Request,
    hub: TheHub,
    matching: str = "",
    showing: str = "",
    before: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
) -> Response:
    with hub.read() as connection:
        entries = audit.entries(connection, matching=matching.strip(), showing=showing, before=before)
    return page(
        request,
        "audit.html",
        entries=entries,
        query={"matching": matching, "showing": showing},
        more=len(entries) == audit.PAGE,
    )


@router.get("/audit.csv")
def export_audit_log(hub: TheHub, matching: str = "", showing: str = "") -> Response:
    def rows() -> Iterator[dict[str, Any]]:
        before = None
        while True:
            with hub.read() as connection:
                piece = audit.entries(
                    connection, matching=matching.strip(), showing=showing, before=before, limit=2_000
                )
            if not piece:
                return
            yield from (row._asdict() | {"at": days.iso(row.at)} for row in piece)
            before = piece[-1].id

    headers = {"Content-Disposition": 'attachment; filename="audit.csv"'}
    return StreamingResponse(
        tables.csv_chunks(rows(), [column.name for column in audit.COLUMNS]),
        headers=headers,
        media_type="text/csv",
    )
