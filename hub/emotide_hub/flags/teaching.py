"""How far a wearer has taught the model each class."""

from collections import Counter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from emotide_hub import days
from emotide_hub.enrolment import devices
from emotide_hub.store import schema

_own = schema.reports.c
_REPORTS = (
    select(_own.device, _own.label, func.count(), func.min(_own.start + 60 * _own.utc_offset))
    .where(_own.participant == bindparam("participant"))
    # An unprompted report teaches only if the wearer had just spoken.
    .where((_own.source != "unprompted") | _own.estimate.is_not(None))
    .group_by(_own.device, _own.label)
)
_RUNNING = select(schema.devices).filter_by(participant=bindparam("participant"), order="run")


class Teaching(NamedTuple):
    reports: int
    since: int  # the local day of the first


def load(connection: Connection, participant: int) -> dict[tuple[int, str], Teaching]:
    """By device and class: as a running device says, or else as its stored self-reports suggest."""
    who = {"participant": participant}
    found = {
        (device, label): Teaching(count, days.local_day(first, 0))
        for device, label, count, first in connection.execute(_REPORTS, who)
    }
    for device in connection.execute(_RUNNING, who):
        for label, count in (((health := devices.health(device)) and health.taught) or {}).items():
            found[device.id, label] = found.get((device.id, label), Teaching(0, 0))._replace(reports=count)
    return {key: teaching for key, teaching in found.items() if teaching.reports}


def latest(connection: Connection, participant: int, own: list[Row[Any]]) -> Counter[str]:
    """The self-reports behind each class, on the last of the participant's devices to enrol."""
    newest = max((device.id for device in own if device.enrolled_at is not None), default=None)
    taught = load(connection, participant).items()
    return Counter({label: teaching.reports for (device, label), teaching in taught if device == newest})
