"""A person's own password, API tokens and digest."""

from typing import Any

from fastapi import APIRouter, Depends, Request, Response

from emotide.errors import InputError
from emotide_hub import validation
from emotide_hub.duties import digest
from emotide_hub.staff import accounts, factors, sessions, throttle, tokens
from emotide_hub.staff.viewer import Viewer
from emotide_hub.validation import FieldError
from emotide_hub.web import access, auditor, edits
from emotide_hub.web.access import Fields, Holder, RowId, SignedIn, TheHub
from emotide_hub.web.pages import sign_in
from emotide_hub.web.pages.rendering import page, public_url, redirect

router = APIRouter(prefix="/account", dependencies=[Depends(access.signed_in), Depends(access.genuine_form)])


@router.get("")
def view_account(request: Request, hub: TheHub, viewer: SignedIn) -> Response:
    return _page(request, hub, viewer)


@router.post("/password")
def change_password(request: Request, hub: TheHub, viewer: SignedIn, fields: Fields) -> Response:
    account = own_account(viewer)
    if fields.get("password") != fields.get("again"):
        raise FieldError("again", "the two new passwords differ")
    if not viewer.needs_password:
        check_password(request, hub, viewer, fields)
    with validation.field("password"):
        accounts.set_password(hub, account, fields.get("password", ""))
    return sign_in.enter(request, sessions.start(hub, account, proved=viewer.has_factor), "/")


def own_account(viewer: Viewer) -> int:
    if viewer.account is None:
        raise InputError("the operator has no account: make one with 'emotide hub init'")
    return viewer.account


def check_password(request: Request, hub: TheHub, viewer: Viewer, fields: Fields) -> None:
    """So that an unattended browser is not enough to take the account over."""
    own_account(viewer)
    if not accounts.authenticate(hub, viewer.name, fields.get("current", ""), auditor.address(request)):
        raise FieldError("current", "the current password is wrong")


@router.post("/digest")
def change_digest(request: Request, hub: TheHub, viewer: Holder, fields: Fields) -> Response:
    if "email" not in fields:
        raise InputError("the form has no address")
    current = _subscription(hub, viewer)
    typed = {"email": fields["email"].strip(), "wanted": "wanted" in fields}
    chosen = current | edits.changes(fields, typed, current)
    with validation.field("email"):
        digest.subscribe(hub, own_account(viewer), **chosen)
    return redirect(request, "/account")


@router.post("/digest/trial")
def send_trial_digest(request: Request, hub: TheHub, viewer: Holder) -> Response:
    if not (email := _subscription(hub, viewer)["email"]):
        raise InputError("save your address first")
    throttle.trial(hub, viewer.name)
    digest.send_trial(hub, email)
    return redirect(request, "/account")


def _subscription(hub: TheHub, viewer: Viewer) -> dict[str, Any]:
    own_account(viewer)
    with hub.read() as connection:
        row = accounts.find(connection, viewer.name)
    return {"email": row.email or "", "wanted": row.wants_digest}


@router.post("/tokens")
def create_token(request: Request, hub: TheHub, viewer: Holder, fields: Fields) -> Response:
    writes = "writes" in fields
    request.state.detail = "reads and writes" if writes else "reads"
    with validation.field("name"):
        secret = tokens.create(hub, fields.get("name", ""), viewer.account, writes=writes)
    return _page(request, hub, viewer, secret)


@router.post("/tokens/{token}/revoke")
def revoke_token(token: RowId, request: Request, hub: TheHub, viewer: Holder) -> Response:
    tokens.revoke(hub, viewer, token)
    return redirect(request, "/account")


def _page(request: Request, hub: TheHub, viewer: Viewer, new_token: str = "") -> Response:
    subscription = viewer.account and _subscription(hub, viewer)
    with hub.read() as connection:
        return page(
            request,
            "account.html",
            tokens=tokens.listed(connection, viewer),
            new_token=new_token,
            subscription=subscription,
            can_send=digest.can_send(hub),
            url=public_url(request),
            codes_left=factors.codes_left(connection),
            required=factors.required(connection),
        )
