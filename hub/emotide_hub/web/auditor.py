"""Writes each request of a known person into the audit log."""

import logging
from urllib.parse import unquote_plus

from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from emotide_hub.staff import audit
from emotide_hub.store.hub import Hub

log = logging.getLogger(__name__)
_SHOW_NOTHING = {"script", "pulse"}  # routes that hold no one's data


class Auditor:
    """Logs each request of a known person before its answer leaves, so that no route can forget to.

    A route adds to the entry through the request's state: a `subject`, a `detail`, and the codes of the
    `people` that it shows. A download adds those whose rows were `sent`.
    """

    def __init__(self, app: ASGIApp, hub: Hub) -> None:
        self._app, self._hub = app, hub

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        entry = None

        async def log_then_send(message: Message) -> None:
            nonlocal entry
            if message["type"] == "http.response.start":
                request, status = Request(scope), message["status"]
                request.state.carried_out = request.method == "POST" and status < 400
                entry = await run_in_threadpool(self._log, request, status)
            elif entry and not message.get("more_body") and "sent" in scope["state"]:
                try:
                    await run_in_threadpool(audit.narrow, self._hub, entry, scope["state"]["sent"])
                except SQLAlchemyError as error:
                    log.warning(
                        "entry %d of the audit log names all whose rows were asked for: %s", entry, error
                    )
            await send(message)

        await self._app(scope, receive, log_then_send)

    def _log(self, request: Request, status: int) -> int | None:
        state = request.scope.get("state", {})
        viewer = state.get("viewer")
        actor = viewer.name if viewer else state.get("actor")
        if actor is None or (action := request.scope["route"].name) in _SHOW_NOTHING:
            return None
        named = request.path_params
        subject = state.get("subject") or named.get("participant") or named.get("name") or ""
        line = f"{request.method} {request.url.path}"
        if request.url.query:
            line += f"?{unquote_plus(request.url.query)}"
        if "detail" in state:
            line += f": {state['detail']}"
        if viewer and viewer.token:
            line = f"[token {viewer.token}] {line}"
        people = state.get("people", [named["participant"]] if "participant" in named else [])
        return audit.record(
            self._hub,
            people if status < 400 else [],
            actor=actor,
            address=address(request),
            action=action.replace("_", " "),
            subject=subject,
            request=line,
            status=status,
        )


def address(request: Request) -> str:
    return request.client.host if request.client else ""
