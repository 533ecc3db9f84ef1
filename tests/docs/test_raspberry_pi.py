import shlex
import subprocess

import httpx

from emotide_agent import agent, status
from emotide_agent.buttons import parse_pins
from emotide_hub import participants, server
from tests.docs.machine import Machine
from tests.docs.manual import examples, fill_in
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
