"""Studies, and the settings that reach their devices."""

from collections.abc import Mapping
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, bindparam, select

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_hub.enrolment import consents, devices
from emotide_hub.store import ledger, schema
from emotide_hub.store.database import insert
from emotide_hub.store.hub import Hub

_SETTINGS = select(schema.studies.c.settings).filter_by(id=bindparam("study"))


def settings(stored: Mapping[str, Any]) -> wire.Settings:
    return msgspec.convert(stored, wire.Settings)


def settings_of(connection: Connection, study: int) -> wire.Settings:
    return settings(connection.scalars(_SETTINGS, {"study": study}).one())


def names(connection: Connection) -> list[str]:
    return list(connection.scalars(select(schema.studies.c.name).order_by(schema.studies.c.id)))


def find(connection: Connection, name: str) -> Row[Any]:
    found = name.isprintable() and connection.execute(select(schema.studies).filter_by(name=name)).first()
    if not found:
        raise InputError(f"there is no study called {name[:100]!r}")
    return found


def create(hub: Hub, name: str, settings: wire.Settings | None = None) -> int:
    name = " ".join(name.split())
    if not (0 < len(name) <= 100 and name.isprintable()):
        raise InputError("a study's name has 1 to 100 printable characters")
    values = {"name": name, "settings": _checked(settings or wire.Settings()), "created_at": hub.now()}
    with hub.write() as connection:
        statement = insert(connection, schema.studies).values(values).on_conflict_do_nothing()
        study = connection.scalar(statement.returning(schema.studies.c.id))
        if study is None:
            raise InputError(f"there is a study called {name!r} already")
        consents.keep(connection, study, locked(connection, study).consent_text, hub.now())
    return study


def update(hub: Hub, study: int, settings: wire.Settings) -> None:
    with hub.write() as connection:
        save(hub, connection, study, settings)


def locked(connection: Connection, study: int) -> wire.Settings:
    """Nobody else changes them until the transaction ends."""
    query = select(schema.studies.c.settings).filter_by(id=study).with_for_update(key_share=True)
    if (stored := connection.scalar(query)) is None:
        raise InputError(f"there is no study {study}")
    return settings(stored)


def save(hub: Hub, connection: Connection, study: int, settings: wire.Settings) -> None:
    if settings != (was := locked(connection, study)):
        connection.execute(schema.studies.update().filter_by(id=study).values(settings=_checked(settings)))
        members = select(schema.participants.c.id).filter_by(study=study)
        devices.touch(connection, schema.devices.c.participant.in_(members))
        if settings.consent_text != was.consent_text:
            consents.keep(connection, study, settings.consent_text, hub.now())
            # Devices send their consents again after a restore, so the text must outlive one too.
            if member := connection.scalar(members.limit(1)):
                ledger.note(hub, connection, member)


def _checked(unchecked: wire.Settings) -> Any:
    # A struct is not checked when it is made, and devices would refuse every reply that held a bad one.
    try:
        parsed = settings(msgspec.to_builtins(unchecked))
    except msgspec.ValidationError as error:
        raise InputError(f"the study's settings cannot be used: {error}") from None
    if len(set(parsed.classes)) < len(parsed.classes):
        raise InputError("a class is named twice")
    if not parsed.consent_text.strip():
        raise InputError("the consent text is empty")
    return msgspec.to_builtins(parsed)
