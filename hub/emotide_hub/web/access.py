"""What a route asks for in order to be reached: a session, a token, a role, a genuine form."""

import hmac
import re
import secrets
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import FormData

from emotide.errors import InputError
from emotide_hub.duties import retention
from emotide_hub.staff import sessions, tokens
from emotide_hub.staff.viewer import Viewer
from emotide_hub.store.hub import Hub

_bearer = HTTPBearer(auto_error=False, description="From `emotide hub token`, or from the Account page.")
_READING = ("GET", "HEAD")


class Detour(Exception):
    """The browser has something to do first, at this path."""


async def _hub(request: Request) -> Hub:
    return request.app.state.hub


TheHub = Annotated[Hub, Depends(_hub)]
RowId = Annotated[int, Path(ge=0, lt=2**31)]


def cookie(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def set_cookie(request: Request, response: Response, secret: str) -> None:
    secure = request.url.scheme == "https" or (request.app.state.hub.config.public_url or "").startswith(
        f"https://{request.url.netloc}"
    )
    response.set_cookie(_cookie_name(request), secret, httponly=True, samesite="lax", secure=secure)


def _cookie_name(request: Request) -> str:
    return f"emotide_{request.app.state.hub.fleet}"  # hubs on one host would share a cookie


def new_cookie() -> str:
    """For a browser that has yet to sign in, so that the sign-in form has a CSRF token too."""
    return secrets.token_urlsafe(32)


def csrf_token(hub: Hub, secret: str) -> str:
    return hmac.new(hub.secret("csrf"), secret.encode(errors="replace"), "sha256").hexdigest()


async def genuine_form(request: Request, hub: TheHub) -> FormData:
    """The posted form, once it has proved that one of this hub's pages sent it."""
    if request.method in _READING:
        return FormData()
    form = await request.form(max_files=1, max_fields=2_000)
    sent, expected = str(form.get("csrf", "")).encode(errors="replace"), csrf_token(hub, cookie(request))
    own_page = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (cookie(request) and own_page and hmac.compare_digest(sent, expected.encode())):
        raise HTTPException(403, "this form has expired, or came from another site: refresh the page")
    if any(isinstance(value, str) and "\0" in value for _, value in form.multi_items()):
        raise InputError("the form holds a control character")
    return form


Form = Annotated[FormData, Depends(genuine_form)]


async def _fields(form: Form) -> dict[str, str]:
    return {name: value for name, value in form.items() if isinstance(value, str) and name != "csrf"}


Fields = Annotated[dict[str, str], Depends(_fields)]


def is_browsing(request: Request) -> bool:
    """A person will see the answer as a page."""
    return "text/html" in request.headers.get("accept", "") and "authorization" not in request.headers


def own_path(address: str) -> str:
    """The address if it is a path on this hub, and otherwise the caseload's."""
    return address if re.fullmatch(r"/(?![/\\])[!-~]*", address) else "/"


def came_from(request: Request) -> str:
    """Other sites get no referrer from this hub's pages, and one that they send can only name its pages."""
    path = re.match(r"https?://[^/]*(/.*)", request.headers.get("referer", ""))
    return own_path(path[1] if path else "/")


def _sign_in_first(place: str) -> Detour:
    return Detour("/sign-in" if place == "/" else f"/sign-in?{urlencode({'next': place})}")


def signed_in(request: Request, hub: TheHub) -> Viewer:
    viewer = sessions.viewer(hub, cookie(request))
    if viewer is None:
        here = quote(request.url.path) + (f"?{request.url.query}" if request.url.query else "")
        raise _sign_in_first(here if request.method == "GET" else came_from(request))
    request.state.viewer = viewer
    if is_browsing(request) and not (viewer.needs_password or viewer.needs_factor):
        with hub.read() as connection:
            request.state.expiries = retention.warned(connection, viewer.sees)
    return viewer


SignedIn = Annotated[Viewer, Depends(signed_in)]


async def account_holder(viewer: SignedIn) -> Viewer:
    """For what concerns only a person's own account."""
    if viewer.needs_password or viewer.needs_factor:
        raise Detour("/account")
    return viewer


Holder = Annotated[Viewer, Depends(account_holder)]


async def member(request: Request, viewer: Holder) -> Viewer:
    if viewer.read_only and request.method not in _READING:
        raise HTTPException(403, "an analyst can read, but change nothing")
    return viewer


Member = Annotated[Viewer, Depends(member)]


async def administrator(viewer: Member) -> Viewer:
    if not viewer.administrator:
        raise HTTPException(403, "only an administrator can do this")
    return viewer


def administrators_router(prefix: str) -> APIRouter:
    return APIRouter(prefix=prefix, dependencies=[Depends(administrator), Depends(genuine_form)])


def caller(
    request: Request, hub: TheHub, token: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Viewer:
    """A session may read the API too, for the pages' download links. Only a token may write."""
    viewer = tokens.viewer(hub, token.credentials) if token else sessions.viewer(hub, cookie(request))
    if viewer is None and is_browsing(request):
        raise _sign_in_first(came_from(request))
    if viewer is None or viewer.needs_password:
        raise HTTPException(401, "the API token is missing, wrong or revoked", {"WWW-Authenticate": "Bearer"})
    request.state.viewer = viewer
    if viewer.needs_factor:
        raise HTTPException(403, "this hub requires two-factor sign-in: set it up on the Account page")
    if request.method not in _READING and not viewer.writes:
        raise HTTPException(403, "this needs a token with the write scope, from the Account page")
    return viewer


Caller = Annotated[Viewer, Depends(caller)]
Writer = Caller  # on any route but a GET
