"""Stopping a roll-out: by hand, or by itself when too many devices fail."""

from sqlalchemy import Connection, case, func, select

from emotide_hub.enrolment import devices
from emotide_hub.release import progress
from emotide_hub.store import ledger, schema
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import release_targets, releases

TOLERATED = 0.1  # share of devices that may fail
ENOUGH = 3  # failures, to judge by the devices that have answered and not wait for the rest

_targets = release_targets.c


def halt(hub: Hub, connection: Connection, number: int, reason: str) -> None:
    """No more devices take it. Those that run it go on doing so."""
    connection.execute(releases.update().filter_by(number=number).values(halted=reason))
    tell_audience(connection, number)
    ledger.note_releases(hub, connection)


def tell_audience(connection: Connection, number: int) -> None:
    devices.touch(connection, schema.devices.c.id.in_(select(_targets.device).filter_by(release=number)))


def failing(hub: Hub) -> dict[int, str]:
    """The live releases that must be halted, and why."""
    state = progress.state(hub.now())
    failed = state.in_(progress.FAILED) & ~_targets.excused
    suspects = _targets.state.in_(("refused", "restored", "checking", "probation"))
    # Halting a rollback would leave devices on the release that it undoes.
    live = progress.targets(_targets.release).where(
        releases.c.halted.is_(None), releases.c.rolls_back.is_(None)
    )
    counts = func.count(case((failed, 1))), func.count(case((state != "waiting", 1))), func.count()
    with hub.read() as connection:
        troubled = connection.scalars(live.where(suspects, failed).distinct()).all()
        query = live.add_columns(*counts).where(_targets.release.in_(troubled)).group_by(_targets.release)
        rows = connection.execute(query).all() if troubled else []
    return {
        number: f"{failures} of the {answered} devices that answered have failed"
        for number, failures, answered, audience in rows
        if failures > TOLERATED * (answered if failures >= ENOUGH else audience)
    }
