"""The agent's outbox and link, without the rest of the agent."""

from contextlib import contextmanager
from dataclasses import dataclass

from emotide_agent.core import outbox
from emotide_agent.core.device import Device
from emotide_agent.sync.database import NAME, DatabaseFile, peek
from emotide_agent.sync.identity import enrol
from emotide_agent.sync.link import Link
from emotide_agent.system.clock import SystemClock, read
from emotide_agent.system.folder import Folder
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


class Outbox:
    """A device's outbox, which is told the time whenever it is used, as its host would."""

    def __init__(self, state, clock, durable=True):
        self.clock, self.database = clock, DatabaseFile(state / NAME, durable)
        self.device = Device(Folder(state), self.database, read(clock))
        self.turn = self._set_time

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.turn():
            self.device.time.note()
        self.database.close()

    def __getattr__(self, name):
        with self.turn():
            return getattr(self.device.outbox, name)

    @contextmanager
    def _set_time(self):
        yield self.device.time.set(read(self.clock))


def count_unsent(state):
    return peek(state / NAME, 1, outbox.count_unsent)


@contextmanager
def linked(state, clock=None, *, durable=False):
    clock = clock or SystemClock()
    with Outbox(state, clock, durable) as outbox, Link(state, outbox.device, clock) as link:
        outbox.turn = link.turn
        yield outbox, link


def stored(hub, table=schema.estimates):
    return sorted(row.id for row in rows(hub, table))
