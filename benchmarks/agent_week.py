"""The agent's memory over a simulated week of 2,000 utterances a day, syncing as it goes.

python -m benchmarks.agent_week --corpus nemo=DIR [--utterances 2000]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import emotide
from emotide.io import memory
from emotide_agent import lifecycle
from emotide_agent.simulation import cast
from emotide_agent.simulation.clock import FastClock
from emotide_agent.simulation.life import Habits
from emotide_agent.simulation.wearer import DAY, SimulatedWearer
from emotide_training import corpora

DAYS = 7
GOAL = 2.0  # MB of growth from the end of the second day, by when every bounded buffer is full
EMOTIDE = [sys.executable, "-m", "emotide_cli"]


def week(state, corpus, utterances):
    model, places = emotide.load_model(), cast.Places()
    role = cast.roles(corpora.load(corpus), model.classes, seed=0)[0]
    for clip in [*role.partners, *(clip for clips in role.lived.values() for clip in clips)]:
        for place in range(places.count):
            places.render(clip, place)  # the simulator's own memory is taken before the start
    clock = FastClock(time.time() // DAY * DAY - DAYS * DAY)
    with SimulatedWearer(state, role, places, model, clock, seed=0) as wearer, wearer.agent.link as link:
        for day in range(DAYS):
            wearer.live_day(day, Habits(utterances=utterances))
            assert link.drain(120)
            memory.give_back()  # as the service does every few seconds
            yield psutil.Process().memory_info().rss / 1e6, len(wearer.agent.tracker.reports)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True)
    parser.add_argument("--utterances", type=int, default=2_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data, state = Path(folder, "hub"), Path(folder, "state")
        serve = [*EMOTIDE, "hub", "serve", "--data", data, "--no-pages", "--broker-port", "0"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE) as hub:
            try:
                hub.stdout.readline()
                code = subprocess.check_output(
                    [*EMOTIDE, "hub", "invite", "SIM001", "--data", data], text=True
                )
                lifecycle.enrol(code, state, simulated=True)
                sizes = []
                for size, reports in week(state, arguments.corpus, arguments.utterances):
                    sizes.append(size)
                    print(
                        f"day {len(sizes)}: {size:.1f} MB with the simulator, {reports} reports", flush=True
                    )
            finally:
                hub.terminate()
    growth = sizes[-1] - sizes[1]
    print(f"growth from day 2 to day {DAYS}: {growth:.1f} MB (goal: under {GOAL})")
    return growth >= GOAL


if __name__ == "__main__":
    sys.exit(main())
