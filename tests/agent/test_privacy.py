"""Watches every system call of a real agent while it hears speech, takes a report and syncs."""

import os
import re
import socket
import stat
import subprocess
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import psutil
import pytest

from emotide.protocol.broker import up_topic
from emotide.protocol.mqtt import Connection
from emotide.protocol.sealing import Envelope, Seal
from emotide.tracker import Tracker
from tests.agent.rig import RATE, Device, model, sentences
from tests.needs import eventually, program
from tests.virtual_microphone import VirtualMicrophone

CALLS = "connect,bind,openat,creat,write,writev,pwrite64,pwritev,sendto,sendmsg,sendmmsg"


def unescape(text):
    return bytes.fromhex("".join(re.findall(r"\\x(..)", text)))


@pytest.fixture(scope="module")
def run(served, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    (folder / "state").mkdir(mode=0o755)
    device = Device(served.hub, folder / "state", sync_seconds=1)
    speech = np.concatenate(sentences()[:2])
    speech = (speech * 20_000 + np.random.default_rng(0).normal(0, 10, len(speech))).astype(np.int16)
    row, payloads = device.rows("devices")[0], []
    spy = Connection(
        served.broker, [up_topic(row.name)], lambda _, data: payloads.append(data), lambda _: None
    )
    spy.start()
    assert spy.ready.wait(30)
    strace = [
        program("strace"),
        "-f",
        "--seccomp-bpf",
        "-y",
        "-xx",
        "-s99999",
        "-e",
        CALLS,
        "-o",
        folder / "calls",
    ]
    with (
        VirtualMicrophone(room=None) as microphone,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        (folder / "log").open("w") as log,
    ):
        systemd.bind(notify := f"{microphone.socket}.notify")
        environment = microphone.environment | {"NOTIFY_SOCKET": notify, "PYTHONDONTWRITEBYTECODE": "1"}
        with device.process(
            environment, prefix=strace, stdout=log, stderr=subprocess.STDOUT, umask=0
        ) as tracer:
            (agent,) = psutil.Process(tracer.pid).children()
            try:
                eventually(microphone.listeners)
                microphone.play(speech / 32_768)
                eventually(lambda: device.rows("estimates"))
                device.tap("answer", label="sadness")
                eventually(lambda: device.rows("reports"))
                libraries = [mapping.path for mapping in agent.memory_maps()]
                core_limit, link = agent.rlimit(psutil.RLIMIT_CORE), device.status()["page"]
            finally:
                agent.terminate()
                tracer.wait()
        systemd.setblocking(False)
        signs = []
        while b"STOPPING=1" not in signs:
            signs.append(systemd.recv(100))
    spy.close()
    seal = Seal(served.hub.key, row.public_key)
    sent = [msgspec.msgpack.encode(seal.open_request(Envelope.parse(payload))) for payload in payloads]
    calls = (folder / "calls").read_text().splitlines()
    written = {}
    for call in calls:
        if found := re.match(r"\d+ +(?:p?write|send)\w*\(\d+<([^>]*)>(.*)", call):
            written.setdefault(unescape(found[1]).decode(), bytearray()).extend(unescape(found[2]))
    return SimpleNamespace(**locals())


def holds_audio(data, speech):
    """Any of many millisecond scraps, as integers or floats."""
    scraps = [speech[at : at + 16] for at in range(0, len(speech) - 16, RATE // 100)]
    return any(s.tobytes() in data or (s / np.float32(32_768)).tobytes() in data for s in scraps)


def test_audio_is_written_to_one_pipe_and_nowhere_else(run):
    carrying = [target for target, data in run.written.items() if holds_audio(data, run.speech)]
    assert [target.partition(":")[0] for target in carrying] == ["pipe"]  # from the microphone's process
    assert not any(holds_audio(path.read_bytes(), run.speech) for path in run.device.state.iterdir())


def test_the_wire_carries_neither_audio_nor_features_nor_room_to_hide_them(run):
    (report,) = Tracker.restore(model(), (run.device.state / "tracker.bin").read_bytes()).reports
    assert any(b"sadness" in message for message in run.sent)
    for message in run.sent:
        assert not holds_audio(message, run.speech)
        assert report.features[:2].tobytes() not in message
        assert len(message) < 1_000


def test_it_writes_only_to_its_state_folder_and_the_log_holds_no_secret(run):
    opened = [
        call for call in run.calls if re.search(r"O_WRONLY|O_RDWR|creat\(", call) and "= -1" not in call
    ]
    paths = {Path(unescape(re.search(r'"([^"]*)"', call)[1]).decode()) for call in opened}
    others = {path for path in paths if path.parent not in (run.device.state, run.microphone.socket.parent)}
    # PortAudio's JACK client keeps a table of its own in memory.
    assert {p for p in others if not p.match("/dev/shm/jack*/*")} <= {Path(os.devnull), run.device.state}
    assert run.device.state / "outbox.db" in paths
    log = (run.folder / "log").read_text()
    assert run.link.split("/")[-2] not in log
    assert len(log) < 500


def test_it_connects_to_nothing_but_its_broker_and_listens_on_loopback(run):
    def addresses(verbs):
        found = [call for call in run.calls if re.match(rf"\d+ +({verbs})\(.*AF_INET", call)]
        pattern = r'htons\((\d+)\).*?"([^"]*)"'
        return {(unescape(m[2]).decode(), int(m[1])) for m in (re.search(pattern, call) for call in found)}

    own = {("127.0.0.1", 0)}
    assert addresses("bind") <= own | {("0.0.0.0", 0)}  # an outgoing connection may bind any port first
    assert addresses("connect|sendto|sendmm?sg") == {("127.0.0.1", run.served.broker.port)}


def test_the_state_is_its_owners_alone_and_no_core_can_be_dumped(run):
    for path in [run.device.state, *run.device.state.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert run.core_limit == (0, 0)


def test_a_live_agent_loads_neither_the_decoder_nor_a_heavy_library(run):
    assert any("onnxruntime" in path for path in run.libraries)
    assert not [path for path in run.libraries if re.search(r"/(av|torch|scipy|pandas|cryptography)/", path)]


def test_systemd_hears_that_it_is_ready_alive_and_stopping(run):
    assert run.signs[:2] == [b"READY=1", b"WATCHDOG=1"]
