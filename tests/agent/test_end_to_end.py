"""From real speech in a microphone to `emotide timeline`, by the commands that users type."""

import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime

import numpy as np
import pytest

from emotide import decode
from emotide.protocol import wire
from emotide_agent.system.clock import SystemClock
from emotide_hub.store.hub import Hub
from tests.agent.rig import EAGER, EMOTIDE, Device, command
from tests.needs import corpus, eventually, free_port, program
from tests.servers import Mosquitto, listening
from tests.sync.wearable import Outbox
from tests.virtual_microphone import VirtualMicrophone

BROKERS = ("embedded", "mosquitto")


@contextmanager
def serving(folder, broker):
    with ExitStack() as stack:
        port = free_port()
        if broker == "mosquitto":
            options = ["--broker", stack.enter_context(Mosquitto(folder)).url]
        else:
            options = ["--broker-port", str(free_port())]
        line = [*EMOTIDE, "hub", "serve", "--data", folder / "hub", "--port", str(port), *options]
        process = stack.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE))
        stack.callback(process.terminate)
        assert process.stdout.readline()
        eventually(lambda: listening(port))
        yield stack.enter_context(Hub.open(folder / "hub")), f"http://127.0.0.1:{port}"


def read_until(terminal, text):
    seen = b""
    while text.encode() not in seen:
        seen += os.read(terminal, 1)


def wear(folder, broker):
    """Plays an angry and a sad clip, says that the second was happy, and plays that one again."""
    actor = corpus("ravdess") / "Actor_01"
    angry, sad = (decode.read(next(actor.glob(f"03-01-{n}-02-01-01-01.*"))) for n in ("05", "04"))
    with serving(folder, broker) as (hub, url), VirtualMicrophone() as microphone:
        device = Device(hub, folder / "state", enrol=False, prompts=EAGER, sync_seconds=1)
        assert command("agent", "enrol", device.invitation.code, "--state", device.state).returncode == 0
        terminal, tty = pty.openpty()
        with device.process(microphone.environment, stdin=tty, stdout=tty) as process:
            os.close(tty)
            read_until(terminal, "Type 'agree'")
            assert not microphone.listeners()
            os.write(terminal, b"agree\n")
            eventually(lambda: microphone.listeners() and not device.page("state")["fault"])
            for clip, answer in (angry, "skip"), (sad, "happiness"):
                microphone.play(clip)
                eventually(lambda: device.page("state")["question"])
                read_until(terminal, "How did you feel")
                os.write(terminal, f"{answer}\n".encode())
                read_until(terminal, f"Noted: {answer}")
            microphone.play(sad)
            eventually(lambda: device.rows("estimates")[-1:] and device.rows("estimates")[-1].round)
            os.write(terminal, b"pause\n")
            eventually(lambda: not microphone.listeners() and not device.status()["unsent"])
        os.close(terminal)
        assert process.returncode == 0
        token = command("hub", "token", "--data", folder / "hub").stdout.strip()

        def pull(table):
            options = ["--hub", url, "--format", "jsonl", "--table", table]
            result = command("timeline", device.name, *options, env=os.environ | {"EMOTIDE_TOKEN": token})
            return [json.loads(line) for line in result.stdout.splitlines()]

        with Outbox(device.state, SystemClock()) as outbox:
            return outbox.since(0), pull("estimates"), pull("reports")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """In real time, so both at once."""
    corpus("ravdess"), program("pulseaudio"), program("mosquitto")
    with ThreadPoolExecutor() as pool:
        yield {broker: pool.submit(wear, tmp_path_factory.mktemp(broker), broker) for broker in BROKERS}


@pytest.mark.parametrize("broker", BROKERS)
def test_the_timeline_is_exactly_what_the_device_made_and_a_self_report_changes_it(runs, broker):
    made, rows, reports = runs[broker].result()
    estimates = [record for record in made if isinstance(record.body, wire.Estimate)]
    assert [row["id"] for row in rows] == [record.id for record in estimates]
    for row, record in zip(rows, estimates, strict=True):
        start, end = (datetime.fromisoformat(row[name]).timestamp() for name in ("start", "end"))
        body = record.body
        assert start == pytest.approx(record.start, abs=0.002)
        assert end - start == pytest.approx(body.duration_ms / 1000, abs=0.002)
        assert {name: round(row[name] * wire.WHOLE) for name in body.probabilities} == body.probabilities
        assert (row["label"], row["model"], row["round"]) == (body.label, body.model, body.round)
        assert (row["time_certain"], row["speaker_verified"]) == (True, False)

    (report,) = reports
    (reported,) = (row for row in rows if row["id"] == report["estimate"])
    assert (report["label"], report["source"]) == ("happiness", "prompt")
    assert rows[0]["anger"] > 0.5
    assert np.mean([row["happiness"] for row in rows if row["round"]]) > reported["happiness"] + 0.05
