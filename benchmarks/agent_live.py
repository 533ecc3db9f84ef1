"""The whole agent on a live microphone: CPU in a quiet room, peak memory, and the wait for an estimate.

python -m benchmarks.agent_live [--seconds 300] [--model BUNDLE]
"""

import argparse
import os
import re
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from emotide.protocol import wire
from emotide.protocol.sealing import decode_body
from emotide_hub import server
from tests.agent.rig import Device, sentences
from tests.needs import eventually
from tests.virtual_microphone import VirtualMicrophone

CPU_GOAL, MEMORY_GOAL, DELAY_GOAL = 0.6, 150, 1.0  # percent of a core, MB, seconds


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


def shared_megabytes(one, other):
    """Pages of the libraries that both have loaded, which the system holds once."""
    sizes = [{each.path: each.shared_clean for each in process.memory_maps()} for process in (one, other)]
    return sum(min(size, sizes[1].get(path, 0)) for path, size in sizes[0].items()) / 1e6


def without_pauses():
    """The longest utterances, which take the most memory."""
    return np.concatenate([sentence[6_000:-5_000] for sentence in sentences()])


def delays(state, done):
    """Seconds from the end of each utterance to its estimate being on the disk."""
    seen = None
    with closing(sqlite3.connect(state / "outbox.db", timeout=10)) as outbox:
        while not done.wait(0.02):
            rows = outbox.execute("SELECT rowid, monotonic_ms, body FROM records").fetchall()
            now = time.clock_gettime(time.CLOCK_BOOTTIME)
            for _, start, data in [] if seen is None else rows[seen:]:
                if isinstance(body := decode_body(data), wire.Estimate):
                    yield now - (start + body.duration_ms) / 1000
            seen = len(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="of quiet; 300 takes in one sync")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        server.running(Path(folder, "hub"), pages=False) as served,
        VirtualMicrophone(room=-60) as microphone,
    ):
        device = Device(served.hub, Path(folder, "state"), allow_unverified=False)
        options = ["--model", arguments.model] if arguments.model else []
        with device.process(microphone.environment, *options) as process:
            speech = np.concatenate([np.pad(sentence, (0, 8_000)) for sentence in sentences()])
            device.tap("start_voice")
            eventually(microphone.listeners)
            microphone.play(np.tile(speech, 2))
            device.tap("finish_voice")

            done, waits = threading.Event(), []
            watcher = threading.Thread(target=lambda: waits.extend(delays(device.state, done)))
            watcher.start()
            for label in device.settings.classes[:2]:
                microphone.play(speech)
                time.sleep(1)
                device.tap("answer", label=label)
            done.set()
            watcher.join()
            microphone.play(without_pauses())
            device.page("today")

            time.sleep(2)
            device.tap("resume")  # any tap brings a sync
            time.sleep(1)
            processes = [agent := psutil.Process(process.pid), *agent.children()]
            before = cpu_seconds(processes)
            time.sleep(arguments.seconds)
            cpu = 100 * (cpu_seconds(processes) - before) / arguments.seconds
            assert device.status()["activity"] == "listening"
            own, capture = map(peak_megabytes, processes)
            capture -= shared_megabytes(*processes)
            longest = max(row.end - row.start for row in eventually(lambda: device.rows("estimates")))

    print(f"load average {os.getloadavg()[0]:.1f}")
    print(f"quiet room: {cpu:.2f}% of a core (goal: under {CPU_GOAL})")
    memory = own + capture
    print(
        f"peak memory: {memory:.0f} MB (agent {own:.0f}, after an utterance of {longest:.0f} s; microphone's "
        f"process {capture:.0f}; goal: at most {MEMORY_GOAL})"
    )
    print(
        f"end of speech to stored estimate: median {statistics.median(waits):.2f} s, "
        f"longest {max(waits):.2f} s of {len(waits)} (goal: under {DELAY_GOAL})"
    )
    return cpu >= CPU_GOAL or memory > MEMORY_GOAL or max(waits) >= DELAY_GOAL


if __name__ == "__main__":
    sys.exit(main())
