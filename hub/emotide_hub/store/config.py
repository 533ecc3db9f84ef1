"""A hub's addresses, remembered in its data folder so that every command agrees on them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
from filelock import FileLock

from emotide.errors import InputError
from emotide.io.files import write_private
from emotide.protocol.broker import Broker

NAME = "hub.json"


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    database: str | None = None  # otherwise SQLite, in the data folder
    port: int = 8470
    public_url: str | None = None
    app_url: str | None = None  # the origin that serves the phone app, if not the hub's own
    broker: str | None = None  # otherwise the embedded one
    broker_port: int = 18830  # of the embedded one
    device_broker: str | None = None  # where devices reach the broker, if not where the hub does
    broker_authority: bytes | None = None  # DER
    smtp: str | None = None  # the server that takes digests, with its login; see mail.Server
    mail_from: str | None = None
    backup_folders: tuple[str, ...] = ()
    saved_recovery_key: str | None = None  # the public half of the one that the operator has shown a copy of
    copy: bool = False  # restored for practice: it has a broker of its own, and no ledger

    @classmethod
    def load(cls, data: Path) -> "Config":
        try:
            return msgspec.json.decode((data / NAME).read_bytes(), type=cls)
        except FileNotFoundError:
            return cls()
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{data / NAME} cannot be read: {error}") from None

    def changed(self, **changes: Any) -> "Config":
        return msgspec.structs.replace(self, **changes)

    def save(self, data: Path) -> None:
        write_private(data / NAME, msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    @property
    def origin(self) -> str:
        """Where people reach the pages."""
        return self.public_url or f"http://127.0.0.1:{self.port}"

    def phone_link(self, code: str, language: str | None = None) -> str:
        """The code is in the fragment, which a browser sends to no server."""
        return f"{self.app_url or self.origin}/app/{f'?language={language}' if language else ''}#{code}"

    def for_hub(self) -> Broker:
        if self.broker is None:
            return Broker("127.0.0.1", self.broker_port)
        return Broker.parse(self.broker, self.broker_authority)

    def for_devices(self) -> Broker:
        """Never with the hub's own login."""
        if self.device_broker:
            return Broker.parse(self.device_broker, self.broker_authority)
        return msgspec.structs.replace(self.for_hub(), username=None, password=None)

    @property
    def issues_logins(self) -> bool:
        """Whether the broker wants logins, and devices have not been given one to share."""
        return bool(self.for_hub().username and not self.for_devices().username)


@contextmanager
def locked(data: Path) -> Iterator[Config]:
    """The saved configuration, which no other process changes meanwhile."""
    with FileLock(data / "hub.lock"):
        yield Config.load(data)
