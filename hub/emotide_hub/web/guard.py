"""Limits on every request, and protective headers on every answer."""

from fastapi import HTTPException
from starlette.datastructures import MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 2_000_000  # bytes
MAX_ADDRESS = 4_000
_HEADERS = {
    # Plotly writes style elements and draws its heat maps as data URLs; scripts come from the hub alone.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; "
    "img-src data: blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY:
                raise HTTPException(413, f"the request is larger than the limit of {MAX_BODY:,} bytes")
            return message

        async def protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        address = scope["raw_path"] + scope["query_string"]
        if b"%00" in address or len(address) > MAX_ADDRESS:
            detail = f"the address holds a NUL, or is longer than the limit of {MAX_ADDRESS:,} bytes"
            return await PlainTextResponse(detail, 400)(scope, receive, protected)
        await self._app(scope, limited, protected)
