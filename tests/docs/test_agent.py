import os
import signal
import subprocess

from emotide_agent import status
from emotide_hub import server
from emotide_hub.enrolment import participants
from tests.docs.manual import environment, examples, fill_in
from tests.needs import eventually


def test_the_first_two_commands_bring_up_an_agent_that_waits_for_consent(tmp_path):
    (steps,) = examples("docs/agent.md", "sh")
    state = tmp_path / ".emotide"
    with server.running(tmp_path / "hub", pages=False) as served:
        script = fill_in(steps, {"enrol CODE": f"enrol {participants.invite(served.hub, 'P001').code}"})
        options = {"env": environment(HOME=tmp_path), "stdin": subprocess.DEVNULL, "start_new_session": True}
        with subprocess.Popen(["bash", "-ec", script], **options) as shell:
            try:
                eventually((state / "status.json").exists)
                assert status.read(state)["activity"] == "consent"
            finally:
                os.killpg(shell.pid, signal.SIGINT)
    assert shell.returncode == 0
