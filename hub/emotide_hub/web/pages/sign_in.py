"""The two ways in, which are the only routes open to a stranger, and the way out."""

import contextlib
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from emotide.errors import InputError
from emotide_hub.staff import accounts, factors, sessions
from emotide_hub.staff.throttle import TooManyAttempts
from emotide_hub.web import access, auditor
from emotide_hub.web.access import Fields, Form, SignedIn, TheHub
from emotide_hub.web.pages.rendering import page, redirect

router = APIRouter()


@router.get("/sign-in")
def sign_in_form(request: Request, hub: TheHub, next: str = "/", anew: bool = False) -> Response:
    if sessions.viewer(hub, access.cookie(request)):
        return redirect(request, access.own_path(next))
    who = None if anew else sessions.awaited(hub, access.cookie(request))
    return _form(request, hub, next, who.name if who else "", wants_code=bool(who))


@router.post("/sign-in")
def sign_in(request: Request, hub: TheHub, fields: Fields) -> Response:
    name, next = fields.get("name", ""), fields.get("next", "/")
    if "code" in fields:
        return _take_code(request, hub, next, fields["code"])
    try:
        account = accounts.authenticate(hub, name, fields.get("password", ""), auditor.address(request))
    except TooManyAttempts as error:
        return _form(request, hub, next, name, 429, str(error))
    # Only a real account's name is logged: people type passwords into the wrong box.
    with hub.read() as connection, contextlib.suppress(InputError):
        request.state.actor = accounts.find(connection, name).name
    if account is None:
        return _form(request, hub, next, name, 401, "the name or the password is wrong")
    return _first_step(request, hub, sessions.start(hub, account), access.own_path(next))


def _first_step(request: Request, hub: TheHub, session: str, path: str) -> Response:
    if who := sessions.awaited(hub, session):
        request.state.actor, request.state.detail = who.name, "the second factor is still to come"
        return enter(request, session, f"/sign-in?{urlencode({'next': path})}")
    request.state.viewer = sessions.viewer(hub, session)
    return enter(request, session, path)


def _take_code(request: Request, hub: TheHub, next: str, code: str) -> Response:
    waiting = access.cookie(request)
    who = sessions.awaited(hub, waiting)
    if who is None:
        return _form(request, hub, next, "", 401, "the time for the code has run out: start again")
    try:
        right = factors.spend(hub, who.name, code)
    except TooManyAttempts as error:
        return _form(request, hub, next, who.name, 429, str(error), wants_code=True)
    request.state.actor, request.state.detail = who.name, "second factor"
    if not right:
        reason = "that code is wrong or has been used: wait for the app's next one"
        return _form(request, hub, next, who.name, 401, reason, wants_code=True)
    sessions.end(hub, waiting)
    return enter(request, sessions.start(hub, who.account, proved=True), access.own_path(next))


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
        return _first_step(request, hub, *opened)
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
    request: Request,
    hub: TheHub,
    next: str,
    name: str = "",
    status: int = 200,
    reason: str = "",
    *,
    wants_code: bool = False,
) -> Response:
    values = {"next": next, "name": name, "reason": reason, "ready": accounts.exist(hub)}
    return _open_page(request, "sign_in.html", status=status, wants_code=wants_code, **values)


def _open_page(request: Request, template: str, **values: Any) -> Response:
    secret = access.cookie(request) or access.new_cookie()
    response = page(request, template, secret=secret, **values)
    if not access.cookie(request):
        access.set_cookie(request, response, secret)
    return response
