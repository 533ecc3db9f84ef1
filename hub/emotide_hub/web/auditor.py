"""Writes each request of a known person into the audit log."""

from urllib.parse import unquote_plus

from sqlalchemy import insert
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import audit

_SHOW_NOTHING = {"script", "pulse"}  # routes that hold no one's data


class Auditor:
    """Logs each request of a known person before its answer leaves, so that no route can forget to."""

    def __init__(self, app: ASGIApp, hub: Hub) -> None:
        self._app, self._hub = app, hub

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def log_then_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                request, status = Request(scope), message["status"]
                request.state.carried_out = request.method == "POST" and status < 400
                await run_in_threadpool(self._log, request, status)
            await send(message)

        await self._app(scope, receive, log_then_send)

    def _log(self, request: Request, status: int) -> None:
        state = request.scope.get("state", {})
        viewer = state.get("viewer")
        actor = viewer.name if viewer else state.get("actor")
        if actor is None or (action := request.scope["route"].name) in _SHOW_NOTHING:
            return
        named = request.path_params
        subject = state.get("subject") or named.get("participant") or named.get("name") or ""
        line = f"{request.method} {request.url.path}"
        if request.url.query:
            line += f"?{unquote_plus(request.url.query)}"
        if "detail" in state:
            line += f": {state['detail']}"
        if viewer and viewer.token:
            line = f"[token {viewer.token}] {line}"
        row = {"actor": actor, "subject": subject[:200], "request": line[:1000], "status": status}
        with self._hub.write() as connection:
            connection.execute(
                insert(audit).values(
                    **row, at=self._hub.now(), address=address(request), action=action.replace("_", " ")
                )
            )


def address(request: Request) -> str:
    return request.client.host if request.client else ""
