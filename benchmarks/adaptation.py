"""CPU time of one round, and of restoring a tracker, by the number of self-reports. Runs on a device too."""

import argparse
import dataclasses
import itertools
import statistics

import numpy as np

import emotide
from benchmarks import day
from benchmarks.tracker import cpu
from emotide.audio import RATE

GOALS_MS = {12: 40, 500: 1_000}


def taught(model, count):
    """Its reports are scattered about real estimates, and not yet learned."""
    tracker, rng = emotide.Tracker(model), np.random.default_rng(0)
    estimates = tracker.feed(day.speech()[0], RATE) + tracker.flush()
    for _, estimate, label in zip(range(count), itertools.cycle(estimates), itertools.cycle(model.classes)):
        features = estimate.features * rng.normal(1, 0.1, len(estimate.features)).astype("float32")
        tracker.report(dataclasses.replace(estimate, features=features), label)
    return tracker


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    chosen = emotide.load_model(parser.parse_args().model)
    print("Reports  round ms  restore ms  state kB  goal ms (median of 7)")
    for reports in (12, 100, 500):
        trackers = [taught(chosen, reports) for _ in range(7)]
        rounds = 1e3 * statistics.median(cpu(tracker.adapt) for tracker in trackers)
        state = trackers[0].save()
        restore = 1e3 * statistics.median(cpu(emotide.Tracker.restore, chosen, state) for _ in trackers)
        print(
            f"{reports:7}{rounds:10.1f}{restore:12.1f}{len(state) / 1e3:10.0f}{GOALS_MS.get(reports, ''):9}"
        )
