"""SIGKILL, in real processes."""

import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from emotide_agent.updates import trial
from tests.needs import eventually
from tests.release import bundles
from tests.release.rig import Device, own, publish

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and watches /proc")


@pytest.fixture(scope="module")
def kill_at():
    command = [sys.executable, "-m", "tests.release.victim"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as forker:

        def kill(step, state):
            print(step or "none", state, file=forker.stdin, flush=True)
            *steps, status = forker.stdout.readline().split()
            assert int(status) == (-signal.SIGKILL if step else 0), (step, steps)
            return steps

        yield kill


def offer(device, bundle):
    """The agent has heard of it, and has not begun."""
    number = publish(device.hub, bundle, "all")
    device.sync()
    return number


def test_a_kill_at_every_step_of_an_update_leaves_a_working_model(serving, tmp_path, kill_at):
    device, old, new = Device(serving, tmp_path / "state"), bundles.head(2), bundles.heavy(130_000)
    with device.running():
        for earlier in (bundles.head(1), old):  # the update ends by deleting the parts of the first
            device.take(earlier, probation=1)
            device.hear()
        device.controls.answer("sadness")
        number = offer(device, new)
    shutil.copytree(device.state, tmp_path / "before")

    steps, woke_on = kill_at(None, device.state), []
    assert {step.split(":")[0] for step in steps} == {
        "journal",
        "chunk",
        "rename",
        "spawn",
        "trial",
        "remove",
        "probation",
    }
    for step in steps[:-1]:  # the last is the clean stop
        shutil.rmtree(device.state)
        shutil.copytree(tmp_path / "before", device.state)
        kill_at(step, device.state)
        with device.running():
            woke_on.append(device.hear())
            device.agent.settle()
            assert (device.hear(), device.status()["release"]) == (new.id, number), step
            assert len(device.agent.tracker.reports) == 1
        assert {path.read_bytes() for path in device.state.glob("*release.part*")} == {
            *old.parts.values(),
            *new.parts.values(),
        }
    assert (woke_on[0], woke_on[-1], set(woke_on)) == (old.id, new.id, {old.id, new.id})


def test_three_kills_on_probation_restore_the_previous_model_and_two_do_not(serving, tmp_path, kill_at):
    device = Device(serving, tmp_path / "state")
    with device.running():
        number = device.take(bundles.head())
    for _ in range(2):
        kill_at("probation:1", device.state)
    with device.running():
        assert device.hear() == bundles.head().id
    kill_at("probation:1", device.state)
    with device.running():
        assert "crashed 3 times on probation" in device.reach(number, "restored").reason
        assert device.hear() == own().id


def test_a_trial_dies_with_its_agent_and_one_that_keeps_killing_it_is_given_up(serving, tmp_path, kill_at):
    device = Device(serving, tmp_path / "state")
    with device.running():
        number = offer(device, bundles.hanging())
    for _ in range(3):
        kill_at("trial:1", device.state)

    def orphans():
        found = psutil.process_iter(["cmdline", "environ", "status"])
        ours = (each for each in found if (each.info["environ"] or {}).get("VICTIM") == str(device.state))
        return [each for each in ours if trial.__name__ in each.info["cmdline"]]

    eventually(lambda: not orphans())
    with device.running():
        assert "crashed 3 times while checking it" in device.reach(number, "refused").reason
        assert device.hear() == own().id
