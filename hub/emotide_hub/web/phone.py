"""/app/: the phone app's files, open to all, and its socket."""

import functools
import gzip
import logging
import threading
import time
from pathlib import Path, PurePath

import anyio
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from emotide.errors import HubError
from emotide_hub.phone import relay, runtimes, site
from emotide_hub.translation import uploads

log = logging.getLogger(__name__)
RETRY = 30  # seconds between tries to fetch the runtimes
UNAVAILABLE = (
    "The phone app is not ready on this hub. Please tell the study team. Your invite has not been used."
)

router = APIRouter()
router.add_api_websocket_route("/app/mqtt", relay.relay)


class _Site:
    """Built at the first request, so that a hub without phones fetches nothing."""

    def __init__(self, cache: Path) -> None:
        self._cache, self._building, self._retry_at = cache, threading.Lock(), 0.0
        self._files: dict[str, site.File] | None = None

    def files(self) -> dict[str, site.File] | None:
        with self._building:
            if self._files is None and time.monotonic() >= self._retry_at:
                try:
                    self._files = site.build(self._cache)
                except HubError as error:
                    self._retry_at = time.monotonic() + RETRY
                    log.error("%s", error)
            return self._files


_site = functools.lru_cache(1)(_Site)
_one_waits = anyio.CapacityLimiter(1)  # or a slow fetch would take every thread from the staff's pages


# Nothing under /app/ may redirect: a browser ignores the paths in its security policy after one.
@router.get("/app/{name:path}")
async def phone_app(request: Request, name: str) -> Response:
    if name.startswith("languages/"):
        published = await anyio.to_thread.run_sync(uploads.published, request.app.state.hub)
        if name in published:
            return Response(await anyio.to_thread.run_sync(published[name]), media_type="application/json")
    built = _site(runtimes.folder(request.app.state.hub.data))
    if (files := await anyio.to_thread.run_sync(built.files, limiter=_one_waits)) is None:
        return PlainTextResponse(
            f"{UNAVAILABLE}\n\nThe hub's log names the runtimes that it could not fetch.", 503
        )
    if (file := files.get(name := name or "index.html")) is None:
        return PlainTextResponse("The app has no such file.", 404)
    base = f"{request.url.netloc}/app/"
    headers = site.headers(base, f"ws://{base}mqtt wss://{base}mqtt") | {"Vary": "Accept-Encoding"}
    kind = site.TYPES.get(PurePath(name).suffix, "application/octet-stream")
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(file.packed, media_type=kind, headers=headers | {"Content-Encoding": "gzip"})
    return Response(
        await anyio.to_thread.run_sync(gzip.decompress, file.packed), media_type=kind, headers=headers
    )
