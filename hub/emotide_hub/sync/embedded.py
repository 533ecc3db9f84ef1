"""A broker inside the hub's process, for one machine."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from amqtt.broker import Broker

_CONFIG = {
    "listeners": {"default": {"type": "external"}},
    "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
}


@contextmanager
def embedded_broker(listener: socket.socket) -> Iterator[None]:
    # It reports each client that hangs up as an error.
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    started: Future[None] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        broker = Broker(_CONFIG)
        await broker.start()

        async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                with suppress(Exception, asyncio.CancelledError):
                    await broker.stream_connected(reader, writer, "default")
            finally:
                writer.close()

        server = await asyncio.start_server(accept, sock=listener)
        started.set_result(None)
        await asyncio.wrap_future(stop)
        server.close()
        await broker.shutdown()

    def run() -> None:
        try:
            asyncio.run(serve())
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=run, name="broker", daemon=True)
    thread.start()
    started.result()
    try:
        yield
    finally:
        stop.set_result(None)
        thread.join(10)
