"""Kill agents, the broker and the hub at random, on a bad network, and then audit every record."""

import random
import time
from collections import Counter
from contextlib import ExitStack

from sqlalchemy import func, select

from emotide.protocol import wire
from emotide_agent import lifecycle
from emotide_hub.enrolment import participants, studies
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_hub.sync import records
from tests.fleet import rows
from tests.needs import eventually
from tests.servers import Mosquitto, Process
from tests.sync.relay import Relay
from tests.sync.wearable import linked


def run(folder, rounds, seed, agents=2, database=None):
    """Counts of what happened. Those named in `FAILURES` must be 0."""
    draw, tally = random.Random(seed), Counter()
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        relay = stack.enter_context(Relay(broker.port, seed))
        addresses = {"database": database, "broker": broker.url, "device_broker": relay.url}
        hub = stack.enter_context(Hub.open(folder / "hub", **addresses))
        studies.update(hub, 1, wire.Settings(allow_unverified=True, sync_seconds=0.1))
        worker = stack.enter_context(Process("emotide_cli", "hub", "serve", "--no-pages", "--data", hub.data))
        states, talkers = [folder / f"P{number:03}" for number in range(1, agents + 1)], []
        for state in states:
            lifecycle.enrol(participants.invite(hub, state.name, simulated=True).code, state)
            lifecycle.accept_consent(state)
            talkers.append(
                stack.enter_context(Process("tests.sync.talker", state, log=folder / "stored.txt"))
            )

        victims = [("agent", talkers), ("broker", [broker]), ("hub", [worker])]
        for number in range(rounds):
            if number % 3 == 0:
                draw.shuffle(victims)
            if number == 0 or draw.random() < 0.8:  # otherwise it may die while it recovers
                _await_progress(hub, agents)
            time.sleep(draw.uniform(0, 0.4))
            kind, choices = victims[number % 3]
            victim = draw.choice(choices)
            assert victim.process.poll() is None, f"the {kind} died by itself"
            victim.stop()
            victim.start()
            tally[f"{kind} kills"] += 1
        _await_progress(hub, agents)

        kept = {}
        for talker, state in zip(talkers, states, strict=True):
            talker.stop()
            with linked(state) as (outbox, link):
                assert link.drain(200), link.problem
                kept |= {record.id: record for record in outbox.since(0)}
        return {**tally, **relay.faults, **_audit(hub, kept, folder / "stored.txt")}


FAILURES = (
    "lost on the device",
    "lost on the way",
    "lost undos",
    "stored twice",
    "invented",
    "altered",
    "miscounted in roll-ups",
    "false twins",
)


def _await_progress(hub, agents):
    def counts():
        with hub.read() as connection:
            query = select(schema.estimates.c.device, func.count()).group_by("device")
            return Counter(dict(connection.execute(query).all()))

    before = counts()
    eventually(lambda: len(counts() - before) == agents, 200)


def _audit(hub, kept, journal):
    lines = [line.split() for line in journal.read_text().splitlines()]
    undone = {row.target for row in rows(hub, schema.tombstones)}
    announced = {line[0] for line in lines if len(line) == 1} - undone
    tables = [table for table in records.TABLES.values() if table is not schema.tombstones]
    found = [row for table in tables for row in rows(hub, table)]
    ids = Counter(row.id for row in found)
    estimates = rows(hub, schema.estimates)
    return {
        "estimates": len(estimates),
        "self-reports": len(rows(hub, schema.reports)),
        "undos": len(undone),
        "lost on the device": len(announced - set(kept)),
        "lost on the way": len(set(kept) - set(ids)),
        "lost undos": len({line[1] for line in lines if line[1:]} - undone),
        "stored twice": ids.total() - len(ids),
        "invented": len(set(ids) - set(kept)),
        "altered": sum(
            getattr(row, "label", None) != getattr(kept[row.id].body, "label", None)
            or abs(row.start - kept[row.id].start) > 60
            or not row.certain
            for row in found
            if row.id in kept
        ),
        "miscounted in roll-ups": sum(row.estimates for row in rows(hub, schema.speech_hours))
        - len(estimates),
        "false twins": sum(row.twin_at is not None for row in rows(hub, schema.devices)),
    }
