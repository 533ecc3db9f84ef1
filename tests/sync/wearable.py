"""The agent's outbox and link, without the rest of the agent."""

from contextlib import contextmanager
from dataclasses import dataclass

from emotide.protocol import wire
from emotide_agent.clock import SystemClock
from emotide_agent.identity import enrol
from emotide_agent.link import Link
from emotide_agent.outbox import Outbox
from emotide_hub.enrolment import participants
from emotide_hub.store import schema
from tests.fleet import rows


@dataclass
class World:
    """True time, and a device's clocks in it."""

    time: float = 1_800_000_000.0
    boot: str = "boot-0"
    booted_at: float = 1_799_999_900.0
    error: float = 0.0  # of the wall clock

    def now(self):
        return self.time

    def monotonic(self):
        return self.time - self.booted_at

    def wall(self):
        return self.time + self.error

    def utc_offset(self):
        return 60

    def reboot(self, off_for, wall):
        self.time += off_for
        self.boot, self.booted_at, self.error = f"boot-{self.time}", self.time, wall - self.time


def enrolled(hub, state, participant="P001", **options):
    enrol(participants.invite(hub, participant, **options).code, state)
    return state


@contextmanager
def linked(state, clock=None):
    clock = clock or SystemClock()
    with Outbox(state, clock, durable=False) as outbox, Link(state, outbox, clock, wire.Health) as link:
        yield outbox, link


def stored(hub, table=schema.estimates):
    return sorted(row.id for row in rows(hub, table))
