"""The agent's commands and page on a device with 30 days of records, at the usual size and ten times that."""

import argparse
import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx
import soundfile

from benchmarks import day
from benchmarks.adaptation import taught
from benchmarks.agent_live import peak_megabytes
from benchmarks.commands import recording, report
from emotide import decode
from emotide_agent.core.storage import TRACKER
from emotide_agent.simulation.clock import FastClock
from emotide_hub import server
from tests.agent.rig import Device, model
from tests.fleet import estimate
from tests.needs import eventually
from tests.sync.wearable import Outbox
from tests.virtual_microphone import VirtualMicrophone

DAYS = 30


def fill(state, daily, reports):
    """As a device that has been offline for all those days."""
    clock = FastClock(time.time() - DAYS * 86_400)
    with Outbox(state, clock, durable=False) as outbox:
        for number in range(DAYS * daily):
            clock.seconds = number * 86_400 / daily
            outbox.add(estimate())
    tracker = taught(model(), reports)
    tracker.adapt()
    (state / TRACKER).write_bytes(tracker.save())


def milliseconds(call, repeats=9, before=lambda: None):
    def once():
        before()
        began = time.perf_counter()
        assert call().is_success
        return 1e3 * (time.perf_counter() - began)

    return statistics.median(once() for _ in range(repeats))


def page(device):
    with VirtualMicrophone(room=-60) as microphone, device.process(microphone.environment) as process:
        link = eventually(lambda: device.status()["page"])
        with httpx.Client(base_url=link, trust_env=False) as browser:
            for name in ("", "state", "today"):
                print(f"page /{name:28}{milliseconds(partial(browser.get, name)):7.0f} ms")
            answer = partial(browser.post, "act", json={"action": "answer", "label": "anger"})
            speak = partial(microphone.play, decode.read(day.SAMPLE)[:80_000])
            print(f"{'an answer, with its round':34}{milliseconds(answer, 3, speak):7.0f} ms")
        print(f"the live agent's peak, without its microphone's process: {peak_megabytes(process):.0f} MB")


def measure(hub, folder, daily, reports, hours):
    print(f"\n{daily:,} estimates a day, {reports:,} self-reports")
    device = Device(hub, folder / f"state{daily}", enrol=False)
    state = "--state", device.state
    report("enrol", "agent", "enrol", device.invitation.code, "--accept-consent", *state)
    fill(device.state, daily, reports)
    report("status", "agent", "status", *state, repeats=5)
    report("pair", "agent", "pair", "--host", "127.0.0.1", *state, repeats=3)
    report("pair --forget", "agent", "pair", "--forget", *state)
    report("run, uploading the 30 days", "agent", "run", "--input", day.SAMPLE, *state)
    # Another file, and one run, as a device takes each file once.
    soundfile.write(folder / "short.wav", decode.read(day.SAMPLE), 16_000)
    report("run, 26 s of sound", "agent", "run", "--input", folder / "short.wav", *state)
    page(device)
    report(f"run, {hours} hours", "agent", "run", "--input", recording(folder / "day.wav", hours), *state)
    report("reset", "agent", "reset", *state)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"load {os.getloadavg()[0]:.1f}, {day.MATERIAL}")
    with tempfile.TemporaryDirectory() as name, server.running(Path(name, "hub"), pages=False) as served:
        measure(served.hub, Path(name), 2_000, 60, 0.8)
        measure(served.hub, Path(name), 20_000, 600, 8)
