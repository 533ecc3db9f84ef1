import itertools
import os
import signal
import subprocess
import time

from emotide_agent import agent, status
from emotide_agent.simulation.clock import FastClock
from emotide_agent.simulation.wearer import ManualSource
from emotide_agent.source import Gap, Sound
from emotide_hub import server
from emotide_hub.enrolment import participants
from tests.agent.rig import EAGER, RATE, Device, sentences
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


def test_the_app_sets_up_prints_estimates_and_takes_an_answer(tmp_path, monkeypatch, capsys):
    (code,) = examples("docs/agent.md", "python")
    clock, typed = FastClock(time.time()), iter(["yes", "sadness"])

    class Talker(ManualSource):
        """In place of the microphone, until the wearer has answered."""

        def __init__(self, _now):
            self.script = itertools.cycle([part for each in sentences() for part in (each, None)])

        def read(self):
            samples = next(self.script)
            clock.seconds += 3 if samples is None else len(samples) / RATE
            heard = (
                Gap(clock.seconds - 3, clock.seconds, None)
                if samples is None
                else Sound(samples, RATE, clock.seconds)
            )
            return None if names["agent"].view.answers or clock.seconds > 3_600 else heard

    monkeypatch.setattr(agent, "Microphone", Talker)
    monkeypatch.setattr(agent, "SystemClock", lambda: clock)
    monkeypatch.setenv("HOME", str(tmp_path))
    with server.running(tmp_path / "hub", pages=False) as served:
        Device(served.hub, tmp_path / ".emotide", consent=False, allow_unverified=False, prompts=EAGER)
        exec(code, names := {"input": lambda _: next(typed)})
    first, *estimates = capsys.readouterr().out.splitlines()
    assert first.startswith("Talk calmly") and estimates and all(" s of " in line for line in estimates)
    assert [answer.label for answer in names["agent"].view.answers] == ["sadness"]
