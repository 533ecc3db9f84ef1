"""The app as static files: the wearer's page, the phone's host, our Python, and the runtimes."""

import base64
import gzip
import hashlib
import io
import json
import zipfile
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from emotide.model import load_bundle
from emotide_hub.phone import runtimes

TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".json": "application/json",
    ".wasm": "application/wasm",
}


class File(NamedTuple):
    hash: str  # for subresource integrity
    packed: bytes  # gzip


def headers(base: str, broker: str) -> dict[str, str]:
    """`base` is the app's folder without its scheme. Unlike 'self', it shuts out the staff's pages."""
    return {
        "Content-Security-Policy": f"default-src 'none'; script-src {base} 'wasm-unsafe-eval'; "
        f"style-src {base}; img-src data:; connect-src {base} {broker} blob:; "
        "form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
        # These allow shared memory, and cut the app off from any window that it opens, or that opened it.
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Embedder-Policy": "require-corp",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }


def build(cache: Path, broker: str = "mqtt") -> dict[str, File]:
    """`broker` is the address of the relay, from the app's folder."""
    agent = _package("emotide_agent")
    files = {p.name: p.read_bytes() for part in ("ui", "phone") for p in (agent / part / "static").iterdir()}
    own = b'<link rel="stylesheet" href="phone.css">\n  <script src="app.js" type="module">'
    page = files["index.html"].replace(b'<script src="page.js" defer>', own)
    files["index.html"] = page.replace(b"<main>", b"<main>\n" + files.pop("phone.html"))
    files |= runtimes.files(cache)
    files["emotide.zip"] = _python()
    service = files.pop("offline.js")
    site = {name: _file(data) for name, data in sorted(files.items())}
    version = hashlib.sha256("".join(file.hash for file in site.values()).encode()).hexdigest()
    site["config.json"] = _file(json.dumps({"broker": broker, "version": version}).encode())
    listed = {name: {"hash": file.hash, "size": len(file.packed)} for name, file in site.items()}
    return site | {"offline.js": _file(f"const FILES = {json.dumps(listed)};\n".encode() + service)}


def _file(data: bytes) -> File:
    digest = base64.b64encode(hashlib.sha256(data).digest()).decode()
    return File(f"sha256-{digest}", gzip.compress(data, 4, mtime=0))


def _package(name: str) -> Path:
    return Path(str(resources.files(name)))


def _python() -> bytes:
    wanted = {"emotide": "**/*.py", "emotide_agent": "**/*.py", "tzdata": "**/*"}
    members = {f"emotide/models/default/{name}": data for name, data in load_bundle().parts.items()}
    for name, pattern in wanted.items():
        root = _package(name)
        for path in root.glob(pattern):
            if path.is_file() and path.suffix != ".pyc":
                members[path.relative_to(root.parent).as_posix()] = path.read_bytes()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(members.items()):
            # With no time in it, so that a phone fetches it again only when it differs.
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()
