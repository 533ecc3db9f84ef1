"""Studies, and the settings that reach their devices."""

from collections.abc import Mapping
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, select

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_hub.enrolment import devices
from emotide_hub.store import schema
from emotide_hub.store.database import insert
from emotide_hub.store.hub import Hub


def settings(stored: Mapping[str, Any]) -> wire.Settings:
    return msgspec.convert(stored, wire.Settings)


def parse(fields: Mapping[str, Any]) -> wire.Settings:
    """Settings from a form, whose numbers and truths may be text."""
    try:
        parsed = msgspec.convert(fields, wire.Settings, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"the study's settings cannot be used: {error}") from None
    if len(set(parsed.classes)) < len(parsed.classes):
        raise InputError("a class is named twice")
    if not parsed.consent_text.strip():
        raise InputError("the consent text is empty")
    return parsed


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
    return study


def update(hub: Hub, study: int, settings: wire.Settings) -> None:
    with hub.write() as connection:
        statement = schema.studies.update().filter_by(id=study).values(settings=_checked(settings))
        if not connection.execute(statement).rowcount:
            raise InputError(f"there is no study {study}")
        members = select(schema.participants.c.id).filter_by(study=study)
        devices.touch(connection, schema.devices.c.participant.in_(members))


def _checked(settings: wire.Settings) -> Any:
    # A struct is not checked when it is made, and devices would refuse every reply that held a bad one.
    return msgspec.to_builtins(parse(msgspec.to_builtins(settings)))
