"""The change flags under a real model and real ASPF rounds, on simulated days made of acted clips.

Half of a speaker's clips are reported, three a day after a set-up; the days are made from the rest.
"""

import argparse
from collections import defaultdict

import numpy as np

import emotide
from emotide import decode, yardstick
from emotide.audio import RATE
from emotide_hub.flags import detection
from emotide_hub.flags.history import History
from emotide_training import corpora
from tests import voices
from tests.fleet import CLASSES
from tests.web.drift import BASELINE, is_sadness_up
from tests.web.lives import daily_shares

DAYS = BASELINE + 14
STOCK = 1_000


def speakers(model, corpus):
    """[speaker][class]: the estimates of their clips."""
    tracker, found = emotide.Tracker(model), defaultdict(lambda: [[] for _ in CLASSES])
    for clip in corpora.load(corpus):
        if clip.label in CLASSES:
            found[clip.speaker][CLASSES.index(clip.label)].append(
                tracker.classify(decode.read(clip.path), RATE)
            )
    return list(found.values())


def stock(classes, random):
    """STOCK of each: random blends of a speaker's few dozen clips, with the same mean and covariance."""
    blends = [random.normal(size=(STOCK, len(held))) / np.sqrt(len(held) - 1) for held in classes]
    return np.concatenate([h.mean(0) + b @ (h - h.mean(0)) for h, b in zip(classes, blends, strict=True)])


def reading(tracker, features):
    error = tracker.classify(voices.sentences()[0], RATE).error
    return tracker.weigh(features), tracker.predict(features), error, tracker.model.id


def classifiers(model, clips, random):
    """What each day's classifier makes of a stock of utterances, which holds STOCK of each class."""
    pools = [random.permutation(len(own)) for own in clips]
    held = [np.stack([own[at].features for at in pool[::2]]) for own, pool in zip(clips, pools, strict=True)]
    tracker, features, readings = emotide.Tracker(model), stock(held, random), []
    for day in range(DAYS):
        for index in random.choice(4, 3) if day else [*range(4)] * 2:
            tracker.report(clips[index][random.choice(pools[index][1::2])], CLASSES[index])
        tracker.adapt()
        readings.append(reading(tracker, features))
    return readings


def history(readings, sadness, seed, kept):
    """`kept` is the number of utterances in the yardstick at each round."""
    random, recent = np.random.default_rng(seed), np.zeros(0, int)
    result = History(0, DAYS - 1, [], [])
    for day, shares in enumerate(daily_shares(random, sadness, 0.5)):
        if day and kept:
            pair = (
                yardstick.Judgement(readings[at][3], at, readings[at][0][recent], readings[at][1][recent])
                for at in (day - 1, day)
            )
            if bridge := yardstick.bridge(*pair, CLASSES):
                result.bridges.append((1, bridge))
        heard = STOCK * random.choice(4, 300, p=shares) + random.integers(STOCK, size=300)
        recent = np.r_[recent, heard][-kept:]
        # The flags use the labels only to add up the speech, so each class is given its weight's worth.
        for label, weight in zip(CLASSES, readings[day][0][heard].sum(axis=0).tolist(), strict=True):
            ms = 3_000 * weight
            sums = weight, ms, -55 * weight, weight, ms * readings[day][2], ms
            result.slices.append((day, 1, readings[day][3], day, label, *map(round, sums)))
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="such as nemo=DIR")
    parser.add_argument("--model")
    parser.add_argument(
        "--runs", type=int, default=6, help="of rounds for each speaker; each gives ten wearers"
    )
    arguments = parser.parse_args()
    model = emotide.load_model(arguments.model)
    people = speakers(model, arguments.corpus)
    random, results = np.random.default_rng(0), defaultdict(list)
    for clips in people * arguments.runs:
        readings = classifiers(model, clips, random)
        for seed in random.integers(2**32, size=10):
            for name, used, kept in (
                ("no rounds", [readings[BASELINE]] * DAYS, 0),
                ("daily rounds", readings, yardstick.SIZE),
                ("daily rounds, restarted daily", readings, 150),
                ("daily rounds without bridges", readings, 0),
            ):
                steady = detection.find(history(used, [0.1] * DAYS, seed, kept)).flags
                shifted = detection.find(history(used, [0.1] * BASELINE + [0.3] * 14, seed, kept)).flags
                raised = [flag.raised - BASELINE for flag in shifted if is_sadness_up(flag)]
                results[name].append(
                    (any(0 <= day < 4 for day in raised), any(day >= 0 for day in raised), len(steady))
                )
    print(f"{model.id}, {len(people)} speakers; true sadness rises from 10% to 30%")
    for name, values in results.items():
        soon, later, false = np.mean(values, axis=0)
        print(
            f"  {name:30} {soon:4.0%} in 4 days, {later:4.0%} in 14; {false:.2f} false flags in {DAYS} days"
        )


if __name__ == "__main__":
    main()
