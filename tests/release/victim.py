"""Real agent processes that die by SIGKILL at a chosen step of an update.

Each line of standard input is `STEP STATE`. An agent is forked for it, to spare it Python's start, and a
line of standard output then gives the steps that it came to, and its exit status.
"""

import itertools
import os
import signal
import sys
from collections import Counter
from pathlib import Path

from emotide.model import load_model
from emotide_agent.agent import Agent
from emotide_agent.sync.link import Link


class NoSound:
    live = False

    def close(self):
        pass


def update(state, fatal):
    seen = Counter()

    def step(kind):
        seen[kind] += 1
        name = f"{kind}:{seen[kind]}"
        os.write(sys.stdout.fileno(), f"{name} ".encode())  # in one piece, as two threads take steps
        if name == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(event, details):
        if event in ("os.rename", "os.remove"):
            path = Path(details[event == "os.rename"])
            if path.name.startswith("release."):
                step("journal" if path.name == "release.json" else event.removeprefix("os."))
        elif event == "subprocess.Popen":
            step("spawn")
        elif event == "open" and str(details[0]).endswith("statm") and next(looks) == 5:
            step("trial")

    def ask(link, request, ask=Link.ask):
        step("chunk")
        return ask(link, request)

    looks, Link.ask = itertools.count(), ask
    os.environ["VICTIM"] = str(state)  # marks its trial
    with Agent(state, NoSound(), model=load_model("is09")) as agent:
        sys.addaudithook(audit)
        agent.settle()
        step("probation")


if __name__ == "__main__":
    for line in sys.stdin:
        fatal, state = line.strip().split(" ", 1)
        if not (child := os.fork()):
            update(Path(state), fatal)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(status, flush=True)
