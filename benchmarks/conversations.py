"""`emotide analyze --voice` on simulated conversations of two real, alike voices. Needs EMOTIDE_CORPORA."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import day
from emotide.audio import RATE
from emotide_cli.analysis import files, listener
from emotide_training import corpora
from emotide_training.card import company, pool

SCENES = {
    "both equally near": company.Scene((-2, 2)),
    "the wearer nearer": company.Scene((6, 12)),
    "the wearer alone": company.Scene((0, 0), wearer=1),
    "the wearer absent": company.Scene((0, 0), wearer=0),
}


class Recorder(list):
    """Stands where a tracker would, and keeps the sound."""

    position = 0

    def feed(self, block, _):
        self.append(block)
        return []

    def gap(self, _=0):
        return []

    flush = gap


def plans(voice, rng):
    """Without labels and with them, from calm talk and two clips of each emotion; and the clips left."""
    given, left = [], {}
    for label, paths in voice.items():
        order = [paths[number] for number in rng.permutation(len(paths))]
        count = min(len(paths) - 1, 10) if label == "neutral" else 2
        given += [(label, str(path)) for path in order[:count]]
        left[label] = order[count:]
    plan, names = listener.ListeningPlan(), [file for _, file in given]
    return listener.taught(plan, names, []), listener.taught(plan, names[:1], given[1:]), left


def main(wearers, path):
    rng, surroundings = (
        np.random.default_rng(0),
        [pool.sounds(Path(day.CORPORA, n)) for n in pool.SURROUNDINGS],
    )
    everyone = [corpora.load(f"{name}={day.CORPORA}/{name}") for name in ("ravdess", "nemo")]
    seconds = defaultdict(lambda: np.zeros(4))  # given to each speaker, and said
    right = defaultdict(lambda: defaultdict(list))
    for voice, partner in company.couples(everyone, wearers, rng):
        unlabelled, labelled, wearer = plans(voice, rng)
        for name, scene in SCENES.items():
            said = company.converse(sound := Recorder(), wearer, partner, scene, surroundings, rng)[0]
            soundfile.write(path, np.concatenate(sound), RATE, "FLOAT")
            for plan in unlabelled, labelled:
                found = [
                    one for one in files.timelines([path], plan) if isinstance(one, listener.FileEstimate)
                ]
                for turn in said:
                    parts = [(turn.within(one.estimate), one) for one in found]
                    if plan is labelled:
                        given = [
                            sum(t for t, one in parts if one.speaker == who) for who in listener.SPEAKERS
                        ]
                        seconds[name, turn.who == "partner"] += *given, turn.end - turn.start
                    overlap, one = max(parts, key=lambda part: part[0])
                    if overlap and turn.who != "partner" and one.speaker == "wearer":
                        chances = one.estimate.probabilities
                        right[plan is labelled][turn.who].append(max(chances, key=chances.get) == turn.who)
    print(f"Percent of each one's speech given to: {', '.join(listener.SPEAKERS)}")
    for (name, theirs), sums in sorted(seconds.items()):
        who = "partner" if theirs else "wearer"
        print(f"  {name:20}{who:9}" + "".join(f"{100 * part / sums[3]:7.1f}" for part in sums[:3]))
    for clips, hits in right.items():
        uar = 100 * np.mean([np.mean(own) for own in hits.values()])
        print(f"UAR of the wearer's turns {'with' if clips else 'without'} --clip: {uar:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wearers", type=int, default=16)
    arguments = parser.parse_args()
    if not day.CORPORA:
        parser.error("set EMOTIDE_CORPORA")
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.wearers, f"{folder}/talk.wav")
