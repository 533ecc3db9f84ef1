"""The two ways in, which are the only routes open to a stranger, and the way out."""

import contextlib
import re
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from emotide.errors import InputError
from emotide_hub.staff import accounts, sessions
from emotide_hub.web import access, auditor
from emotide_hub.web.access import Fields, Form, SignedIn, TheHub
from emotide_hub.web.pages.rendering import page, redirect

router = APIRouter()


@router.get("/sign-in")
def sign_in_form(request: Request, hub: TheHub, next: str = "/") -> Response:
    if sessions.viewer(hub, access.cookie(request)):
        return redirect(request, access.own_path(next))
    return _form(request, hub, next)


@router.post("/sign-in")
def sign_in(request: Request, hub: TheHub, fields: Fields) -> Response:
    name, next = fields.get("name", ""), fields.get("next", "/")
    try:
        account = accounts.authenticate(hub, name, fields.get("password", ""), auditor.address(request))
    except accounts.TooManyAttempts as error:
        return _form(request, hub, next, name, 429, str(error))
    # Only a real account's name is logged: people type passwords into the wrong box.
    with hub.read() as connection, contextlib.suppress(InputError):
        request.state.actor = accounts.find(connection, name).name
    if account is None:
        return _form(request, hub, next, name, 401, "the name or the password is wrong")
    return enter(request, sessions.start(hub, account), access.own_path(next))


@router.get("/enter")
def link_form(request: Request) -> Response:
    return _open_page(request, "enter.html")


@router.get("/enter.js")
def link_script() -> Response:
    return FileResponse(Path(__file__).with_name("static") / "enter.js", media_type="text/javascript")


@router.post("/enter")
def open_link(request: Request, hub: TheHub, fields: Fields) -> Response:
    opened = sessions.open_link(hub, re.split("[#/]", fields.get("link", "").strip())[-1])
    if opened:
        request.state.viewer = sessions.viewer(hub, opened[0])
        return enter(request, *opened)
    if sessions.viewer(hub, access.cookie(request)):
        return redirect(request, "/")
    raise HTTPException(401, "this link has been used or has expired: sign in, or ask for a new one")


@router.get("/pulse")
def pulse(request: Request, hub: TheHub, viewer: SignedIn, participant: str | None = None) -> dict[str, str]:
    """Each open page asks whether it may go on showing what it does."""
    if participant is not None:
        with hub.read() as connection:
            viewer.participant(connection, participant)
    return {"viewer": viewer.name, "csrf": access.csrf_token(hub, access.cookie(request))}


@router.post("/sign-out")
def sign_out(request: Request, hub: TheHub, _viewer: SignedIn, _form: Form) -> Response:
    sessions.end(hub, access.cookie(request))
    return redirect(request, "/sign-in")


def enter(request: Request, session: str, path: str) -> Response:
    response = redirect(request, path)
    access.set_cookie(request, response, session)
    return response


def _form(
    request: Request, hub: TheHub, next: str, name: str = "", status: int = 200, reason: str = ""
) -> Response:
    values = {"next": next, "name": name, "reason": reason, "ready": accounts.exist(hub)}
    return _open_page(request, "sign_in.html", status=status, **values)


def _open_page(request: Request, template: str, **values: Any) -> Response:
    secret = access.cookie(request) or access.new_cookie()
    response = page(request, template, secret=secret, **values)
    if not access.cookie(request):
        access.set_cookie(request, response, secret)
    return response
