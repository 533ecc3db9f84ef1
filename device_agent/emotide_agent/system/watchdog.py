"""Signs of life for systemd, which restarts an agent whose loop has stopped."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    """Does nothing outside a systemd service."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
