"""A real agent whose wearer talks and reports without end. Prints the id of each record once it is stored."""

import itertools
import os
import random
import sys
import time
from importlib.resources import files
from pathlib import Path

import emotide
from emotide import decode
from emotide.audio import RATE
from emotide_agent.agent import Agent
from emotide_agent.controls import Controls
from emotide_agent.source import Gap, Sound
from emotide_agent.system.clock import SystemClock


class Chatter:
    """The sample, round and round, twenty times as fast as it was spoken."""

    live = True

    def __init__(self):
        self.clock, speech = SystemClock(), decode.read(files("emotide_cli") / "sample.opus")
        self.seconds = itertools.cycle(speech[at : at + RATE] for at in range(0, len(speech), RATE))

    def read(self):
        time.sleep(0.05)
        return Sound(next(self.seconds), RATE, self.clock.monotonic())

    def rest(self):
        return Gap(self.read().start, self.clock.monotonic(), None)

    def close(self):
        pass


def main(state):
    parent = os.getppid()
    with Agent(state, Chatter(), model=emotide.load_model("is09")) as agent:
        add, controls = agent.core.outbox.add, Controls(agent)

        def announced(body, *arguments):
            record = add(body, *arguments)
            # In one write, as agents share the file and may be killed at any moment.
            os.write(1, f"{record} {getattr(body, 'target', '')}\n".encode())
            return record

        agent.core.outbox.add = announced
        while os.getppid() == parent and agent.step():
            if random.random() < 0.15:
                controls.answer(random.choice(agent.tracker.classes))
                if random.random() < 0.3:
                    controls.undo()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
