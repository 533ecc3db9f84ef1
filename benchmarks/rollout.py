"""What an operator's commands and the hub's own review cost, for a fleet and for one ten times its size.

python -m benchmarks.rollout [--devices 1000]
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from emotide.protocol import wire
from emotide_hub.release import progress, rollout, signers
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import release_targets
from tests.release import bundles
from tests.release.rig import publish
from tests.servers import running_postgres

HISTORY = 10  # earlier releases to everyone
WORST_GROWTH = 20  # for ten times the devices


def populate(hub, count):
    health = msgspec.msgpack.encode(wire.Health(model=bundles.shipped().id))
    times = dict.fromkeys(("invited_at", "invite_expires_at", "last_contact"), hub.now())
    people = [{"id": n, "code": f"P{n:05}", "study": 1, "created_at": 0} for n in range(1, count + 1)]
    keys = {"invite_hash": bytes(32), "public_key": bytes(32), "health": health}
    with hub.write() as connection:
        connection.execute(schema.participants.insert(), people)
        rows = [{"name": f"{row['id']:016x}", "participant": row["id"]} | times | keys for row in people]
        connection.execute(schema.devices.insert(), rows)
    for index in range(HISTORY):
        publish(hub, bundles.head(index + 2), "all")
    with hub.write() as connection:
        connection.execute(release_targets.update().values(state="superseded"))


def measure(hub):
    def status():
        with hub.read() as connection:
            progress.releases(connection, hub.now())
            progress.devices(connection, hub.now())

    def on_probation():
        with hub.write() as connection:
            connection.execute(release_targets.update().filter_by(release=number).values(state="probation"))

    number, seconds = HISTORY + 1, {}
    for name, action in {
        "publish to 10%": lambda: publish(hub, bundles.shipped(), "10%"),
        "widen to all": lambda: rollout.widen(hub, number, "all", force=True),
        None: on_probation,
        "review": lambda: rollout.review(hub),
        "status": status,
        "rollback": lambda: rollout.roll_back(hub, number),
        "rotate": lambda: signers.rotate(hub, *signers.hand_over(hub, None, None)),
    }.items():
        began = time.perf_counter()
        action()
        seconds[name] = time.perf_counter() - began
    return {name: value for name, value in seconds.items() if name}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=1000)
    usual, steep = parser.parse_args().devices, False
    with running_postgres(durable=True) as postgres:
        for kind, database in {"SQLite": lambda: None, "PostgreSQL": postgres.new_database}.items():
            found = []
            for count in (usual, 10 * usual):
                with (
                    tempfile.TemporaryDirectory() as folder,
                    Hub.open(Path(folder), database=database()) as hub,
                ):
                    populate(hub, count)
                    found.append(measure(hub))
            print(f"{kind}, seconds for {usual:,} and {10 * usual:,} devices; load {os.getloadavg()[0]:.1f}")
            for name, small in found[0].items():
                print(f"  {name:<15}{small:7.3f}{found[1][name]:8.3f}")
                steep |= found[1][name] > WORST_GROWTH * max(small, 0.01)
    return steep


if __name__ == "__main__":
    sys.exit(main())
