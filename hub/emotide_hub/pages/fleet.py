"""Every device's state, and the roll-out of releases to them."""

from collections import Counter
from typing import Annotated, Any

from fastapi import Query, Request, Response
from sqlalchemy import func, select

from emotide_hub import devices, schema
from emotide_hub.datasets.windows import total
from emotide_hub.pages.rendering import page, paged, redirect
from emotide_hub.release import progress, rollout
from emotide_hub.staff.viewer import NotFound
from emotide_hub.web.access import Fields, RowId, TheHub, administrators_router

router = administrators_router("")
Skip = Annotated[int, Query(ge=0)]
_PENDING = ("erasing", "stopping")


@router.get("/devices")
def view_devices(request: Request, hub: TheHub, skip: Skip = 0) -> Response:
    refusals = schema.refusals.c
    refused = select(refusals.reason, total(refusals["count"]), func.max(refusals.last_at)).group_by(
        refusals.reason
    )
    with hub.read() as connection:
        rows = connection.execute(
            select(schema.devices, schema.participants.c.code).join(schema.participants)
        ).all()
        counts = connection.execute(refused.order_by(refusals.reason)).all()
    now = hub.now()
    found = [(row, devices.status(row, now)) for row in rows]
    found.sort(
        key=lambda one: (one[1] not in _PENDING, one[0].twin_at is None, one[1] != "active", one[0].code)
    )
    shown, next_skip = paged(found, skip)
    listed = [(row, status, devices.health(row)) for row, status in shown]
    statuses = Counter(status for _, status in found)
    return page(
        request, "devices.html", devices=listed, statuses=statuses, next_skip=next_skip, refusals=counts
    )


@router.get("/releases")
def view_releases(request: Request, hub: TheHub, skip: Skip = 0) -> Response:
    return _releases(request, hub, "releases.html", None, skip)


@router.get("/releases/{number}")
def view_release(number: RowId, request: Request, hub: TheHub, skip: Skip = 0) -> Response:
    return _releases(request, hub, "release.html", number, skip)


@router.post("/releases/{number}/widen")
def widen_release(number: RowId, request: Request, hub: TheHub, fields: Fields) -> Response:
    request.state.detail = fields.get("to", "") + " by force" * ("force" in fields)
    rollout.widen(hub, number, fields.get("to", ""), "force" in fields)
    return redirect(request, f"/releases/{number}")


@router.post("/releases/{number}/halt")
def halt_release(number: RowId, request: Request, hub: TheHub) -> Response:
    rollout.halt(hub, number)
    return redirect(request, f"/releases/{number}")


@router.post("/releases/{number}/roll-back")
def roll_back_release(number: RowId, request: Request, hub: TheHub) -> Response:
    rollout.roll_back(hub, number)
    return redirect(request, "/releases")


def _releases(request: Request, hub: TheHub, template: str, number: int | None, skip: int) -> Response:
    with hub.read() as connection:
        releases = progress.releases(connection, hub.now(), number)
        if number is not None and not releases:
            raise NotFound(f"there is no release {number}")
        standings = progress.devices(connection, hub.now(), number)
    shown, next_skip = paged(sorted(standings, key=lambda one: one.state not in progress.FAILED), skip)
    values: dict[str, Any] = {"states": progress.STATES, "failed": progress.FAILED, "next_skip": next_skip}
    return page(request, template, releases=releases, devices=shown, **values)
