"""A hub's data folder, keys and database."""

import hmac
import secrets
import sqlite3
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import msgspec
from nacl.public import PrivateKey
from nacl.signing import SigningKey
from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from emotide.errors import HubError, InputError
from emotide.io.files import write_private
from emotide.protocol import wire
from emotide_hub.store import migrations, scratch
from emotide_hub.store.config import Config, locked
from emotide_hub.store.database import connect, drop_traces, sqlite_url
from emotide_hub.store.schema import consent_texts, fleet, studies

DATABASE, HUB_KEY, SIGNER_KEY = "hub.db", "keys/hub.key", "keys/signer.key"
DEFAULT_STUDY = "default"
# What could lead a copy to something live.
_REACH = ("broker", "broker_port", "device_broker", "database", "smtp")


class Hub:
    """Any number of processes may hold one for the same database and keys."""

    def __init__(self, data: Path, config: Config, now: Callable[[], float]) -> None:
        self.data, self.config, self.now = data, config, now
        self.engine = connect(config.database or sqlite_url(data / DATABASE))
        self._writer = self.engine.execution_options(writes=True)
        try:
            with self.write() as connection:
                migrations.upgrade(connection)
                known = connection.execute(select(fleet)).first() or self._found(connection)
        except DBAPIError as error:
            raise HubError(f"the database cannot be used: {error.orig}") from None
        self.fleet: str = known.id
        path = data / HUB_KEY
        secret = path.read_bytes() if path.exists() else b""
        if len(secret) != PrivateKey.SIZE or bytes(PrivateKey(secret).public_key) != known.public_key:
            self.close()
            raise HubError(
                f"{path} is not this database's key: copy keys/ from the hub that made the database"
            )
        self.key = PrivateKey(secret)
        drop_traces(self.engine)  # in case the process that erased someone was killed
        scratch.sweep(data)

    @classmethod
    def open(cls, data: Path, *, now: Callable[[], float] = time.time, **changes: Any) -> Self:
        """Start a new hub if `data` holds none. `changes` to its `Config` are remembered."""
        data = data.absolute()
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(data) as saved:
            if changes.get("database") is None:
                changes.pop("database", None)
            config = saved.changed(**changes)
            if saved.copy and any(getattr(config, name) != getattr(saved, name) for name in _REACH):
                raise InputError(
                    f"{data} is a restored copy, which keeps to its own broker and database, "
                    "and sends no email: restore with --take-over to make it the live hub"
                )
            config.for_devices(), config.for_hub()  # a wrong address is refused, not remembered
            hub = cls(data, config, now)
            if config != saved:
                config.save(data)
        return hub

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.close()
        if isinstance(error, DBAPIError | sqlite3.Error):  # a full disk, or a server that has gone
            raise HubError(f"the database failed: {getattr(error, 'orig', error)}") from error

    def close(self) -> None:
        self.engine.dispose()

    def read(self) -> AbstractContextManager[Connection]:
        return self.engine.connect()

    def write(self) -> AbstractContextManager[Connection]:
        return self._writer.begin()

    def secret(self, purpose: str) -> bytes:
        """32 bytes that are the same on every worker, and that tell nothing of other purposes' bytes."""
        return hmac.digest(bytes(self.key), purpose.encode(), "sha256")

    def _found(self, connection: Connection) -> Any:
        if any(self.data.glob("*.ledger")):
            raise HubError(
                f"the hub in {self.data} has participants, but this database is empty: "
                "use 'emotide hub restore' to fill it from a backup"
            )
        (self.data / HUB_KEY).parent.mkdir(mode=0o700, exist_ok=True)
        for name in (HUB_KEY, SIGNER_KEY):
            if not (self.data / name).exists():
                write_private(self.data / name, secrets.token_bytes(32))
        signer = SigningKey((self.data / SIGNER_KEY).read_bytes()).verify_key
        connection.execute(
            fleet.insert().values(
                id=secrets.token_hex(8),
                epoch=new_epoch(),
                public_key=bytes(PrivateKey((self.data / HUB_KEY).read_bytes()).public_key),
                signers=[bytes(signer).hex()],
            )
        )
        settings, now = wire.Settings(), self.now()
        first = studies.insert().values(
            name=DEFAULT_STUDY, settings=msgspec.to_builtins(settings), created_at=now
        )
        text = {"version": settings.consent_version, "text": settings.consent_text, "since": now}
        study = connection.scalar(first.returning(studies.c.id))
        connection.execute(consent_texts.insert().values(study=study, **text))
        return connection.execute(select(fleet)).one()


def new_epoch() -> int:
    """Random, so that restoring one backup twice gives two epochs."""
    return secrets.randbits(31)
