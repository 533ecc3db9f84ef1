"""How a running agent is doing: for the hub, and for its status file."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec
import psutil

from emotide.adaptation import check_classes
from emotide.errors import InputError
from emotide.protocol import wire
from emotide_agent.folder import STATUS
from emotide_agent.status import Snapshot

if TYPE_CHECKING:
    from emotide_agent.agent import Agent


def battery() -> int | None:
    try:
        reading = psutil.sensors_battery()
    except OSError:  # a system that lists no power supplies at all
        return None
    return None if reading is None else min(max(round(reading.percent), 0), 100)


def measure(agent: Agent) -> wire.Health:
    problems = [f"damaged state was set aside as {name}" for name in agent.folder.damaged()]
    if agent.view.fault not in (None, "starting"):
        problems.insert(0, f"microphone {agent.view.fault}")
    try:
        check_classes(agent.tracker.model, agent.settings.classes)
    except InputError as error:
        problems.append(f"the study's classes are not in use: {error}")
    return wire.Health(
        model=agent.tracker.model.id,
        battery=battery(),
        disk_full=agent.folder.full or agent.outbox.disk_full,
        has_voice=agent.tracker.has_voice,
        problem="; ".join(problems)[:500] or None,
        release=agent.updates.status,
    )


def publish(agent: Agent, health: wire.Health) -> None:
    view, contact = agent.view, agent.link.last_contact
    problems = [health.problem, "the disk is full" if health.disk_full else None, agent.link.problem]
    snapshot = Snapshot(
        activity=view.hold or ("microphone" if view.fault else "listening"),
        model=health.model,
        release=health.release.running,
        update=agent.updates.summary,
        has_voice=health.has_voice,
        reports=len(agent.tracker.reports),
        round=agent.tracker.round,
        battery=health.battery,
        last_contact=None if contact is None else int(contact),
        problems=[problem for problem in problems if problem],
    )
    agent.folder.save(STATUS, msgspec.json.encode(snapshot))
