"""A person's own password, API tokens and digest."""

from fastapi import APIRouter, Depends, Request, Response

from emotide.errors import InputError
from emotide_hub import validation
from emotide_hub.staff import accounts, factors, sessions, tokens
from emotide_hub.staff.viewer import Viewer
from emotide_hub.validation import FieldError
from emotide_hub.web import access, auditor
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
    with hub.read() as connection:
        return page(
            request,
            "account.html",
            tokens=tokens.listed(connection, viewer),
            new_token=new_token,
            url=public_url(request),
            codes_left=factors.codes_left(connection),
            required=factors.required(connection),
        )
