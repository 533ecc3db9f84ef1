"""The speech detector and the speaker check, on unseen recordings. Needs EMOTIDE_CORPORA."""

import argparse
import functools
from collections import defaultdict

import numpy as np

import emotide
from benchmarks import day
from emotide import decode
from emotide.audio import RATE
from emotide.listening import voice
from emotide.listening.segmenter import utterances
from emotide.state import State
from emotide_training import acoustics, corpora
from emotide_training.corpora.clip import CLASSES

NEMO_WOMEN = ("EB0", "IC0", "KD0", "MK0")  # by the corpus's own table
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


def in_field(samples, rng):
    rooms, sounds = day.recordings("rooms/test"), day.recordings("esc10/test")
    return acoustics.in_noisy_room(samples, rooms, sounds, 15, rng)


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


@functools.cache
def voices(model, path, field):
    """Each utterance that the stream finds in a clip: its seconds of speech, and its samples."""
    rng = np.random.default_rng(list(path.name.encode()))
    samples = acoustics.at_level(in_field(read(path), rng) if field else read(path), -30)
    return [(u.speech, u.samples.copy()) for u in utterances(model, in_quiet(samples, rng))]


def share_kept(model, profile, paths, field):
    heard = [utterance for path in paths for utterance in voices(model, path, field)]
    passed = [voice.matches(model, profile, samples) for _, samples in heard]
    return np.average(passed, weights=[seconds for seconds, _ in heard]) if heard else 0.0


def conversations(model, corpus, acted, *, field=False):
    """Each speaker in turn is the wearer, and each other one the partner. Shares are of seconds of speech.

    Set-up is in a quiet room: up to 20 neutral clips, and `acted` of each other emotion.
    """
    rng, people = np.random.default_rng(0), speakers(corpus)
    kept, leaked, errors = defaultdict(list), defaultdict(list), []
    for wearer, clips in people.items():
        own = {label: list(rng.permutation(paths)) for label, paths in clips.items()}
        set_up = own["neutral"][:-1][:20] + [path for label in CLASSES[:3] for path in own[label][:acted]]
        tracker = emotide.Tracker(model)
        for path in set_up:
            tracker.add_voice(read(path), RATE)
        (profile,) = State.read(tracker.save()).voices.values()
        share = functools.partial(share_kept, model, profile, field=field)

        mine = {label: share([path for path in own[label] if path not in set_up]) for label in CLASSES}
        for label in CLASSES:
            kept[label].append(mine[label])
        sad = []
        for partner in sorted(people.keys() - {wearer}):
            count = 40 // len(people)
            theirs = {label: share(rng.choice(people[partner][label], count, False)) for label in CLASSES}
            leaked[is_woman(wearer) == is_woman(partner)].append(np.mean(list(theirs.values())))
            sad.append(theirs["sadness"])
        # The wearer is 70% neutral and 10% each other emotion; the partner says as much, all of it sad.
        errors.append(
            (
                0.1 * mine["sadness"] + np.mean(sad),
                0.6 * mine["neutral"] + 0.1 * sum(mine.values()) + np.mean(sad),
            )
        )
    rejected = [
        100 - 100 * np.mean(shares) for shares in (leaked[True] + leaked[False], leaked[True], leaked[False])
    ]
    sadness, total = np.sum(errors, 0)
    figures = [*(100 * np.mean(kept[label]) for label in CLASSES), *rejected, 100 * sadness / total - 10]
    name = f"{corpus}, {acted} of each emotion{', noisy rooms' * field}"
    print(f"  {name:42}" + "".join(f"{figure:7.1f}" for figure in figures), flush=True)


def is_woman(speaker):
    return int(speaker) % 2 == 0 if speaker.isdigit() else speaker in NEMO_WOMEN


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    chosen = emotide.load_model(parser.parse_args().model)
    if not day.CORPORA:
        parser.error("set EMOTIDE_CORPORA")
    quiet_speech(chosen)
    print(
        "The speaker check, by set-up: percent kept of each emotion; rejected of all others, the same sex and"
    )
    print(
        "the other sex; and points of error in the wearer's sadness beside a sad partner (45 with no check):"
    )
    for corpus in ("ravdess", "nemo"):
        for acted in (0, 1, 3):
            conversations(chosen, corpus, acted)
        conversations(chosen, corpus, 3, field=True)
