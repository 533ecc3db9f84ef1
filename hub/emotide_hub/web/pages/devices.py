"""Every device's state, and the messages that were refused."""

from collections import Counter

from fastapi import Request, Response
from sqlalchemy import func, select

from emotide_hub.datasets.windows import total
from emotide_hub.enrolment import devices
from emotide_hub.store import schema
from emotide_hub.web.access import TheHub, administrators_router
from emotide_hub.web.pages.rendering import Skip, page, paged

router = administrators_router("")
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
    request.state.people = [row.code for row, _ in shown]
    statuses = Counter(status for _, status in found)
    return page(
        request, "devices.html", devices=listed, statuses=statuses, next_skip=next_skip, refusals=counts
    )
