"""How often the change flags find a true shift, and how often they are raised without one. All simulated."""

import argparse
import math
from dataclasses import replace

from tests.web.drift import BASELINE, JUMP, Scenario, found, is_sadness_up

HALF_YEAR = 183
SHIFT = Scenario(shift=BASELINE)
ROUNDS = replace(SHIFT, rounds=True)
UPDATE = replace(ROUNDS, update=BASELINE + 1, update_bias=None)
DETECTION = {  # name: scenario, and whether the goal of 90% applies
    "variation 0.5": (SHIFT, True),
    "variation 0.5, rough speech": (replace(SHIFT, rough=True), True),
    "daily rounds": (ROUNDS, True),
    "daily rounds, and an update on day 2": (UPDATE, True),
    "the same, with rough speech": (replace(UPDATE, rough=True), False),
    "daily rounds, and an update that hides the whole shift": (replace(UPDATE, update_bias=-JUMP), False),
    "daily rounds, and the agent restarted daily": (replace(ROUNDS, restarts=True), False),
    "an update on day 2 without a bridge": (replace(UPDATE, rounds=False, bridges=False), False),
    "variation 0.8": (replace(SHIFT, spread=0.8), False),
    "variation 0.8, within 14 days": (replace(SHIFT, spread=0.8, days=BASELINE + 14), False),
    "a rise to 20% only, within 14 days": (replace(SHIFT, sadness=0.2, days=BASELINE + 14), False),
}
STEADY = Scenario(days=BASELINE + HALF_YEAR)
FALSE_FLAGS = {
    "variation 0.5": (STEADY, True),
    "variation 0.5, rough speech": (replace(STEADY, rough=True), True),
    "variation 0.8": (replace(STEADY, spread=0.8), False),
    "daily rounds": (replace(STEADY, rounds=True), True),
    "daily rounds, and the agent restarted daily": (replace(STEADY, rounds=True, restarts=True), True),
    "daily rounds without bridges": (replace(STEADY, rounds=True, bridges=False), False),
}
CALM = Scenario(days=BASELINE + 14)
EVENTS = {
    "nothing": CALM,
    "an update": replace(CALM, update=BASELINE),
    "an update without a bridge": replace(CALM, update=BASELINE, bridges=False),
    "a gap of a week": replace(CALM, gap=range(BASELINE, BASELINE + 7)),
    "another room": replace(CALM, room=BASELINE),
    "another device": replace(CALM, device=BASELINE),
    "one wild day": replace(CALM, wild=BASELINE),
    "control: an update kept from the hub": replace(CALM, update=BASELINE, told=False),
}


def mean(values):
    """With its standard error."""
    middle = sum(values) / len(values)
    return middle, math.sqrt(sum((value - middle) ** 2 for value in values)) / len(values)


def few(seeds):
    return seeds[: len(seeds) // 4]


def detection(seeds):
    print("Sadness from 10% to 30%, flagged within 4 days (goal: 90%)")
    for name, (scenario, goal) in DETECTION.items():
        rate, error = mean(
            [any(map(is_sadness_up, found(scenario, seed))) for seed in (seeds if goal else few(seeds))]
        )
        yield f"{name:60} {rate:6.1%} +- {error:.1%}", goal and rate < 0.9


def false_flags(seeds):
    print("False flags of every kind in 6 months (goal: 1 at most)")
    for name, (scenario, goal) in FALSE_FLAGS.items():
        raised = [found(scenario, seed) for seed in (few(seeds) if goal else few(few(seeds)))]
        count, error = mean([len(own) for own in raised])
        sad = mean([sum(map(is_sadness_up, own)) for own in raised])[0]
        yield f"{name:60} {count:6.2f} +- {error:.2f}, {sad:.2f} for sadness up", goal and count > 1


def voice(seeds):
    print("With voice measures: their false flags in 6 months, and all of them (goal: 1 at most)")
    for name in ("variation 0.5", "variation 0.5, rough speech"):
        raised = [found(replace(FALSE_FLAGS[name][0], voice=True), seed) for seed in few(seeds)]
        own, error = mean([sum(flag.measure == "voice" for flag in flags) for flags in raised])
        count = mean([len(flags) for flags in raised])[0]
        yield f"{name:60} {own:6.3f} +- {error:.3f}, of {count:.3f}", count > 1
    for slowed, days in (3, 14), (4, 14), (6, 14):
        scenario = replace(SHIFT, days=BASELINE + days, voice=True, slowed=slowed)
        rate, error = mean(
            [any(flag.label == "speech_rate" for flag in found(scenario, seed)) for seed in few(few(seeds))]
        )
        name = f"speech slower by {slowed} daily deviations, flagged within {days} days"
        yield f"{name:60} {rate:6.1%} +- {error:.1%}", False


def events(seeds):
    print("Wearers with any flag in the 14 days after")
    for name, scenario in EVENTS.items():
        rate, error = mean([bool(found(scenario, seed)) for seed in few(seeds)])
        yield f"{name:60} {rate:6.1%} +- {error:.1%}", False
    lasting = replace(SHIFT, days=BASELINE + 56)
    count, error = mean([sum(map(is_sadness_up, found(lasting, seed))) for seed in few(seeds)])
    yield f"One shift that lasts 8 weeks is flagged {count:.2f} +- {error:.2f} times", False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--wearers", type=int, default=2_000, help="for a goal of detection; the rest get fewer"
    )
    parser.add_argument("--seed", type=int, default=2_000_000, help="the thresholds were set on lower seeds")
    arguments = parser.parse_args()
    seeds, met = range(arguments.seed, arguments.seed + arguments.wearers), True
    for part in (detection, false_flags, voice, events):
        for line, missed in part(seeds):
            print(f"  {line}{'  MISSED' * missed}", flush=True)
            met &= not missed
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(main())
