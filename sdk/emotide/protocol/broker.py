"""Where an MQTT broker is, and how to sign in to it."""

import ipaddress
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from emotide.errors import InputError

_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Broker(Struct, array_like=True, frozen=True):
    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = None
    authority: bytes | None = None  # a private certificate authority, as DER; otherwise the system's

    def __post_init__(self) -> None:
        if not (0 < self.port < 65536 and self.host.isprintable() and self.host.encode("idna")):
            raise InputError("a broker needs a host, and a port from 1 to 65535")

    @classmethod
    def parse(cls, url: str, authority: bytes | None = None) -> "Broker":
        try:
            parts = urlsplit(url.strip())
            default_port = _PORTS[parts.scheme]
            username, password = (
                unquote(part) if part else None for part in (parts.username, parts.password)
            )
            tls = parts.scheme == "mqtts"
            return cls(parts.hostname or "", parts.port or default_port, tls, username, password, authority)
        except (KeyError, ValueError):
            # The text is not repeated: it may hold a password.
            raise InputError(
                "a broker's address is mqtt://HOST:PORT or mqtts://USER:PASSWORD@HOST:PORT"
            ) from None

    @property
    def loopback(self) -> bool:
        return is_loopback(self.host)

    def __repr__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def up_topic(device: str) -> str:
    return f"emotide/up/{device}"


def down_topic(device: str) -> str:
    return f"emotide/down/{device}"
