"""The pages' scripts. Plotly's comes from its installed package."""

import functools
import gzip
import hashlib
from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from emotide_hub.web import access

router = APIRouter(dependencies=[Depends(access.signed_in)])
_FILES = {path.stem: path for path in Path(__file__).with_name("static").glob("*.js")} | {
    "plotly": Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
}


@router.get("/scripts/{file}.js")
def script(file: str, request: Request) -> Response:
    if file not in _FILES:
        raise HTTPException(404)
    packed, tag = _load(file)
    headers = {"ETag": tag, "Cache-Control": "private, no-cache", "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return Response(gzip.decompress(packed), headers=headers, media_type="text/javascript")
    return Response(packed, headers=headers | {"Content-Encoding": "gzip"}, media_type="text/javascript")


@functools.cache
def _load(file: str) -> tuple[bytes, str]:
    text = _FILES[file].read_bytes()
    return gzip.compress(text, 4), f'W/"{hashlib.sha256(text).hexdigest()[:16]}"'
