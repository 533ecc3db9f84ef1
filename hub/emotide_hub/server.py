"""A whole hub in one process: broker, ingest and pages."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emotide.errors import HubError, InputError
from emotide.protocol.broker import Broker, is_loopback
from emotide_hub.duties.rounds import Rounds
from emotide_hub.store import config, presence
from emotide_hub.store.hub import Hub
from emotide_hub.sync.worker import Worker

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Running:
    hub: Hub
    url: str  # of the pages and the API; empty without them
    broker: Broker
    worker: Worker


@contextmanager
def running(
    data: Path,
    *,
    host: str = LOOPBACK,
    port: int | None = 0,
    broker: str | None = None,
    broker_port: int | None = 0,
    database: str | None = None,
    pages: bool = True,
    now: Callable[[], float] = time.time,
) -> Iterator[Running]:
    """Addresses are remembered in `data`, and None means as remembered.

    A `port` of 0 is any free one. So is a `broker_port` of 0 in a new hub; an old one keeps the port that its
    devices know.
    """
    changes: dict[str, Any] = {"database": database} | ({"port": port} if port else {})
    if broker or broker_port:
        changes |= {"broker": broker} if broker else {"broker": None, "broker_port": broker_port}
    saved = config.Config.load(data)
    if port and saved.public_url == f"http://{LOOPBACK}:{saved.port}":  # as `init` sets it without --url
        changes["public_url"] = f"http://{LOOPBACK}:{port}"
    chosen = saved.changed(**changes)
    if not is_loopback(host) and chosen.public_url is None:
        raise InputError(f"run 'emotide hub init --data {data}' before serving beyond this machine")

    with ExitStack() as stack:
        if chosen.broker is None:
            from emotide_hub.sync.embedded import embedded_broker

            new = broker_port == 0 and not (data / config.NAME).exists()
            listener = stack.enter_context(
                _listen(LOOPBACK, 0 if new else chosen.broker_port, "--broker-port")
            )
            changes["broker_port"] = listener.getsockname()[1]
            stack.enter_context(embedded_broker(listener))
        if pages:
            front = stack.enter_context(_listen(host, 0 if port == 0 else chosen.port, "--port"))
        stack.enter_context(presence.marked_as_serving(data))
        hub = stack.enter_context(Hub.open(data, now=now, **changes))
        worker = stack.enter_context(Worker(hub))
        worker.connection.ready.wait(5)  # a broker that comes later is joined later
        rounds = stack.enter_context(Rounds(hub, pages=pages))
        url = ""
        if pages:
            hub.config = hub.config.changed(port=front.getsockname()[1])
            stack.enter_context(_pages(hub, worker, rounds, front))
            url = f"http://{f'[{host}]' if ':' in host else host}:{hub.config.port}"
        yield Running(hub, url, hub.config.for_devices(), worker)


def _listen(host: str, port: int, option: str) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise HubError(f"cannot listen on {host}:{port} ({error}); choose another with {option}") from None
    # Accepted sockets inherit it; without it, each response in two parts waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _pages(hub: Hub, worker: Worker, rounds: Rounds, listener: socket.socket) -> Iterator[None]:
    import uvicorn

    from emotide_hub.web.app import create_app

    app = create_app(hub, worker.problem, lambda: rounds.mail_problem)
    # No access log: paths name participants, and the audit log has them.
    options = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=3
    )
    server = uvicorn.Server(options)
    thread = threading.Thread(target=server.run, args=([listener],), name="pages", daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(0.01)
            if not thread.is_alive():
                raise HubError("the pages could not be started")
        yield
    finally:
        server.should_exit = True
        thread.join()
