"""The agent on one recording, which is taken whole and once, or not at all."""

import hashlib
import logging
from datetime import datetime, timedelta, timezone
from pathlib import Path

from emotide.errors import HubError, InputError
from emotide.model import Model
from emotide.protocol.refusals import explain_refusals
from emotide.protocol.zones import by_name
from emotide_agent.agent import Agent
from emotide_agent.audio.recording import Recording
from emotide_agent.core.permission import EXPLANATIONS
from emotide_agent.system.clock import SystemClock

log = logging.getLogger(__name__)


class _NotTaken(Exception):
    pass


def upload(state: Path, path: Path, model: Model | None, start: datetime | None = None) -> None:
    """Returns once the hub has stored every record. A `start` with no offset is on the wearer's clock."""
    clock = SystemClock()
    recording = Recording(path, clock.monotonic)
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").digest()
    with Agent(state, recording, clock=clock, model=model) as agent:
        agent.link.drain(2)  # the study may have stopped the device, or changed its settings
        agent.settle()
        try:
            run = _take(agent, recording, digest, None if start is None else _instant(agent, start), path)
        except _NotTaken as reason:
            _finish(agent, patient=False)
            raise InputError(f"{path} was not taken: {reason}") from None
        if not _finish(agent, patient=True):
            raise InputError(f"{path} was not taken: {EXPLANATIONS['erased']}")
        if refused := agent.core.outbox.refused(run):
            raise HubError(
                f"the hub refused records of {path}: {explain_refusals(refused)}. "
                "The device keeps them, and sends them once staff have corrected that"
            )


def _take(agent: Agent, recording: Recording, digest: bytes, stated: float | None, path: Path) -> str:
    """Give the run that its records belong to."""
    _check_hold(agent)
    if taken := agent.core.outbox.taken(digest):
        when = agent.core.time.local(taken.start).isoformat(timespec="seconds")
        if stated is not None and abs(stated - taken.start) > 1:
            raise _NotTaken(f"this device has taken it already, as starting at {when}")
        log.warning("%s was taken before, as starting at %s, and is not stored again", path, when)
        return taken.run
    at = recording.end_now()
    latest = agent.core.time.date(at)
    start = latest if stated is None else stated
    if start > latest + 1:
        raise _NotTaken(f"it lasts {recording.seconds:,.0f} s, so from that start it would end in the future")
    if reason := agent.core.device.permission.objection(start, start + recording.seconds):
        raise _NotTaken(reason + (". Say when it was made with --start" if stated is None else ""))
    with agent.core.outbox.taking(digest, at, stated):
        agent.run()
        _check_hold(agent)
    with agent.turn() as core:
        core.measures.summarise()
        if core.measures.notice:
            log.warning("no voice measures are taken until the wearer has read of them on this device's page")
    if agent.tracker.last_speech is None:
        log.warning("no speech was found in %s", path)
    return agent.core.outbox.run


def _check_hold(agent: Agent) -> None:
    with agent.turn() as core:
        hold = core.view.hold or core.hold()
    if hold is not None:
        hint = " (enrol again with --accept-consent, or use the wearer's page)" if hold == "consent" else ""
        raise _NotTaken(EXPLANATIONS[hold] + hint)


def _finish(agent: Agent, *, patient: bool) -> bool:
    """Send what waits, and obey what comes back. False where the device has been erased."""
    if agent.link.desired.order != "erase":
        while not agent.link.drain(10) and patient:
            log.warning(
                "%d records wait for the hub: %s", agent.core.outbox.unsent, agent.link.problem or "uploading"
            )
        while agent.settle():
            agent.link.drain(10)
    if agent.link.desired.order == "erase":
        agent.run()
        return False
    with agent.turn():
        agent.publish()
    return True


def _instant(agent: Agent, time: datetime) -> float:
    zone = by_name(agent.core.time.zone) or timezone(timedelta(minutes=agent.core.time.reading.utc_offset))
    if (
        time.tzinfo is None
        and time.replace(tzinfo=zone).utcoffset() != time.replace(tzinfo=zone, fold=1).utcoffset()
    ):
        raise _NotTaken(f"a clock change skips or repeats {time} in {zone}, so give --start its offset")
    return time.replace(tzinfo=time.tzinfo or zone).timestamp()
