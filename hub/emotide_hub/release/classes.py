"""Which classes a study's models know, and whether a device can use the study's."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from emotide.protocol import wire
from emotide_hub.enrolment import devices
from emotide_hub.release import models, offers, progress
from emotide_hub.store import schema
from emotide_hub.store.schema import release_studies, releases

_NOT_IN_USE = "the study's classes are not in use"  # in a device's health


def active(connection: Connection, study: int) -> list[Row[Any]]:
    own = select(schema.devices).join(schema.participants).where(schema.participants.c.study == study)
    return list(connection.execute(own.where(progress.ACTIVE)))


def coming(connection: Connection, study: int, *among: ColumnElement[bool]) -> int:
    """The release that the study's next device would get, or 0."""
    of_study = releases.c.number.in_(select(release_studies.c.release).filter_by(study=study))
    live = select(func.max(releases.c.number)).where(releases.c.halted.is_(None), *among)
    return connection.scalar(live.where(releases.c.everyone | of_study)) or 0


def known(connection: Connection, study: int) -> list[str]:
    """Those of the model that the study's next device would get, and of the models that its devices run."""
    running = {offers.status_of(row).running for row in active(connection, study)}
    numbers = dict.fromkeys([coming(connection, study), *sorted(running)])
    manifests = (models.of_release(connection, number).manifest for number in numbers)
    return list(dict.fromkeys(name for manifest in manifests for name in manifest.classes))


def refused_by(device: Row[Any]) -> bool:
    return _NOT_IN_USE in ((devices.health(device) or wire.Health()).problem or "")
