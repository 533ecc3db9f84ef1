"""A quick answer that names the cause, when the database is locked, full or out of reach."""

import logging
from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from emotide_hub.store import database

log = logging.getLogger(__name__)
PATIENCE = 4  # seconds


class Outages:
    """It lies outside the audit log, which cannot be written either."""

    def __init__(self, app: ASGIApp, refuse: Callable[[Request, Exception], Response]) -> None:
        self._app, self._refuse = app, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def watched(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        token = database.patience.set(PATIENCE)
        try:
            await self._app(scope, receive, watched)
        except Exception as error:
            if started or not (cause := database.outage(error)):
                raise  # a download that has begun is cut off, so that it cannot pass for a whole one
            log.error("a request was refused: %s", cause)
            if scope.get("state", {}).get("carried_out"):
                cause = f"that was done, but could not be written to the audit log, since {cause}"
            await self._refuse(Request(scope), HTTPException(503, cause))(scope, receive, send)
        finally:
            database.patience.reset(token)
