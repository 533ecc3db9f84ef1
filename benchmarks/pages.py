"""Every page and API route of a hub that holds 500 simulated participants and 10 million estimates.

Goals: a participant's year and the caseload within 200 ms, and an export in constant memory.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
from sqlalchemy import func, select, text, true

from emotide_hub import schema
from emotide_hub.changes import standings
from emotide_hub.database import is_postgres
from emotide_hub.hub import Hub
from emotide_hub.staff import sessions
from tests.needs import eventually, free_port
from tests.servers import Process, listening, running_postgres
from tests.web.lives import enrol

GOAL = 0.2  # seconds
GROWTH = 20  # MB that an export may add after its first twentieth
COPIED = ("estimates", "reports", "prompts", "coverage", "bridges")
COPIED += ("speech_hours", "speech_days", "coverage_hours", "coverage_days")
WITH_GOAL = ["/", "/participants/usual?days=365", "/api/v1/estimates?participant=usual&by=day"]
WITH_GOAL += [path.replace("usual", "heavy") for path in WITH_GOAL[1:]]
LATE = "#flags-anew"  # as after a late upload of earlier days
OTHERS = [
    *(f"/participants/{code}?days=365{LATE}" for code in ("usual", "heavy")),
    *(
        f"/participants/{code}{page}"
        for page in ("", "?days=1&until={day}", "/report")
        for code in ("usual", "heavy")
    ),
    *(f"/api/v1/{table}?participant=heavy" for table in ("estimates", "reports", "prompts", "coverage")),
    "/api/v1/estimates?participant=heavy&since={day}",
    "/api/v1/estimates?participant=heavy&by=hour",
    "/api/v1/estimates?participant=heavy&format=fhir",
    "/api/v1/estimates?study=default",
    "/api/v1/estimates?study=default&by=day",
    *("/api/v1/participants", "/participants/heavy/manage", "/participants/heavy/pulse"),
    *("/invite", "/studies", "/studies/1", "/devices", "/releases", "/accounts", "/account", "/audit"),
]


def fill(hub, people, estimates):
    """Two wearers have a year. The rest are copies of a third, interleaved by day as in a live hub."""
    year = {"sadness": [0.1] * 340 + [0.3] * 25, "update": 200, "span": 300}
    enrol(hub, "usual", **year, round_hours=24)
    enrol(hub, "heavy", **year, per_day=2_000, round_hours=3)
    days = max(14, round(1.03 * (estimates - 365 * 2_300) / (people - 2) / 300 + 0.5))
    template = enrol(hub, "P002", [0.1] * (days - 5) + [0.3] * 5, round_hours=24).row().participant
    for number in range(3, people):
        enrol(hub, f"P{number:03}", [])
    devices = schema.devices.c
    for table in map(schema.metadata.tables.get, COPIED):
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
    if is_postgres(hub.engine):
        with hub.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))


def cpu_seconds(hub, server):
    """Of the hub and of PostgreSQL's processes for it, by process."""
    processes = [server]
    if is_postgres(hub.engine):
        own = "datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
        with hub.read() as connection:
            processes += map(
                psutil.Process, connection.scalars(text(f"SELECT pid FROM pg_stat_activity WHERE {own}"))
            )
    return Counter({process.pid: sum(process.cpu_times()[:2]) for process in processes})


def measure(hub, web, server, path):
    """The median of seven, each just after every device has uploaded more of today."""
    walls, cpus = [], []
    late = path.endswith(LATE)
    for _ in range(7):
        with hub.write() as connection:
            connection.execute(
                schema.participants.update().values(revision=schema.participants.c.revision + 1)
            )
            cache = schema.standings
            # For the caseload's sake, every line is then due for a look; for other pages, only their own.
            connection.execute(cache.update().values(computed_at=hub.now() - 3600 * (path == "/")))
            if late:
                connection.execute(cache.delete().where(cache.c.participant <= 2))
        cpu, began = cpu_seconds(hub, server), time.perf_counter()
        size = len(
            web.get(path.format(day=time.strftime("%F", time.gmtime(hub.now() - 86_400))))
            .raise_for_status()
            .content
        )
        walls.append(time.perf_counter() - began)
        cpus.append((cpu_seconds(hub, server) - cpu).total())
    return statistics.median(walls), statistics.median(cpus), size


def export(web, server, total):
    rows, memory, began = -1, [], time.perf_counter()
    with web.stream("GET", "/api/v1/estimates?study=default&format=csv") as response:
        for chunk in response.iter_bytes():
            rows += chunk.count(b"\n")
            if rows >= (len(memory) + 1) * total / 20:
                memory.append(server.memory_info().rss / 1e6)
    assert rows == total, (rows, total)
    print(f"Export: {rows:,} rows at {rows / (time.perf_counter() - began):,.0f} a second", end="; ")
    print(f"the hub holds {memory[0]:.0f} MB after a twentieth, and at most {max(memory):.0f} MB")
    return max(memory) - memory[0] < GROWTH


def run(data, database, arguments):
    with Hub.open(data, database=database) as hub:
        count = select(func.count()).select_from(schema.estimates)
        with hub.read() as connection:
            empty = not connection.scalar(count)
        if empty:
            fill(hub, arguments.participants, arguments.estimates)
        with hub.read() as connection:
            total = connection.scalar(count)
        began, due = time.process_time(), standings.due(hub)
        for person in due:
            standings.refresh(hub, person)
        print(f"{hub.engine.dialect.name}: {total:,} estimates; load average {os.getloadavg()[0]:.1f}")
        print(f"Flags of {len(due)} participants, as after midnight: {time.process_time() - began:.1f} CPU s")

        port, met = free_port(), True
        serve = ("emotide_cli", "hub", "serve", "--data", data, "--port", port, "--broker-port", free_port())
        with (
            Process(*serve) as process,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as web,
        ):
            eventually(lambda: listening(port))
            web.get(sessions.link(hub))
            server = psutil.Process(process.process.pid)
            for path in WITH_GOAL + OTHERS:
                wall, cpu, size = measure(hub, web, server, path)
                met &= not (missed := path in WITH_GOAL and wall > GOAL)
                figures = f"{1000 * wall:5.0f} ms, {1000 * cpu:4.0f} of CPU, {size / 1000:5.0f} kB"
                print(f"  {path:55} {figures}{'  MISSED' * missed}", flush=True)
            return (arguments.no_export or export(web, server, total)) and met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--estimates", type=int, default=10_000_000)
    parser.add_argument("--participants", type=int, default=500)
    parser.add_argument("--database", choices=["sqlite", "postgres"], help="default: both")
    parser.add_argument("--keep", type=Path, help="a data folder to fill once and use again")
    parser.add_argument("--no-export", action="store_true")
    arguments = parser.parse_args()
    if arguments.keep:
        return int(not run(arguments.keep, None, arguments))
    met = True
    for kind in [arguments.database] if arguments.database else ["sqlite", "postgres"]:
        with ExitStack() as stack:
            data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            database = stack.enter_context(running_postgres()).new_database() if kind == "postgres" else None
            met &= run(data, database, arguments)
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(main())
