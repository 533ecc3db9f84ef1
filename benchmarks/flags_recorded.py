"""The change flags from end to end, on acted recordings with a partner talking across the room.

Each speaker sets up a tracker and holds one conversation through `Tracker.feed`. A hub stores what came of
each turn, and simulated days are drawn from those turns.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import emotide
from emotide import decode
from emotide.audio import RATE
from emotide.protocol import wire
from emotide_hub.flags import detection, history
from emotide_hub.flags.history import History
from emotide_hub.store.hub import Hub
from emotide_training import acoustics, corpora
from tests.fleet import CLASSES, store
from tests.web.drift import BASELINE, LABELS, is_sadness_up
from tests.web.lives import DAY, daily_shares

TAUGHT = {"calm talk only": {"neutral": 15}, "each emotion too": dict.fromkeys(CLASSES, 4) | {"neutral": 15}}
TURNS, A_DAY = 15, 300  # of each class in the conversation; of each person in a day
STEADY, RISE = [0.1] * (BASELINE + 14), [0.1] * BASELINE + [0.3] * 14
HALF_YEAR = [0.1] * (BASELINE + 183)


def conversation(wearer, partner, room, random):
    """The sound, and when each turn begins: [person, class, turn]."""
    order = np.array([*np.ndindex(len(CLASSES), TURNS)])
    pieces, starts, at = [], np.zeros((2, len(CLASSES), TURNS)), 0
    for pair in zip(random.permutation(order), random.permutation(order), strict=True):
        for person, (index, turn) in enumerate(pair):
            dry = (wearer, partner)[person][CLASSES[index]][-1 - turn]
            level = 10 * np.log10(np.mean(dry**2))
            wet = acoustics.at_level(acoustics.in_room(dry, room), level)
            pause = np.zeros(round(RATE * random.uniform(0.2, 1.2)), np.float32)
            pieces += [0.5 * wet if person else dry + 0.2 * wet, pause]
            starts[person, index, turn], at = at / RATE, at + len(dry) + len(pause)
    return acoustics.with_noise(np.concatenate(pieces), acoustics.hiss(at, 1, random), 30), starts


def heard(model, clips, counts, sound):
    tracker = emotide.Tracker(model)
    for label, count in counts.items():
        for clip in clips[label][:count]:
            tracker.add_voice(clip, RATE, label)
    tracker.adapt()
    blocks = np.array_split(sound, len(sound) // RATE)
    return [estimate for block in blocks for estimate in tracker.feed(block, RATE)] + tracker.flush()


def sums_by_turn(estimates, starts):
    """[person, class, turn, label, sum], as a hub keeps them when each turn is sent as a day of its own."""
    order = np.argsort(starts, axis=None)
    turns = order[np.searchsorted(starts.flat[order], [(one.start + one.end) / 2 for one in estimates]) - 1]
    records = [(DAY * int(turn), wire.Estimate.of(one)) for turn, one in zip(turns, estimates, strict=True)]
    with tempfile.TemporaryDirectory() as folder, Hub.open(Path(folder)) as hub:
        store(hub, "simulated", records)
        with hub.read() as connection:
            slices = history.load(connection, 1, 0, starts.size).slices
    sums = np.zeros((starts.size, len(LABELS), 6), np.int64)
    for turn, _, _, _, label, *values in slices:
        sums[turn, LABELS.index(label)] += values
    return sums.reshape(*starts.shape, *sums.shape[1:])


def flags(sums, wearer, partner, random):
    """Those raised after the baseline, given each person's usual sadness by day."""
    shares = np.stack([daily_shares(random, sadness, 0.5) for sadness in (wearer, partner)], axis=1)
    counts = random.multinomial(A_DAY, np.repeat(shares, TURNS, axis=2) / TURNS)
    days = np.tensordot(counts, sums.reshape(2, -1, *sums.shape[3:]), 2).tolist()
    slices = [
        (day, 1, "model", 0, label, *values)
        for day, by_label in enumerate(days)
        for label, values in zip(LABELS, by_label, strict=True)
    ]
    found = detection.find(History(0, len(days) - 1, slices)).flags
    return [flag for flag in found if flag.raised >= BASELINE]


def outcomes(sums, random):
    risen = [flag.raised - BASELINE for flag in flags(sums, RISE, STEADY, random) if is_sadness_up(flag)]
    speech = sums[..., 1].sum(axis=(1, 2, 3))
    return (
        any(day < 4 for day in risen),
        bool(risen),
        any(map(is_sadness_up, flags(sums, STEADY, RISE, random))),
        bool(flags(sums, STEADY, STEADY, random)),
        speech[1] / max(speech.sum(), 1),
        len(flags(sums, HALF_YEAR, HALF_YEAR, random)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help=f"such as nemo=DIR, with {2 * TURNS} clips of each class by a speaker")
    parser.add_argument("rooms", type=Path, help="a folder of room impulse responses")
    parser.add_argument("--model")
    parser.add_argument("--lives", type=int, default=40, help="drawn for each speaker")
    arguments = parser.parse_args()
    model, random = emotide.load_model(arguments.model), np.random.default_rng(0)
    speakers = defaultdict(lambda: defaultdict(list))
    for clip in corpora.load(arguments.corpus):
        if clip.label in CLASSES and len(own := speakers[clip.speaker][clip.label]) < 2 * TURNS:
            own.append(decode.read(clip.path))
    people = [own for own in speakers.values() if min(len(own[name]) for name in CLASSES) == 2 * TURNS]
    rooms, results = sorted(arguments.rooms.iterdir()), defaultdict(list)
    for wearer, partner in zip(people, people[1:] + people[:1], strict=True):
        sound, starts = conversation(wearer, partner, decode.read(random.choice(rooms)), random)
        for name, counts in TAUGHT.items():
            sums = sums_by_turn(heard(model, wearer, counts, sound), starts)
            results[name].append(np.mean([outcomes(sums, random) for _ in range(arguments.lives)], axis=0))
    print(f"{model.id}, {len(people)} speakers; true sadness rises from 10% to 30%")
    measures = (
        "the wearer's rise, flagged within 4 days",
        "within 14 days",
        "the partner's rise, flagged as the wearer's within 14 days",
        "any flag in 14 days with no change",
        "the partner's part of the speech that was kept",
        "false flags of shares in 6 months",
    )
    for name, by_speaker in results.items():
        print(f"Taught {name}: the mean, and the range of the speakers")
        for measure, values in zip(measures, np.transpose(by_speaker), strict=True):
            form = ".2f" if measure == measures[-1] else ".0%"
            print(f"  {measure:60} {values.mean():{form}} ({values.min():{form}} to {values.max():{form}})")


if __name__ == "__main__":
    main()
