"""What a device sends in a day, and how long it takes to upload 30 days. Needs Mosquitto."""

import os
import random
import tempfile
import time
from pathlib import Path

from emotide.protocol import wire
from emotide.protocol.mqtt import Connection
from emotide_hub.server import running
from tests.fleet import lifelike
from tests.needs import eventually
from tests.servers import Mosquitto
from tests.sync.wearable import Outbox, World, enrolled, linked, stored

ESTIMATES, WAKING_HOURS, PROMPTS = 2_000, 16, 6
SYNC = wire.Settings().sync_seconds
MODEL = "default-5f3a9c1e"
HEALTH = wire.Health(
    MODEL,
    battery=73,
    has_voice=True,
    release=wire.ReleaseStatus(3, 3, wire.Outcome(3, "running", None, 24, 17, 19)),
    taught=dict(zip(wire.Settings().classes, (7, 12, 9, 31), strict=True)),
)


def live_a_day(world, outbox, draw, then=lambda: None):
    """The worst case: speech is spread over every batch of the waking day, and so compresses least."""
    slots = round(86_400 / SYNC)
    waking = slots * WAKING_HOURS // 24
    for slot in range(slots):
        began = world.monotonic()
        world.time += SYNC + draw.random()
        for start in sorted(
            draw.uniform(0, SYNC) for _ in range(slot, ESTIMATES if slot < waking else 0, waking)
        ):
            last = outbox.add(lifelike(draw, MODEL), began + start)
        heard = (draw.randrange(most) * (slot < waking) for most in (90_000, 90_000, 9_000))
        outbox.add(wire.Coverage("listening", round((world.monotonic() - began) * 1000), None, *heard), began)
        then()
        if slot < waking and slot % (waking // PROMPTS) == 0:
            report = outbox.add(wire.SelfReport("sadness", "prompt", last))
            outbox.add(wire.Prompt(False, "answered", last, "neutral", "sadness", report))
            tally = {name: draw.randrange(400) for name in wire.Settings().classes}
            outbox.add(
                wire.Bridge(MODEL, slot, MODEL, slot + 1, tally, {name: n + 9 for name, n in tally.items()})
            )
            then()


def a_day(folder, broker):
    world, sizes = World(), {"up": [], "down": []}
    with running(folder / "hub-1", broker=broker.url, pages=False, now=world.now) as server:
        state = enrolled(server.hub, folder / "device-1", simulated=True)
        meter = Connection(
            server.broker, ["emotide/#"], lambda topic, data: sizes[topic.split("/")[1]].append(len(data))
        )
        meter.start()
        meter.ready.wait()
        with linked(state, world) as (outbox, link):
            outbox.device.sync.health = lambda: HEALTH
            live_a_day(world, outbox, random.Random(0), link.drain)
        eventually(lambda: len(sizes["down"]) >= len(sizes["up"]))
        meter.close()
        assert len(stored(server.hub)) == ESTIMATES
    up, down = sum(sizes["up"]), sum(sizes["down"])
    print(f"A day of {ESTIMATES:,} estimates: {up / 1000:.1f} kB up (goal: under 150)")
    print(f"  in {len(sizes['up'])} messages, and {down / 1000:.1f} kB down")
    return up < 150_000


def a_month_offline(folder, broker):
    world, draw = World(), random.Random(0)
    with running(folder / "hub-2", broker=broker.url, pages=False, now=world.now) as server:
        state = enrolled(server.hub, folder / "device-2", simulated=True)
        with Outbox(state, world, durable=False) as outbox:
            for _ in range(30):
                live_a_day(world, outbox, draw)
            records = outbox.unsent
        began = time.perf_counter()
        with linked(state, world, durable=True) as (outbox, link):
            outbox.device.sync.health = lambda: HEALTH
            link.drain()
            seconds = time.perf_counter() - began
        assert len(stored(server.hub)) == 30 * ESTIMATES
    size = (state / "outbox.db").stat().st_size / 1e6
    print(f"30 days offline: {records:,} records ({size:.0f} MB on the device) in {seconds:.1f} s (goal: 60)")
    return seconds < 60


def main():
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        met = [measure(Path(folder), broker) for measure in (a_day, a_month_offline)]
    print(f"Load average: {os.getloadavg()[0]:.1f}")
    return not all(met)


if __name__ == "__main__":
    raise SystemExit(main())
