"""Templates, and the ways in which a page answers."""

from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import jinja2
from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from markupsafe import Markup, escape

from emotide.protocol.refusals import explain_refusals
from emotide_hub import days, wording
from emotide_hub.web import access, edits
from emotide_hub.web.pages import alerts
from emotide_hub.web.tables import TABLES

PAGE = 500  # rows
Skip = Annotated[int, Query(ge=0)]  # rows before the page
Item = TypeVar("Item")


def participant_path(code: str) -> str:
    return f"/participants/{quote(code, safe='')}"


def sparkline(shares: list[float | None], label: str) -> Markup:
    """Bars of plain markup: five hundred charts would take a browser many seconds."""
    bars = "".join(
        "<b></b>" if share is None else f'<i style="height:{min(1, 2 * share):.0%}"></i>' for share in shares
    )
    spoken = ", ".join("none" if share is None else f"{share:.0%}" for share in shares)
    return Markup(f'<div class="spark" role="img" title="{escape(label)}: {spoken}">{bars}</div>')


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__ or ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["tables"] = list(TABLES.values())
_templates.filters.update(
    ago=wording.ago,
    stamp=edits.stamp,
    refusals=explain_refusals,
    sparkline=sparkline,
    lasting=wording.lasting,
    counted=wording.counted,
    path=participant_path,
    day=days.spoken,
    date=days.to_date,
    moment=lambda time, offset=0: (
        f"{days.spoken(days.local_day(time, offset), year=True)}, {days.clock(time, offset):%H:%M}"
    ),
    clock=days.clock,
    percent=lambda share: "\N{EN DASH}" if share is None else f"{share:.0%}",
    sentence=lambda text: text[:1].upper() + text[1:],
)


def page(request: Request, template: str, *, status: int = 200, secret: str = "", **values: Any) -> Response:
    """`secret` is the browser's cookie, where the answer is about to set one."""
    hub = request.app.state.hub
    text = _templates.get_template(template).render(
        viewer=getattr(request.state, "viewer", None),
        csrf=access.csrf_token(hub, secret or access.cookie(request)),
        alerts=list(alerts.of(request)),
        here=request.url.path,
        about=request.path_params.get("participant") if status < 400 else None,
        now=hub.now(),
        **values,
    )
    return HTMLResponse(text, status)


def paged(items: list[Item], skip: int) -> tuple[list[Item], int | None]:
    """One page of a long table, and where the next begins."""
    return items[skip : skip + PAGE], skip + PAGE if skip + PAGE < len(items) else None


def from_script(request: Request) -> bool:
    """forms.js posts forms itself, so that a refusal can be shown beside what was typed."""
    return "x-emotide-form" in request.headers


def redirect(request: Request, path: str) -> Response:
    return JSONResponse({"next": path}) if from_script(request) else RedirectResponse(path, 303)


def detour(request: Request, path: str) -> Response:
    if from_script(request):
        if path == "/account":
            return JSONResponse({"detail": "your account needs setting up first: refresh the page"}, 403)
        return JSONResponse({"detail": "you are signed out"}, 401)
    return redirect(request, path)


def public_url(request: Request) -> str:
    return (request.app.state.hub.config.public_url or str(request.base_url)).rstrip("/")
