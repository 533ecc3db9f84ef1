"""What the agent keeps, and says of itself, when things go wrong."""

import resource

import psutil
import pytest

from emotide.protocol import wire
from emotide_agent.system import battery
from tests.agent.rig import SAMPLE, command, sentences
from tests.needs import eventually
from tests.virtual_microphone import VirtualMicrophone


@pytest.mark.parametrize("action", ["run", "status", "reset", "pair"])
def test_a_folder_that_is_not_enrolled_is_left_alone(action, tmp_path):
    (tmp_path / "home").mkdir(mode=0o755)
    result = command("agent", action, "--state", tmp_path / "home")
    assert (result.returncode, "is not enrolled" in result.stderr) == (1, True)
    assert ((tmp_path / "home").stat().st_mode & 0o777, list((tmp_path / "home").iterdir())) == (0o755, [])


def test_a_second_agent_on_the_folder_is_refused(enrolled):
    with enrolled().running() as device:
        result = command("agent", "run", "--state", device.state, "--input", SAMPLE)
        assert (result.returncode, "another agent is using" in result.stderr) == (1, True)
        assert not device.kept(wire.Estimate)


@pytest.mark.parametrize("name", ["tracker.bin", "wearer.json", "outbox.db"])
def test_a_damaged_file_is_set_aside_each_time_and_reported(enrolled, name):
    device = enrolled()
    for number in (1, 2):
        with device.running():
            device.controls.consent(device.settings.consent_version)
            device.say()
            device.controls.answer("anger")
        damaged = bytes([number]) * 100 + (device.state / name).read_bytes()[100:-3]
        (device.state / name).write_bytes(damaged)
    with device.running():
        assert (device.agent.view.hold == "consent") == (name == "wearer.json")
        device.sync()
        assert f"{name}.damaged-2" in device.health().problem
    assert [(device.state / f"{name}.damaged-{n}").read_bytes()[0] for n in (1, 2)] == [1, 2]


def test_a_full_disk_stops_nothing_is_reported_and_loses_nothing_once_there_is_room(enrolled):
    device = enrolled(sync_seconds=0.5)
    with VirtualMicrophone() as microphone, device.process(microphone.environment) as process:
        eventually(lambda: not device.page("state")["fault"] and device.rows("consents"))
        # From here on the system refuses the agent every byte for a file.
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        microphone.play(sentences()[0])
        eventually(lambda: device.rows("estimates"))
        device.tap("answer", label="sadness")
        device.tap("pause")
        eventually(lambda: device.rows("reports") and device.health().disk_full)
        assert not (device.state / "wearer.json").exists(), "or a restart would listen again"
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    with device.running():
        assert [report.label for report in device.agent.tracker.reports] == ["sadness"]
        assert device.agent.view.hold == "paused"
        assert len(device.kept(wire.Estimate)) == 1


def test_the_battery_is_reported_where_there_is_one(enrolled, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil._pslinux, "POWER_SUPPLY_PATH", str(tmp_path / "power"))
    assert battery.battery() is None
    (tmp_path / "power/BAT0").mkdir(parents=True)
    (tmp_path / "power/BAT0/capacity").write_text("41\n")
    with enrolled().running() as device:
        device.sync()
        assert device.health().battery == 41


def test_every_moment_of_a_run_is_accounted_for_and_a_suspend_is_left_as_off(enrolled):
    with enrolled().running(online=False) as device:
        for _ in range(40):
            device.wait(10)
        device.wait(30, "unplugged")
        device.controls.pause(None)
        device.wait(200)
        device.controls.resume()
        device.clock.seconds += 5_000
        device.wait(20)
        device.agent.core.coverage.close()
        spans = [r for r in device.agent.core.outbox.since(0) if isinstance(r.body, wire.Coverage)]
    found = [
        (round(r.start - device.clock.start), r.body.state, round(r.body.duration_ms / 1000)) for r in spans
    ]
    listening = [(0, "listening", 300), (300, "listening", 100)]
    assert found == [*listening, (400, "microphone", 30), (430, "paused", 200), (5630, "listening", 20)]
