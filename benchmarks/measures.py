"""The voice measures against Praat, on corpora that set no constant, and their CPU. Needs EMOTIDE_CORPORA."""

import argparse
import itertools
from pathlib import Path

import numpy as np

import emotide
from benchmarks import day
from benchmarks.tracker import cpu, keeping_all, stream
from emotide.audio import RATE
from emotide.measures import MEASURES
from emotide_agent.core.measures import HOUR, MOST_SPEECH
from tests import praat

CORPORA = "ravdess", "nemo", "korean", "coraa", "phone", "librispeech/test", "speechocean/test"


def agreement(name, both):
    ours, theirs = both[:, 0], both[:, 1]
    within = np.mean(np.abs(12 * np.log2(ours[:, 0] / theirs[:, 0])) <= 1)
    given = ~np.isnan(ours[:, 0])
    others = [np.corrcoef(ours[given, at], theirs[given, at])[0, 1] for at in range(1, len(MEASURES))]
    print(f"{name:18}{len(both):5}{within:16.1%}" + "".join(f"{r:16.3f}" for r in others))


def against_praat(model, count):
    print("Pitch within a semitone (goal: 90%), then r (goal: 0.9)")
    print(" " * 23 + "".join(f"{name:>16}" for name in MEASURES))
    found = {
        corpus: np.array(list(itertools.islice(praat.pairs(model, Path(day.CORPORA, corpus)), count)))
        for corpus in CORPORA
    }
    everything = np.concatenate(list(found.values()))
    for name, both in (*found.items(), ("all", everything)):
        agreement(name, both)
    bias = np.nanmean(everything[:, 0] - everything[:, 1], 0)
    print(f"{'mean difference':23}" + "".join(f"{value:16.3f}" for value in bias))


def cost(model, spells):
    """The dearest case for a device: all the speech is the wearer's."""
    tracker, turns = keeping_all(model), []
    tracker.overhear = lambda _, utterance: turns.append(utterance)
    seconds = np.zeros((spells + 1, 3))
    for row, spell in zip(seconds, day.spells(len(seconds)), strict=True):
        row[0] = cpu(stream, tracker, spell)
        row[1:] = sum(cpu(model.measures, turn.clean) for turn in turns), sum(turn.speech for turn in turns)
        turns.clear()
    # The first spell loads the graphs.
    listening, measuring, speech = seconds[1:].mean(0) * HOUR * RATE / day.SPELL
    capped = measuring * min(MOST_SPEECH / speech, 1)
    print(f"A waking day, CPU s per hour: {listening:.2f} to listen")
    print(f"  measuring every turn adds {measuring:.3f} ({measuring / listening:.1%})")
    print(f"  a device's {MOST_SPEECH:.0f} s add {capped:.3f} ({capped / listening:.1%}; goal: 10% at most)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=100, help="of each corpus")
    arguments = parser.parse_args()
    if not day.CORPORA:
        parser.error("set EMOTIDE_CORPORA")
    against_praat(emotide.load_model(), arguments.utterances)
    cost(emotide.load_model(), 18)
