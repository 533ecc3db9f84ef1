"""Serves the wearer's page: on loopback, and over TLS once a phone is paired.

Every path begins with a secret, and there are no cookies, so another site has nothing to borrow.
"""

import hmac
import html
import logging
import socket
import socketserver
import ssl
import sys
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Self

import msgspec
import segno

from emotide.errors import EmotideError
from emotide.language import _
from emotide_agent.controls import Controls
from emotide_agent.core import page
from emotide_agent.core.commands import Request
from emotide_agent.system import pairing
from emotide_agent.system.folder import CERTIFICATE, PAGE, PAIRING
from emotide_agent.system.pairing import LOOPBACK, Endpoint

log = logging.getLogger(__name__)

LARGEST_REQUEST = 2_000  # bytes
VISITORS = 16  # connections at once
LINGER = 60  # seconds for which an ended pairing is still answered, to say that it has ended
WRONG_LINK = _("this link is wrong, or no longer works")
ENDED = _("this phone's pairing has ended: pair it again to use the page")
NOTICE = (
    '<!doctype html><meta name="viewport" content="width=device-width"><title>emotide</title><p dir=auto>{}'
)
STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Page:
    def __init__(self, controls: Controls) -> None:
        self._controls, self.agent, self._folder = controls, controls.agent, controls.agent.folder
        self._paired: _Server | None = None
        self._refused: Endpoint | None = None
        self._changing = threading.Lock()

    def __enter__(self) -> Self:
        # The same link as last time, where its port is free, so that a bookmark lasts.
        endpoint = Endpoint.load(self._folder, PAGE) or Endpoint(LOOPBACK, 0, pairing.new_secret())
        try:
            self._local = _Server(self, endpoint)
        except OSError:
            self._local = _Server(self, Endpoint(LOOPBACK, 0, pairing.new_secret()))
        self._folder.save(PAGE, msgspec.json.encode(self._local.endpoint))
        self.link = self._local.endpoint.link
        self.follow_pairing()
        self.agent.chores.append(self.follow_pairing)
        return self

    def __exit__(self, *_: object) -> None:
        self.agent.chores.remove(self.follow_pairing)
        for server in filter(None, (self._local, self._paired)):
            server.close()

    def follow_pairing(self, *, at_once: bool = False) -> None:
        """`emotide agent pair` runs in another process, and leaves a file."""
        with self._changing:
            endpoint = Endpoint.load(self._folder, PAIRING)
            if (server := self._paired) is not None and server.endpoint != endpoint:
                server.ended = server.ended or time.monotonic()
                if endpoint is not None or at_once or time.monotonic() > server.ended + LINGER:
                    server.close()
                    self._paired = None
            if endpoint is not None and self._paired is None:
                try:
                    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                    tls.load_cert_chain(self._folder.path / CERTIFICATE)
                    self._paired = _Server(self, endpoint, tls)
                except OSError as error:
                    if endpoint != self._refused:
                        log.error("cannot serve the paired phone on port %d: %s", endpoint.port, error)
            self._refused = None if self._paired else endpoint

    def read(self, name: str) -> tuple[bytes, str] | None:
        if path := STATIC.get(name or "index.html"):
            return path.read_bytes(), KINDS[path.suffix]
        if name not in page.READS:
            return None
        with self.agent.turn() as core:
            paired = {"paired": (self._folder.path / PAIRING).exists(), "unserved": self._refused is not None}
            shown = page.state(core) | paired if name == "state" else page.READS[name](core)
        return msgspec.json.encode(shown), "application/json"

    def act(self, body: bytes, *, local: bool) -> dict[str, Any]:
        request, result = Request.parse(body), {}
        if request.action == "pair" and local:
            endpoint = pairing.pair(self._folder)
            code = segno.make(endpoint.link).svg_data_uri(scale=6, light="white")
            result = {"code": code, "link": endpoint.link, "fingerprint": endpoint.fingerprint}
        elif request.action == "unpair":
            pairing.unpair(self._folder)
        else:
            self._controls.obey(request)
        self.follow_pairing(at_once=request.action == "unpair" and not local)  # that phone knows
        return result


class _Server(socketserver.ThreadingTCPServer):
    """Not http.server's own, which looks its address up in the DNS."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would let two servers share a port
    request_queue_size = VISITORS

    def __init__(self, page: Page, endpoint: Endpoint, tls: ssl.SSLContext | None = None) -> None:
        super().__init__((pairing.interface(endpoint.host) if tls else LOOPBACK, endpoint.port), _Handler)
        self.page, self.tls = page, tls
        self.ended: float | None = None  # monotonic seconds
        self.endpoint = msgspec.structs.replace(endpoint, port=self.server_address[1])
        self._visitors = threading.BoundedSemaphore(VISITORS)
        self._thread = threading.Thread(target=self.serve_forever, args=(2,), name="page", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # wakes the thread at once, where the system allows it
        self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._visitors.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            request.settimeout(5)
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as connection:
                super().finish_request(connection, client_address)
        except OSError:
            pass  # the browser left, or refused the certificate
        finally:
            self._visitors.release()


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        name = self._name()
        if found := name is not None and self.server.page.read(name):
            self._send(HTTPStatus.OK, *found)
        else:
            self._refuse_link()

    def do_POST(self) -> None:
        own = f"{'https' if self.server.tls else 'http'}://{self.headers['Host']}"
        length = self.headers.get("Content-Length", "")
        if self._name() != "act":
            self._refuse_link()
        elif self.headers.get("Origin", own) != own or self.headers.get_content_type() != "application/json":
            self._refuse(HTTPStatus.FORBIDDEN, "only the wearer's page may ask this")
        elif not (length.isdecimal() and len(length) < 10 and int(length) <= LARGEST_REQUEST):
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a request has up to {LARGEST_REQUEST} bytes")
        else:
            body = self.rfile.read(int(length))
            try:
                result = self.server.page.act(body, local=self.server.tls is None)
            except EmotideError as error:
                self._refuse(HTTPStatus.BAD_REQUEST, error)
            except OSError:
                log.exception("the wearer's page could not be obeyed")
                self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, _("the device could not save that"))
            else:
                self._send(HTTPStatus.OK, msgspec.json.encode(result), "application/json")

    def log_message(self, format: str, *args: Any) -> None:
        """Paths hold the secret."""

    def _name(self) -> str | None:
        secret, slash, name = self.path.partition("?")[0][1:].partition("/")
        known = hmac.compare_digest(secret.encode(), self.server.endpoint.secret.encode())
        return name if slash and known and not self.server.ended else None

    def _refuse_link(self) -> None:
        self._refuse(HTTPStatus.NOT_FOUND, ENDED if self.server.tls else WRONG_LINK)

    def _refuse(self, status: HTTPStatus, cause: str | Exception) -> None:
        reason = self.server.page.agent.view.catalogue.say(cause)
        if "text/html" in self.headers.get("Accept", ""):  # a person has opened the link
            self._send(
                status,
                NOTICE.format(html.escape(reason[:1].upper() + reason[1:])).encode(),
                "text/html",
            )
        else:
            self._send(status, msgspec.json.encode({"error": reason}), "application/json")

    def _send(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.send_response(status)
        for name, value in {**HEADERS, "Content-Type": f"{kind}; charset=utf-8"}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
