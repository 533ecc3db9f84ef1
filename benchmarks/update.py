"""A whole new model reaches an agent that is listening to a live microphone: its memory, and the time taken.

python -m benchmarks.update
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.agent_live import without_pauses
from emotide_hub import server
from tests.agent.rig import sentences
from tests.needs import eventually
from tests.release import bundles
from tests.release.rig import Device, publish
from tests.servers import Mosquitto
from tests.virtual_microphone import VirtualMicrophone

DURING_GOAL, AFTER_GOAL = 180, 150  # MB
MORE = 6  # updates, to show that they leave nothing behind


def megabytes(agent):
    """In all: each process's own pages, and the agent's shared ones, which are the others' libraries too."""
    own = agent.memory_full_info()
    total = twice = own.rss
    for child in agent.children(recursive=True):
        with suppress(psutil.Error):
            if child.cmdline() != agent.cmdline():  # or it is the agent's memory, in the instant before exec
                memory = child.memory_full_info()
                total, twice = total + memory.uss, twice + memory.rss
    return total / 1e6, twice / 1e6


@contextmanager
def watched(agent, peaks, name):
    """Samples every few milliseconds."""
    done, seen = threading.Event(), [megabytes(agent)]

    def watch():
        while not done.wait(0.005):
            seen.append(megabytes(agent))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        peaks[name] = np.max(seen, 0)


def set_up(device, microphone, speech):
    for label, part in zip(device.settings.classes, np.array_split(np.tile(speech, 2), 4), strict=True):
        device.tap("start_voice", label=label)
        eventually(microphone.listeners)
        microphone.play(part)
    device.tap("finish_voice")


def main():
    base, peaks = bundles.shipped("default"), {}
    same, moved = bundles.rewritten(base), bundles.changed(base=base, name="moved", space="other-features")
    speech = np.concatenate([np.pad(sentence, (0, 8_000)) for sentence in sentences()])
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(folder) as broker,
        server.running(Path(folder, "hub"), broker=broker.url, pages=False) as served,
        VirtualMicrophone(room=-60) as microphone,
    ):
        device = Device(served.hub, Path(folder, "state"), allow_unverified=False, sync_seconds=5)
        device.wait = lambda _: None  # the agent runs by itself
        with device.process(microphone.environment) as process:
            agent = psutil.Process(process.pid)
            with watched(agent, peaks, "before"):
                set_up(device, microphone, speech)
                microphone.play(speech)

            talker, begun = threading.Thread(target=microphone.play, args=[np.tile(speech, 2)]), time.time()
            with watched(agent, peaks, "during an update"):
                talker.start()
                device.take(same)
                seconds = time.time() - begun
                talker.join()
            time.sleep(7)  # for the last estimates to arrive
            models = [row.model for row in device.rows("estimates") if row.start > begun - 1]
            lost = [row for row in device.rows("coverage") if row.start > begun and row.state != "listening"]

            with watched(agent, peaks, "during one to a new feature space"):
                device.reach(number := publish(served.hub, moved, "all"), "set-up")
                set_up(device, microphone, speech)
                device.reach(number, "probation")
            with watched(agent, peaks, "while it is compared"):
                microphone.play(speech)
            with watched(agent, peaks, "at an answer then"):
                device.tap("answer", label="neutral")
                eventually(lambda: device.standing(number).reports)
            with watched(agent, peaks, f"during {MORE} more"):
                for number in range(MORE):
                    device.take(bundles.changed(base=moved, name=f"more{number}"))
                    microphone.play(sentences()[number % len(sentences())])
            with watched(agent, peaks, "after them all"):
                microphone.play(speech)
                microphone.play(without_pauses())

    size = sum(map(len, same.parts.values())) / 1e6
    print(f"load average {os.getloadavg()[0]:.1f}")
    print(f"{size:.1f} MB, from publishing to the hub hearing of the swap: {seconds:.1f} s")
    print(f"{len(models)} estimates of {2 * len(sentences())} sentences; {len(lost)} breaks in listening")
    for name, (total, twice) in peaks.items():
        print(f"peak memory {name}: {total:.0f} MB ({twice:.0f} counting shared libraries in each process)")
    print(f"goals: at most {DURING_GOAL} MB during an update, and {AFTER_GOAL} after")
    heavy = max(total for total, _ in peaks.values()) > DURING_GOAL or peaks["after them all"][0] > AFTER_GOAL
    return heavy or bool(lost) or same.id not in models


if __name__ == "__main__":
    sys.exit(main())
