"""A fleet's estimates through one worker, then through two of which one is killed.

Each simulated device has its own key and its own connection to Mosquitto. Needs Mosquitto and PostgreSQL.
"""

import argparse
import os
import random
import resource
import secrets
import selectors
import tempfile
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from sqlalchemy import func, select

from emotide.protocol import wire
from emotide.protocol.broker import down_topic, up_topic
from emotide.protocol.invite import Invite
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.fleet import Device, lifelike
from tests.needs import eventually
from tests.servers import Mosquitto, Process, running_postgres

IN_FLIGHT = 600  # batches
PATIENCE = 5  # seconds


class Fleet:
    def __init__(self, hub, size):
        self.broker, self.selector = hub.config.for_devices(), selectors.DefaultSelector()
        self.bodies = [lifelike(random.Random(seed), "default-5f3a9c1e") for seed in range(1000)]
        self.flying, self.made, self.resent = {}, 0, 0
        template = ("0" * 16, bytes(16), bytes(hub.key.public_key), [], self.broker)
        self.devices = [
            Device(hub, code=Invite(template[0], secrets.token_hex(8), *template[1:]).code)
            for _ in range(size)
        ]
        with hub.write() as connection:
            people = [
                {"code": f"P{number:05}", "study": 1, "simulated": True, "created_at": 0}
                for number in range(size)
            ]
            connection.execute(schema.participants.insert(), people)
            enrolled = {
                "invited_at": 0,
                "invite_expires_at": 0,
                "invite_hash": b"",
                "enrolled_at": 0,
                "seen_version": 1,
            }
            connection.execute(
                schema.devices.insert(),
                [
                    {
                        "name": each.name,
                        "participant": number,
                        "public_key": bytes(each.key.public_key),
                        "run": each.run,
                        **enrolled,
                    }
                    for number, each in enumerate(self.devices, 1)
                ],
            )
            epoch = connection.scalar(select(schema.fleet.c.epoch))
        for device in self.devices:
            device.reply = wire.Reply(0, epoch, 0, False, [], [], None)
            device.desired = wire.Desired(1, "run", wire.Settings())
            self._connect(device)

    def _connect(self, device):
        client = device.client = Client(CallbackAPIVersion.VERSION2, userdata=device)
        client.on_message = self._heard
        client.connect(self.broker.host, self.broker.port, keepalive=3600)
        client.subscribe(down_topic(device.name))
        self.selector.register(client.socket(), selectors.EVENT_READ, client)
        self._listen(0)

    def _listen(self, seconds):
        for key, _ in self.selector.select(seconds):
            key.data.loop_read()

    def _send(self, device, records):
        self.flying[device] = (records, time.monotonic())
        device.client.publish(up_topic(device.name), device.seal.request(device.batch(records)))

    def _heard(self, _client, device, message):
        reply = device.hear(message.payload)
        if device in self.flying:
            records, _ = self.flying.pop(device)
            if reply.stored != list(map(device.id_of, records)):
                self.resent += 1
                self._send(device, records)

    def upload(self, devices, batch, halfway=lambda: None):
        """One batch from each of `devices` in turn. Gives the seconds until all are acknowledged."""
        waiting, began = deque(devices), time.perf_counter()
        while waiting or self.flying:
            while waiting and len(self.flying) < IN_FLIGHT and waiting[0] not in self.flying:
                device, now = waiting.popleft(), time.time()
                bodies = random.choices(self.bodies, k=batch)
                self._send(device, [device.record(now - 30 * age, body) for age, body in enumerate(bodies)])
                self.made += batch
                if len(waiting) == len(devices) // 2:
                    halfway()
            self._listen(0.1)
            while (
                self.flying
                and time.monotonic() - self.flying[oldest := next(iter(self.flying))][1] > PATIENCE
            ):
                self.resent += 1
                self._send(oldest, self.flying.pop(oldest)[0])
        return time.perf_counter() - began


def start_worker(stack, hub, log):
    worker = stack.enter_context(
        Process("emotide_cli", "hub", "serve", "--no-pages", "--data", hub.data, log=log)
    )
    eventually(lambda: "Serving" in log.read_text())
    return worker.process


def audit(hub, fleet):
    with hub.read() as connection:
        stored = connection.scalar(select(func.count()).select_from(schema.estimates))
        summed = connection.scalar(select(func.sum(schema.speech_hours.c.estimates)))
    print(
        f"  made {fleet.made:,}, stored {stored:,}, in roll-ups {summed:,}; batches resent: {fleet.resent:,}"
    )
    return fleet.made == stored == summed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=10_000)
    parser.add_argument("--batches", type=int, nargs="+", default=[10, 100], help="estimates in a batch")
    parser.add_argument("--sqlite", action="store_true", help="in place of PostgreSQL, with one worker only")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = (
            None if arguments.sqlite else stack.enter_context(running_postgres(durable=True)).new_database()
        )
        broker = stack.enter_context(Mosquitto(folder))
        hub = stack.enter_context(Hub.open(folder / "hub", database=database, broker=broker.url))
        fleet = Fleet(hub, arguments.devices)
        first = psutil.Process(start_worker(stack, hub, folder / "first.log").pid)
        fleet.upload(fleet.devices, 1)  # so that the worker has met each key

        rates = []
        for batch in arguments.batches:
            cpu, count = sum(first.cpu_times()[:2]), batch * arguments.devices
            rates.append(count / fleet.upload(fleet.devices, batch))
            per_cpu = count / (sum(first.cpu_times()[:2]) - cpu)
            print(
                f"{arguments.devices:,} devices, batches of {batch}, one worker: "
                f"{rates[-1]:,.0f} estimates a second (goal: 10,000), "
                f"{per_cpu:,.0f} per second of its CPU; load average {os.getloadavg()[0]:.1f}"
            )
        if database:
            second = start_worker(stack, hub, folder / "second.log")
            fleet.upload(fleet.devices * 2, arguments.batches[0], halfway=second.kill)
            print("Two workers, one of them killed halfway:")
        return not (audit(hub, fleet) and min(rates) >= 10_000)


if __name__ == "__main__":
    raise SystemExit(main())
