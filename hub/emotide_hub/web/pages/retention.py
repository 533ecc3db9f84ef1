"""A study's retention period, and whom it will erase when."""

from fastapi import Request, Response

from emotide.errors import InputError
from emotide_hub import validation
from emotide_hub.duties import retention
from emotide_hub.store.schema import participants
from emotide_hub.web import edits
from emotide_hub.web.access import Fields, Member, TheHub, administrators_router
from emotide_hub.web.pages.rendering import Skip, page, paged, redirect
from emotide_hub.web.pages.study import Study
from emotide_hub.wording import counted

router = administrators_router("/studies/{number}/retention")


@router.get("")
def view_retention(request: Request, hub: TheHub, viewer: Member, study: Study, skip: Skip = 0) -> Response:
    own = participants.c.study == study.id
    with hub.read() as connection:
        expiries = retention.expiries(connection, own)
        kept = viewer.participants(connection, own, participants.c.erased_at.is_(None))
    shown, next_skip = paged(expiries, skip)
    request.state.people = [expiry.person.code for expiry in shown]
    return page(
        request,
        "retention.html",
        study=study,
        expiries=shown,
        next_skip=next_skip,
        endless=len(kept) - len(expiries),
        warning_days=retention.WARNING_DAYS,
        longest=retention.PERIODS[-1],
    )


@router.post("")
def change_retention(request: Request, hub: TheHub, study: Study, fields: Fields) -> Response:
    with validation.field("days"):
        days = _period(fields.get("days", "missing").strip())
    if edits.changes(fields, {"days": days}, {"days": study.retention_days}, _spoken):
        with hub.read() as connection:
            soon = retention.near_under(connection, study.id, days, hub.now())
        if soon:
            whom = counted(soon, "participant")
            text = f"this erases {whom} for good, after {retention.WARNING_DAYS} days of warning"
            edits.ask(fields, "days", text, "Start the warning")
        request.state.detail = f"from {_spoken(study.retention_days)} to {_spoken(days)}"
        retention.set_period(hub, study.id, days)
    return redirect(request, f"/studies/{study.id}/retention")


def _period(text: str) -> int | None:
    if text and not (text.isdecimal() and len(text) < 20 and int(text) in retention.PERIODS):
        raise InputError(
            f"the period is a whole number of days, from 1 to {retention.PERIODS[-1]:,}, or empty"
        )
    return int(text) if text else None


def _spoken(days: int | None) -> str:
    return counted(days, "day") if days else "no period"
