"""Simulated hubs of two sizes, on both databases, for the benchmarks of pages and commands."""

import argparse
import os
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import func, select, text, true

from emotide_hub.store import schema
from emotide_hub.store.database import is_postgres
from emotide_hub.store.hub import Hub
from tests.needs import eventually, free_port
from tests.servers import Process, listening, running_postgres
from tests.web.lives import enrol

# Participants, days of the two that are looked at, days of the rest, and lines in the audit log.
SIZES = {"small": (5, 14, 14, 100), "large": (500, 365, 66, 1_000_000)}
COPIED = ("estimates", "reports", "prompts", "coverage", "bridges")
COPIED += ("speech_hours", "speech_days", "coverage_hours", "coverage_days")


def hubs(description):
    """Each size on each database, or those that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--database", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"]
    )
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    arguments = parser.parse_args()
    for kind in arguments.database:
        for size in arguments.size:
            with ExitStack() as stack:
                data = Path(stack.enter_context(tempfile.TemporaryDirectory()), "hub")
                database = (
                    stack.enter_context(running_postgres()).new_database() if kind == "postgres" else None
                )
                hub = stack.enter_context(Hub.open(data, database=database))
                fill(hub, *SIZES[size])
                print(
                    f"{kind}, {size}: {estimates(hub):,} estimates; load {os.getloadavg()[0]:.1f}", flush=True
                )
                yield hub


def estimates(hub):
    with hub.read() as connection:
        return connection.scalar(select(func.count()).select_from(schema.estimates))


@contextmanager
def serving(hub):
    """The process of `emotide hub serve`, and its address."""
    port = free_port()
    options = "--data", hub.data, "--port", port, "--broker-port", free_port()
    with Process("emotide_cli", "hub", "serve", *options) as server:
        eventually(lambda: listening(port))
        yield server.process, f"http://127.0.0.1:{port}"


def fill(hub, people, own_days, days, audited):
    """All but two wearers are copies of a third, interleaved by day as in a live hub."""
    life = {"sadness": [0.1] * (own_days - 10) + [0.3] * 10, "update": own_days // 2, "span": 300}
    enrol(hub, "usual", **life, round_hours=24)
    enrol(hub, "heavy", **life, per_day=2_000, round_hours=3)
    template = enrol(hub, "P002", [0.1] * (days - 5) + [0.3] * 5, round_hours=24).row().participant
    for number in range(3, people):
        enrol(hub, f"P{number:03}", [])
    copy(hub, template, days, COPIED)
    view = {
        "at": hub.now(),
        "address": "127.0.0.1",
        "action": "view participant",
        "request": "GET /",
        "status": 200,
    }
    with hub.write() as connection:
        for at in range(0, audited, 10_000):
            numbers = range(at, min(at + 10_000, audited))
            lines = [view | {"actor": f"staff{n % 5}", "subject": f"P{n % people:03}"} for n in numbers]
            connection.execute(schema.audit.insert(), [line | {"people": line["subject"]} for line in lines])
    settle(hub)


def copy(hub, template, days, names):
    """One participant's last days in these tables, to all who came after."""
    devices = schema.devices.c
    for table in map(schema.metadata.tables.get, names):
        own = {"participant": devices.participant, "device": devices.id}
        when = table.c.day * 86_400 if "day" in table.c else table.c.start
        copies = select(*(own.get(column.name, column) for column in table.c))
        copies = copies.select_from(table.join(schema.devices, true()))
        copies = copies.where(table.c.participant == template, devices.participant > template)
        for ago in range(days + 1, -1, -1):
            since = (hub.now() // 86_400 - ago) * 86_400
            day = copies.where(when >= since, when < since + 86_400).order_by(devices.id)
            with hub.write() as connection:
                connection.execute(table.insert().from_select(table.c.keys(), day))


def settle(hub):
    if is_postgres(hub.engine):
        with hub.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))
