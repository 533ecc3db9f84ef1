"""Learning from a cohort, with simulated wearers made of acted recordings.

In each draw half of the speakers contribute, through the agent's own code and a hub. A tenth of their reports
are wrong, and one of them answers at random. The other half join later.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import emotide
from benchmarks import flags_adapted
from emotide import yardstick
from emotide.model import Model
from emotide.population import summarise
from emotide.protocol import wire
from emotide_agent.core.cohort import Cohort
from emotide_agent.system.folder import Folder
from emotide_hub.enrolment import studies
from emotide_hub.flags import detection
from emotide_hub.release import candidate
from emotide_hub.store.hub import Hub
from tests.fleet import CLASSES, Device
from tests.web.drift import BASELINE, is_sadness_up

WRONG, SETTINGS = 0.1, wire.Settings(cohort=True)
FLAGS = (
    "falsely flagged in 14 days, with no change of model",
    "falsely flagged, with it",
    "falsely flagged only with it",
    "of true rises flagged, with no change of model",
    "of true rises flagged, with it",
)
FLAGGED = 3  # late joiners of each draw whose days are simulated
CHANGE = BASELINE + 1  # the day on which the candidate arrives


def taught(model, clips, reports, random, wrong=WRONG):
    """A tracker with so many reports of each class, and the clips that are left."""
    tracker, left = emotide.Tracker(model), []
    for index, own in enumerate(clips):
        order = random.permutation(len(own))
        for at in order[:reports]:
            label = (index + random.integers(1, 4) * (random.random() < wrong)) % 4
            tracker.report(own[at], CLASSES[label])
        left.append([own[at] for at in order[reports:]])
    tracker.adapt()
    return tracker, left


def contribution(tracker):
    with tempfile.TemporaryDirectory() as folder:
        cohort = Cohort(Folder(Path(folder), durable=False))
        cohort.agree(SETTINGS)
        cohort.follow(tracker, SETTINGS, left=False)
    return cohort.contribution


def learn(trackers):
    with tempfile.TemporaryDirectory() as folder, Hub.open(Path(folder)) as hub:
        studies.create(hub, "simulated", SETTINGS)
        for number, tracker in enumerate(trackers):
            Device(hub, f"SIM{number}", study="simulated", simulated=True).enrol().give(contribution(tracker))
        with hub.read() as connection:
            return candidate.build(
                connection, candidate.makings(connection, studies.find(connection, "simulated"))
            )


def uar(tracker, clips):
    found = (tracker.predict([clip.features for clip in own]).argmax(1) for own in clips)
    return 100 * np.mean([np.mean(guesses == index) for index, guesses in enumerate(found)])


def flags(before, after, clips, random):
    """As FLAGS, each on the same simulated days."""
    features = flags_adapted.stock([np.stack([clip.features for clip in own]) for own in clips], random)
    old, new = (flags_adapted.reading(each, features) for each in (before, after))
    seed, days = random.integers(2**32), flags_adapted.DAYS
    changed, steady = [old] * CHANGE + [new] * (days - CHANGE), [0.1] * days

    def raised(readings, sadness):
        found = detection.find(flags_adapted.history(readings, sadness, seed, yardstick.SIZE)).flags
        return [flag for flag in found if flag.raised >= BASELINE]

    without, false = bool(raised([old] * days, steady)), bool(raised(changed, steady))
    rise = [0.1] * BASELINE + [0.3] * 14
    found = (any(map(is_sadness_up, raised(each, rise))) for each in ([old] * days, changed))
    return without, false, false and not without, *found


def identified(model, people, random):
    """How often a contribution of 3 reports a class lies nearest to its own speaker's other clips."""
    given, known = [], []
    for clips in people:
        tracker, left = taught(model, clips, 3, random, wrong=0)
        means = contribution(tracker).means
        given.append([np.frombuffer(means[name][1], "i1") * wire.STEP for name in CLASSES])
        labels = [name for name, own in zip(CLASSES, left, strict=True) for _ in own]
        means = summarise(model, [clip.features for own in left for clip in own], labels).means
        known.append([means[name] for name in CLASSES])
    given, known = (np.array(each) - np.mean(each, 0) for each in (given, known))
    # The voice's offset counts as much as its way with each class.
    given, known = (np.hstack([each.reshape(len(each), -1), 2 * each.mean(1)]) for each in (given, known))
    similarity = given @ (known / np.linalg.norm(known, axis=1, keepdims=True)).T
    return np.mean(similarity.argmax(1) == np.arange(len(people)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="such as ravdess=DIR, with 4 clips or more of each class by a speaker")
    parser.add_argument("--contributors", type=int, default=12)
    parser.add_argument("--reports", type=int, default=6, help="of each class by a contributor, at most")
    parser.add_argument("--draws", type=int, default=15)
    arguments = parser.parse_args()
    model, random = emotide.load_model(), np.random.default_rng(0)
    people, results = flags_adapted.speakers(model, arguments.corpus), defaultdict(list)
    for _ in range(arguments.draws):
        early, late = np.split(random.permutation(len(people)), [arguments.contributors])
        mistakes = [0.75, *[WRONG] * (len(early) - 1)]
        trackers = [
            taught(model, people[at], arguments.reports, random, wrong)[0]
            for at, wrong in zip(early, mistakes, strict=True)
        ]
        new = Model(learn(trackers))
        results["the hub's own estimate of the gain"].append(new.manifest.scores["gain_0_reports"])
        for reports in (0, 3):
            scores, raised = [], []
            for at in late:
                before, left = taught(model, people[at], reports, random)
                after = emotide.Tracker.restore(new, before.save())
                scores.append([uar(before, left), uar(after, left)])
                if len(raised) < FLAGGED:
                    raised.append(flags(before, after, people[at], random))
            old_uar, new_uar = np.mean(scores, 0)
            names = "UAR before", "UAR after", "gain", *(f"% {name}" for name in FLAGS)
            values = old_uar, new_uar, new_uar - old_uar, *100 * np.mean(raised, 0)
            for name, value in zip(names, values, strict=True):
                results[f"{reports} reports a class: {name}"].append(value)
        results[f"% identified among {len(people)} speakers"].append(100 * identified(model, people, random))
    print(
        f"{model.id}, {arguments.contributors} contributors, {len(late)} late joiners: mean (range of draws)"
    )
    for name, values in results.items():
        print(f"  {name:70} {np.mean(values):5.1f} ({min(values):.1f} to {max(values):.1f})")


if __name__ == "__main__":
    main()
