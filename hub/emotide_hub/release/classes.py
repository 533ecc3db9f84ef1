"""Which classes a study's models know, and whether a device can use the study's."""

import functools
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, func, select

from emotide.bundle.archive import MANIFEST
from emotide.model import load_bundle
from emotide.protocol import signing, wire
from emotide_hub.enrolment import devices
from emotide_hub.release import offers, progress
from emotide_hub.store import schema
from emotide_hub.store.schema import release_chunks, release_studies, releases

_NOT_IN_USE = "the study's classes are not in use"  # in a device's health


class _Classes(msgspec.Struct):
    classes: tuple[str, ...]


def active(connection: Connection, study: int) -> list[Row[Any]]:
    own = select(schema.devices).join(schema.participants).where(schema.participants.c.study == study)
    return list(connection.execute(own.where(progress.ACTIVE)))


def known(connection: Connection, study: int) -> list[str]:
    """Those of the model that the study's next device would get, and of the models that its devices run."""
    of_study = releases.c.number.in_(select(release_studies.c.release).filter_by(study=study))
    coming = select(func.max(releases.c.number)).where(
        releases.c.halted.is_(None), releases.c.everyone | of_study
    )
    running = {offers.status_of(row).running for row in active(connection, study)}
    numbers = dict.fromkeys([connection.scalar(coming) or 0, *sorted(running)])
    return list(dict.fromkeys(name for number in numbers for name in _of_release(connection, number)))


def refused_by(device: Row[Any]) -> bool:
    return _NOT_IN_USE in ((devices.health(device) or wire.Health()).problem or "")


def _of_release(connection: Connection, number: int) -> tuple[str, ...]:
    signed = connection.scalar(
        select(releases.c.signed).filter_by(number=number).where(releases.c.model.is_not(None))
    )
    if signed is None:
        return _shipped()
    part = msgspec.json.decode(offers.unpack(signed).body, type=signing.Release).parts[MANIFEST]
    chunks = select(release_chunks.c.data).filter_by(digest=bytes.fromhex(part.sha256))
    text = b"".join(connection.scalars(chunks.order_by(release_chunks.c.position)))
    return msgspec.json.decode(text, type=_Classes).classes


@functools.cache
def _shipped() -> tuple[str, ...]:
    return load_bundle().manifest.classes
