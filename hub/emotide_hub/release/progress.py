"""How each release is getting on, and which device runs what."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, case, func, select

from emotide.protocol import wire
from emotide_hub.enrolment.devices import health
from emotide_hub.store import schema

STATES = {
    "running": "has passed probation",
    "comparing": "runs it, and will go back if the old model does better on the wearer's next answers",
    "probation": "runs it, and will go back by itself if it fails",
    "set-up": "keeps its model until the wearer has done a new voice set-up",
    "checking": "is testing it in a separate process",
    "downloading": "is fetching it",
    "waiting": "has not answered, which says nothing of the release",
    "silent": "began to check or run it, and has not been heard since",
    "refused": "would not take it",
    "restored": "ran it, failed, and went back to the previous model",
    "superseded": "has gone on to a later release",
}
FAILED = ("refused", "restored", "silent")

_releases, _targets = schema.releases.c, schema.release_targets.c
_devices = schema.devices.c
ACTIVE = and_(_devices.public_key.is_not(None), _devices.order == "run", _devices.wiped_at.is_(None))


@dataclass(frozen=True)
class ReleaseProgress:
    number: int
    model: str | None  # None: back to the one that came with the agent
    published_at: float
    audience: str
    halted: str | None  # why
    rolls_back: int | None
    repeats: int | None  # the release whose bundle it gives again
    counts: dict[str, int]  # devices in each state
    old_accuracy: float | None  # pooled over wearers' held-out reports
    new_accuracy: float | None
    reports: int
    wearers: int

    @property
    def devices(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True)
class DeviceProgress:
    name: str
    participant: str
    model: str | None
    running: int
    last_contact: float | None
    release: int | None  # the one that the rest speaks of
    state: str | None
    reason: str | None
    old_accuracy: float | None
    new_accuracy: float | None
    reports: int


def state(now: float) -> ColumnElement[str]:
    """As reported, except that silence after taking a release is a state of its own. For `targets`."""
    at_risk = _targets.state.in_(("checking", "probation"))
    return case(
        (at_risk & (_devices.last_contact < now - _releases.patience), "silent"), else_=_targets.state
    )


def targets(*columns: Any) -> Select[*tuple[Any, ...]]:
    """Over the pairs of a release and a device that is still in its study."""
    joined = schema.release_targets.join(schema.releases)
    return (
        select(*columns)
        .select_from(joined.join(schema.devices, _devices.id == _targets.device))
        .where(ACTIVE)
    )


def releases(connection: Connection, now: float, number: int | None = None) -> list[ReleaseProgress]:
    """Newest first."""
    which = [] if number is None else [_releases.number == number]
    sums = [func.sum(column) for column in _targets["reports", "old_right", "new_right"]]
    wearers = func.count(case((_targets.reports > 0, 1)))
    query = targets(_targets.release, state(now).label("progress"), func.count(), wearers, *sums)
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    scores: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for release, name, count, *values in connection.execute(
        query.where(*which).group_by("release", "progress")
    ):
        counts[release][name] = count
        scores[release].update(dict(zip(("wearers", "reports", "old", "new"), values, strict=True)))

    studies = defaultdict(list)
    named = select(schema.release_studies.c.release, schema.studies.c.name).join(schema.studies)
    for release, name in connection.execute(named.order_by("name")):
        studies[release].append(f"study {name}")

    found = []
    for row in connection.execute(select(schema.releases).where(*which).order_by(_releases.number.desc())):
        tally, score = counts[row.number], scores[row.number]
        found.append(
            ReleaseProgress(
                row.number,
                row.model,
                row.published_at,
                "everyone" if row.everyone else ", ".join(studies[row.number]) or f"{tally.total()} chosen",
                row.halted,
                row.rolls_back,
                row.repeats,
                {name: tally[name] for name in STATES if tally[name]},
                *_accuracies(score["old"], score["new"], score["reports"]),
                score["wearers"],
            )
        )
    return found


def devices(connection: Connection, now: float, number: int | None = None) -> list[DeviceProgress]:
    """Those of one release, or else every active device with the latest release that was meant for it."""
    query = targets(*_targets["device", "release", "reason", "reports", "old_right", "new_right"])
    query = query.add_columns(state(now).label("state"))
    if number is None:
        own = schema.release_targets.alias()
        number_of = select(func.max(own.c.release)).where(own.c.device == _targets.device)
        query = query.where(_targets.release == number_of.scalar_subquery())
    else:
        query = query.where(_targets.release == number)
    outcomes = {row.device: row for row in connection.execute(query)}

    code = schema.participants.c.code
    fleet = select(*_devices["id", "name", "health", "last_contact"], code).join(schema.participants)
    found = []
    device: Any
    for device in connection.execute(fleet.where(ACTIVE).order_by(code, _devices.id)):
        told = health(device) or wire.Health()
        known = device.name, device.code, told.model, told.release.running, device.last_contact
        if row := outcomes.get(device.id):
            accuracies = _accuracies(row.old_right, row.new_right, row.reports)
            found.append(DeviceProgress(*known, row.release, row.state, row.reason, *accuracies))
        elif number is None:
            found.append(DeviceProgress(*known, None, None, None, None, None, 0))
    return found


def _accuracies(old: int, new: int, reports: int) -> tuple[float | None, float | None, int]:
    return (old / reports, new / reports, reports) if reports else (None, None, 0)
