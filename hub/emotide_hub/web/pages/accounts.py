"""Everyone's accounts."""

from collections.abc import Collection
from typing import Any

from fastapi import Request, Response
from sqlalchemy import Row, func, select

from emotide.errors import InputError
from emotide_hub import validation
from emotide_hub.enrolment import studies
from emotide_hub.staff import accounts, analysts, factors, sessions
from emotide_hub.staff.viewer import Viewer
from emotide_hub.store import schema
from emotide_hub.web import edits
from emotide_hub.web.access import Fields, Form, Member, TheHub, administrators_router
from emotide_hub.web.pages.rendering import page, public_url, redirect

router = administrators_router("")


@router.get("/accounts")
def view_accounts(request: Request, hub: TheHub) -> Response:
    return _page(request, hub)


@router.post("/accounts")
def create_account(request: Request, hub: TheHub, fields: Fields) -> Response:
    name, role = accounts.plain(fields.get("name", "")), fields.get("role", "")
    request.state.subject, request.state.detail = name, role
    with validation.field("name"):
        account = accounts.create(hub, name, role)
    return _page(request, hub, name, sessions.link(hub, account, "/account"))


@router.post("/accounts/{name}/reset")
def reset_account(name: str, request: Request, hub: TheHub, viewer: Member, fields: Fields) -> Response:
    account = _another(hub, viewer, name)
    # A reset also enables, and "Enable" also resets.
    edits.check_unchanged(fields, "this account", account.disabled)
    return _page(request, hub, account.name, accounts.reset(hub, account.name))


@router.post("/accounts/{name}/disable")
def disable_account(name: str, request: Request, hub: TheHub, viewer: Member) -> Response:
    accounts.disable(hub, _another(hub, viewer, name).name)
    return redirect(request, "/accounts")


@router.post("/accounts/{name}/lost-phone")
def remove_second_factor(name: str, request: Request, hub: TheHub, viewer: Member) -> Response:
    factors.remove(hub, _another(hub, viewer, name).name)
    return redirect(request, "/accounts")


@router.post("/accounts/two-factor")
def require_second_factor(request: Request, hub: TheHub, viewer: Member, fields: Fields) -> Response:
    on = "required" in fields
    if on and viewer.account is not None and not viewer.has_factor:
        raise InputError("set up your own two-factor sign-in first, on your Account page")
    request.state.detail = "required" if on else "not required"
    factors.require(hub, on)
    return redirect(request, "/accounts")


@router.post("/accounts/{name}/studies")
def change_analysts_studies(name: str, request: Request, hub: TheHub, form: Form, fields: Fields) -> Response:
    with hub.read() as connection:
        account, names = accounts.find(connection, name), studies.names(connection)
        current = _ticks(names, analysts.granted(connection)[account.id])
    changes = edits.changes(fields, _ticks(names, form.getlist("study")), current)
    request.state.detail = ", ".join(f"{'+' if given else '-'}{study}" for study, given in changes.items())
    analysts.grant(hub, name, changes)
    return redirect(request, "/accounts")


def _ticks(names: list[str], ticked: Collection[object]) -> dict[str, bool]:
    return {name: name in ticked for name in names}


def _another(hub: TheHub, viewer: Viewer, name: str) -> Row[Any]:
    """So that the last administrator cannot shut everyone out."""
    with hub.read() as connection:
        account = accounts.find(connection, name)
    if account.id == viewer.account:
        raise InputError("another administrator must do this to your own account")
    return account


def _page(request: Request, hub: TheHub, name: str = "", path: str = "") -> Response:
    table = schema.accounts
    caseload = select(func.count()).where(schema.assignments.c.account == table.c.id).scalar_subquery()
    with hub.read() as connection:
        rows = connection.execute(select(table, caseload.label("caseload")).order_by(table.c.name)).all()
        names, granted = studies.names(connection), analysts.granted(connection)
        two_factor: dict[str, Any] = {
            "codes_left": factors.codes_left(connection),
            "required": factors.required(connection),
        }
    ticks = {row.id: _ticks(names, granted[row.id]) for row in rows if row.role == "analyst"}
    link = path and public_url(request) + path
    return page(
        request,
        "accounts.html",
        accounts=rows,
        ticks=ticks,
        name=name,
        link=link,
        link_seconds=sessions.LINK_SECONDS,
        **two_factor,
    )
