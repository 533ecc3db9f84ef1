import re
import shlex
import subprocess

import httpx
import pytest

from emotide_agent import agent, status
from emotide_agent.ui.buttons import parse_pins
from emotide_hub import server
from emotide_hub.enrolment import participants
from tests.docs.machine import Machine
from tests.docs.manual import ROOT, examples, fill_in
from tests.needs import eventually, free_port

INSTALL, OPTIONS, HAND_OVER, TAKE_BACK = examples("docs/raspberry-pi.md", "sh")


def test_a_device_is_set_up_handed_to_a_wearer_and_taken_back(tmp_path):
    state = tmp_path / "var/lib/emotide"
    with server.running(tmp_path / "hub", pages=False) as served, Machine(tmp_path) as pi:
        pi.run(INSTALL)
        assert pi.was_told("enable", "emotide-agent")
        unit = pi.unit("emotide-agent")
        assert int(unit["WatchdogSec"]) > 3 * agent.CHORES
        assert (unit["Type"], unit["MemorySwapMax"], unit["LimitCORE"]) == ("notify", "0", "0")

        code = participants.invite(served.hub, "P001").code
        own = {"CODE": code, '"$(hostname).local"': f"127.0.0.1 --port {free_port()}"}
        link = pi.run(fill_in(HAND_OVER, own)).split()[-1]
        assert subprocess.call(shlex.split(unit["ExecCondition"])) == 0
        pi.start("emotide-agent", OPTIONS.removeprefix("OPTIONS="), GPIOZERO_PIN_FACTORY="mock")
        eventually(lambda: status.read(state)["activity"] == "consent")
        assert httpx.get(link + "state", verify=False, trust_env=False).json()["hold"] == "consent"

        assert pi.stop("emotide-agent") == 0
        assert "Wiped" in pi.run(TAKE_BACK)
        assert {path.name for path in state.iterdir()} <= {"agent.lock"}
        assert subprocess.call(shlex.split(unit["ExecCondition"])) == 1  # so systemd restarts nothing


def test_the_example_leaves_the_pins_of_an_i2s_microphone_free():
    assert not set(parse_pins(OPTIONS.split()[-1]).values()) & {18, 19, 20, 21}


@pytest.mark.parametrize(("controllers", "done"), [("cpu io pids", "swapoff -a\n"), ("cpu memory pids", "")])
def test_swap_is_turned_off_where_the_units_limit_would_do_nothing(tmp_path, controllers, done):
    (tmp_path / "cgroup.controllers").write_text(controllers)
    (line,) = re.findall(r"ExecStartPre=\+(.*)", (ROOT / "deploy/emotide-agent.service").read_text())
    *shell, script = shlex.split(line.replace("/sys/fs/cgroup", str(tmp_path)))
    stand_in = 'swapoff() { echo swapoff "$@"; }; '
    assert subprocess.check_output([*shell, stand_in + script], text=True) == done
