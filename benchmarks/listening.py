"""The speech detector, and a month of the voice profile, on unseen recordings. Needs EMOTIDE_CORPORA."""

import argparse
import functools
import itertools
from collections import defaultdict
from pathlib import Path

import numpy as np

import emotide
from benchmarks import day
from emotide import decode
from emotide.audio import RATE
from emotide.listening.segmenter import utterances
from emotide_training import acoustics, corpora
from emotide_training.card import company, pool
from emotide_training.corpora.clip import CLASSES

read = functools.cache(decode.read)


def speakers(name):
    found = defaultdict(lambda: defaultdict(list))
    for clip in corpora.load(f"{name}={day.CORPORA}/{name}"):
        if clip.label in CLASSES:
            found[clip.speaker][clip.label].append(clip.path)
    return found


def in_quiet(samples, rng):
    """After a silence long enough to put the detector to sleep."""
    scene = np.pad(samples, (4 * RATE, RATE))
    return scene + acoustics.at_level(acoustics.hiss(len(scene), 1, rng), -75)


def quiet_speech(model):
    rng, rooms = np.random.default_rng(0), day.recordings("rooms/test")
    manners = {
        "anger at -20 dBFS": ("anger", -20, lambda x: x),
        "sadness at -50 dBFS": ("sadness", -50, lambda x: x),
        "the same, whispered (simulated)": ("sadness", -50, lambda x: acoustics.whispered(x, rng)),
        "the same, low-passed at 1 kHz": ("sadness", -50, lambda x: acoustics.low_passed(x, 1_000)),
        "the same, across a room": (
            "sadness",
            -50,
            lambda x: acoustics.in_room(x, rooms[rng.integers(len(rooms))]),
        ),
    }
    print("Percent of clips heard (RAVDESS, nEMO):")
    for name, (label, level, change) in manners.items():
        shares = []
        for corpus in ("ravdess", "nemo"):
            clips = [read(path) for clips in speakers(corpus).values() for path in clips[label]]
            scenes = (in_quiet(acoustics.at_level(change(x), level), rng) for x in clips)
            shares.append(100 * np.mean([bool(list(utterances(model, scene))) for scene in scenes]))
        print(f"  {name:34}{shares[0]:6.1f}{shares[1]:6.1f}")
    sounds = day.recordings("esc10/test")
    count = sum(len(list(utterances(model, in_quiet(sound, rng)))) for sound in sounds)
    print(
        f"Utterances found in {len(sounds)} everyday sounds ({sum(map(len, sounds)) / RATE:.0f} s): {count}"
    )


def hum(model):
    rng = np.random.default_rng(0)
    clips = [
        read(clips["sadness"][0]) for corpus in ("ravdess", "nemo") for clips in speakers(corpus).values()
    ]
    talk = in_quiet(
        np.concatenate([np.pad(acoustics.at_level(acoustics.spoken(x), -45), RATE) for x in clips]), rng
    )
    seconds = np.arange(len(talk), dtype=np.float32) / RATE
    lows = {
        "nothing": None,
        "a DC offset": np.ones_like(talk),
        "50 Hz hum": np.sin(2 * np.pi * 50 * seconds),
        "60 Hz hum": np.sin(2 * np.pi * 60 * seconds),
        "rumble": acoustics.low_passed(acoustics.hiss(len(talk), 0, rng), 50),
    }
    print("Quiet speech under a sound 15 dB above it: seconds found, and percent of sadness")
    for name, low in lows.items():
        tracker = emotide.Tracker(model)
        found = tracker.feed(talk if low is None else talk + acoustics.at_level(low, -30), RATE)
        sad = np.mean([e.probabilities["sadness"] for e in found])
        print(f"  {name:34}{sum(e.speech for e in found):6.1f}{100 * sad:6.1f}")


def month(model, wearers=8, days=30):
    """One talk at a table a day. The wearer answers two prompts, whoever set them off, and disowns none."""
    rng, scene = np.random.default_rng(0), company.Scene((-2, 2))
    surroundings = [pool.sounds(Path(day.CORPORA, name)) for name in pool.SURROUNDINGS]
    everyone = [corpora.load(f"{name}={day.CORPORA}/{name}") for name in ("ravdess", "nemo")]
    seconds = np.zeros((2, 3, 2, 2))  # [answers or not, third of the month, partner or not, kept and said]
    for voice, partner in company.couples(everyone, wearers, rng):
        grown, wearer = company.set_up(model, voice, scene.acted, rng)
        trackers = emotide.Tracker.restore(model, grown.save()), grown
        for today, (answers, tracker) in itertools.product(range(days), enumerate(trackers)):
            same = np.random.default_rng([today, *voice["neutral"][0].name.encode()])
            said, estimates, _ = company.converse(tracker, wearer, partner, scene, surroundings, same)
            for turn in said:
                kept = sum(map(turn.within, estimates))
                seconds[answers, 3 * today // days, int(turn.who == "partner")] += kept, turn.end - turn.start
            for number in same.permutation(len(estimates))[: 2 * answers]:
                tracker.report(estimates[number], "neutral")
    print("Percent kept of the wearer; of the partner, in each third of a month:")
    for name, thirds in zip(("set-up alone", "growing from answers"), seconds, strict=True):
        print(
            f"  {name:24}"
            + "".join(f"{own:8.1f};{other:5.1f}" for own, other in 100 * thirds[..., 0] / thirds[..., 1])
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    chosen = emotide.load_model(parser.parse_args().model)
    if not day.CORPORA:
        parser.error("set EMOTIDE_CORPORA")
    quiet_speech(chosen)
    hum(chosen)
    month(chosen)
