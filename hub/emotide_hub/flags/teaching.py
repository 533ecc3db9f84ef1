"""How far a wearer has taught the model each class."""

from collections import Counter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, select

from emotide_hub import days
from emotide_hub.enrolment import devices
from emotide_hub.store import schema


class Teaching(NamedTuple):
    reports: int
    since: int  # the local day of the first


def load(connection: Connection, participant: int) -> dict[tuple[int, str], Teaching]:
    """By device and class: as a running device says, or else as its stored self-reports suggest."""
    own = schema.reports.c
    query = select(own.device, own.label, func.count(), func.min(own.start + 60 * own.utc_offset))
    # An unprompted report teaches only if the wearer had just spoken.
    query = query.where(
        own.participant == participant, (own.source != "unprompted") | own.estimate.is_not(None)
    )
    found = {
        (device, label): Teaching(count, days.local_day(first, 0))
        for device, label, count, first in connection.execute(query.group_by(own.device, own.label))
    }
    for device in connection.execute(select(schema.devices).filter_by(participant=participant, order="run")):
        for label, count in (((health := devices.health(device)) and health.taught) or {}).items():
            found[device.id, label] = found.get((device.id, label), Teaching(0, 0))._replace(reports=count)
    return {key: teaching for key, teaching in found.items() if teaching.reports}


def latest(connection: Connection, participant: int, own: list[Row[Any]]) -> Counter[str]:
    """The self-reports behind each class, on the last of the participant's devices to enrol."""
    newest = max((device.id for device in own if device.enrolled_at is not None), default=None)
    taught = load(connection, participant).items()
    return Counter({label: teaching.reports for (device, label), teaching in taught if device == newest})
