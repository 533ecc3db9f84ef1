"""Releases as devices meet them: what each is offered, the bytes it asks for, and what it says came of it."""

from typing import Any

import msgspec
from sqlalchemy import Connection, Row, and_, bindparam, select

from emotide.protocol import wire
from emotide_hub.enrolment import devices
from emotide_hub.store.database import insert
from emotide_hub.store.schema import (
    release_chunks,
    release_rotations,
    release_studies,
    release_targets,
    releases,
)

UNFINISHED = ("waiting", "downloading", "checking", "set-up")
IN_USE = ("probation", "comparing", "running")

_targets = release_targets.c
_OF_STUDY = select(release_studies.c.release).filter_by(study=bindparam("study"))
_CURRENT = (
    select(releases.c.number, releases.c.signed, _targets.device)
    .outerjoin(
        release_targets, and_(_targets.release == releases.c.number, _targets.device == bindparam("id"))
    )
    .where(releases.c.halted.is_(None), releases.c.number >= bindparam("highest"))
    .where(releases.c.everyone | _targets.device.is_not(None) | releases.c.number.in_(_OF_STUDY))
    .order_by(releases.c.number.desc())
    .limit(1)
)
_ROTATIONS = select(release_rotations.c.signed).order_by(release_rotations.c.id)

unpack = msgspec.msgpack.Decoder(wire.Signed).decode


def status_of(device: Row[Any]) -> wire.ReleaseStatus:
    return (devices.health(device) or wire.Health()).release


def rotations(connection: Connection) -> list[wire.Signed]:
    return [unpack(signed) for signed in connection.scalars(_ROTATIONS)]


def offer_for(connection: Connection, device: Row[Any]) -> wire.Offer | None:
    """The newest live release for this device, alone, however many it has missed."""
    if device.order != "run":
        return None
    chain = rotations(connection)
    asking = {"id": device.id, "study": device.study, "highest": status_of(device).highest}
    found = connection.execute(_CURRENT, asking).first()
    if found is None:
        return wire.Offer(0, None, chain) if chain else None
    if found.device is None:  # it enrolled after the release went to everyone, or to its study
        target = {"device": device.id, "release": found.number, "participant": device.participant}
        connection.execute(insert(connection, release_targets).on_conflict_do_nothing(), target)
    return wire.Offer(found.number, unpack(found.signed), chain)


def chunk(connection: Connection, request: wire.ChunkRequest) -> wire.Chunk | wire.Refusal:
    position, skipped = divmod(request.offset, wire.MAX_CHUNK)
    data = connection.scalar(
        select(release_chunks.c.data).filter_by(digest=request.digest, position=position)
    )
    return wire.Chunk(data[skipped:]) if data and data[skipped:] else wire.Refusal("no such part")


def observe(connection: Connection, device: Row[Any], status: wire.ReleaseStatus) -> None:
    own = release_targets.update().filter_by(device=device.id)
    for outcome in filter(None, (status.installed, status.offered)):
        facts = msgspec.structs.asdict(outcome)
        facts["old_right"] = min(outcome.old_right, outcome.reports)
        facts["new_right"] = min(outcome.new_right, outcome.reports)
        if outcome.state == "refused" and outcome.number < status.highest:
            facts["excused"] = True  # it came too late, which says nothing against it
        connection.execute(own.filter_by(release=facts.pop("number")).values(facts))
    if status.offered is None:  # it was called off before the device had finished
        dropped = and_(_targets.release == status.highest, _targets.state.in_(UNFINISHED))
        connection.execute(own.where(dropped).values(state="waiting", reason=None))
    overtaken = and_(_targets.release < status.highest, _targets.state.in_(UNFINISHED))
    replaced = and_(_targets.release < status.running, _targets.state.in_(IN_USE))
    connection.execute(own.where(overtaken | replaced).values(state="superseded"))
