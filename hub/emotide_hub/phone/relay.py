"""Carries a browser's MQTT, byte for byte, from a WebSocket to the broker. The login is the phone's own."""

import asyncio
import ssl
from contextlib import closing, suppress
from urllib.parse import urlsplit

from starlette.websockets import WebSocket, WebSocketDisconnect

from emotide.protocol.broker import is_loopback
from emotide_hub.store.config import Config

PATIENCE = 10  # seconds, to reach the broker
PIECE = 65_536  # bytes


def admits(config: Config, socket: WebSocket) -> bool:
    """The app alone, and only from where a device reaches the broker: the embedded one has no logins."""
    origin = socket.headers.get("origin", "")
    own = origin == config.app_url or urlsplit(origin).netloc == socket.url.netloc
    local = bool(socket.client and is_loopback(socket.client.host)) and is_loopback(socket.url.hostname or "")
    return own and (local or not config.for_devices().loopback)


async def relay(socket: WebSocket) -> None:
    config: Config = socket.app.state.hub.config
    if not admits(config, socket):
        return await socket.close()
    broker = config.for_devices()
    context = ssl.create_default_context(cadata=broker.authority) if broker.tls else None
    try:
        opening = asyncio.open_connection(broker.host, broker.port, ssl=context)
        reader, writer = await asyncio.wait_for(opening, PATIENCE)
    except OSError:
        return await socket.close()

    async def up() -> None:
        while data := (await socket.receive()).get("bytes"):
            writer.write(data)
            await writer.drain()

    async def down() -> None:
        while data := await reader.read(PIECE):
            await socket.send_bytes(data)

    with closing(writer), suppress(WebSocketDisconnect):
        await socket.accept("mqtt")
        ways = [asyncio.create_task(up()), asyncio.create_task(down())]
        try:
            await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for way in ways:
                way.cancel()
            await asyncio.gather(*ways, return_exceptions=True)  # either end may hang up in any way
