"""Simulated conversations of two real voices, played through a tracker as a device would hear them."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emotide import Estimate, Tracker, is09
from emotide.audio import RATE, Floats
from emotide.model import Model
from emotide_training import acoustics
from emotide_training.corpora.clip import CLASSES, Clip, read

Rng = np.random.Generator
Voice = dict[str, list[Path]]  # one speaker's clips of each class

WEARERS, TURNS = 24, 8
EFFORT_DB = {"anger": 9, "happiness": 4, "sadness": -5, "neutral": 0}
PITCH = 30  # IS09's column of mean pitch
LEVEL = -32  # dBFS of the wearer's calm speech


@dataclass(frozen=True)
class Scene:
    farther_db: tuple[float, float]  # the range by which the partner's direct sound is weaker
    acted: int = 2  # clips of each emotion in set-up
    wearer: float = 0.5  # share of the turns
    gaps: tuple[float, float] = (-0.2, 1.0)  # seconds; below 0 the turns overlap
    loudspeaker: bool = False


@dataclass(frozen=True)
class Said:
    start: float  # seconds
    end: float
    who: str  # the wearer's emotion, or "partner"

    def within(self, estimate: Estimate) -> float:
        return max(min(self.end, estimate.end) - max(self.start, estimate.start), 0)


@functools.cache
def spoken(path: Path) -> Floats:
    return acoustics.spoken(read(path))


def couples(corpora: Sequence[Sequence[Clip]], count: int, rng: Rng) -> list[tuple[Voice, Voice]]:
    """A partner is one of the three speakers of the wearer's corpus who are nearest in pitch."""
    found = []
    for clips in corpora:
        voices: dict[str, Voice] = defaultdict(lambda: {name: [] for name in CLASSES})
        for clip in clips:
            if clip.label in CLASSES:
                voices[clip.speaker][clip.label].append(clip.path)
        whole = [voice for voice in voices.values() if min(map(len, voice.values())) > 3]
        pitches = np.array(
            [is09(np.concatenate([*map(spoken, v["neutral"][:4])]), RATE)[PITCH] for v in whole]
        )
        for number in np.resize(rng.permutation(len(whole)), count // len(corpora)):
            nearest = np.abs(pitches - pitches[number]).argsort()[1 : 1 + min(3, max(len(whole) // 3, 1))]
            found.append((whole[number], whole[rng.choice(nearest)]))
    return found


def set_up(model: Model, voice: Voice, acted: int, rng: Rng) -> tuple[Tracker, Voice]:
    """A tracker that has heard calm talk and so many clips of each emotion, and the clips that are left."""
    tracker, left = Tracker(model), {}
    for label, paths in voice.items():
        order, count = rng.permutation(len(paths)), min(len(paths) - 1, 20) if label == "neutral" else acted
        for number in order[:count]:
            tracker.add_voice(
                _hissing(np.pad(acoustics.at_level(spoken(paths[number]), LEVEL), RATE // 2), rng),
                RATE,
                label,
            )
        left[label] = [paths[number] for number in order[count:]]
    tracker.adapt()
    return tracker, left


def converse(
    tracker: Tracker,
    wearer: Voice,
    partner: Voice,
    scene: Scene,
    surroundings: tuple[Sequence[Floats], Sequence[Floats]],
    rng: Rng,
) -> tuple[list[Said], list[Estimate], list[Estimate]]:
    """What was said, the estimates, and those of them that came within a second and a half."""
    room, noise = (choices[int(rng.integers(len(choices)))] for choices in surroundings)
    tracker.gap(600)
    moods, farther, echo = rng.choice(CLASSES, 2), rng.uniform(*scene.farther_db), rng.uniform(-20, -8)
    sound, said, at = np.zeros(TURNS * 12 * RATE, np.float32), [], RATE
    for own in rng.permutation(TURNS) < scene.wearer * TURNS:
        emotion = str(moods[int(own)]) if rng.random() < 0.6 else "neutral"
        paths = (wearer if own else partner)[emotion]
        dry = spoken(paths[rng.integers(len(paths))])[: 9 * RATE]
        if scene.loudspeaker and not own:
            dry = acoustics.at_level(acoustics.low_passed(dry, 5_000), 4)
        heard = acoustics.at_distance(
            np.pad(dry, (0, RATE // 2)), acoustics.echo_of(room), 0 if own else farther, -echo
        )
        sound[at : at + len(heard)] += heard * 10 ** ((LEVEL + EFFORT_DB[emotion] + rng.normal(0, 2)) / 20)
        start = tracker.position + at / RATE
        said.append(Said(start, start + len(dry) / RATE, emotion if own else "partner"))
        at += len(dry) + round(rng.uniform(*scene.gaps) * RATE)
    sound = sound[: at + 2 * RATE]
    sound = _hissing(
        sound + acoustics.at_level(np.resize(noise, len(sound)), LEVEL - rng.uniform(18, 45)), rng
    )
    estimates, prompt = [], []
    for block in np.split(sound, range(RATE // 2, len(sound), RATE // 2)):
        estimates += (found := tracker.feed(block, RATE))
        prompt += [estimate for estimate in found if tracker.position - estimate.end < 1.5]
    return said, estimates + tracker.flush(), prompt


def measure(
    model: Model,
    corpora: Sequence[Sequence[Clip]],
    scenes: Sequence[Scene],
    surroundings: tuple[Sequence[Floats], Sequence[Floats]],
) -> list[dict[str, float]]:
    """For each scene, percent kept of each `Said.who`, "set aside" of all speech, and kept "at once"."""
    rng = np.random.default_rng(0)
    parts: list[dict[str, float]] = [defaultdict(float) for _ in scenes]
    wholes: list[dict[str, float]] = [defaultdict(float) for _ in scenes]
    for voice, partner in couples(corpora, WEARERS, rng):
        ready = {
            acted: set_up(model, voice, acted, rng) for acted in sorted({scene.acted for scene in scenes})
        }
        for scene, part, whole in [*zip(scenes, parts, wholes, strict=True)] * 2:
            tracker, wearer = ready[scene.acted]
            before = tracker.tally
            said, estimates, prompt = converse(tracker, wearer, partner, scene, surroundings, rng)
            rows = [(turn.who, sum(map(turn.within, estimates)), turn.end - turn.start) for turn in said]
            rows.append(
                ("set aside", tracker.tally.set_aside - before.set_aside, sum(tracker.tally) - sum(before))
            )
            rows.append(("at once", sum(e.speech for e in prompt), sum(e.speech for e in estimates)))
            for name, some, all_of_it in rows:
                part[name] += some
                whole[name] += all_of_it
    return [
        {name: 100 * part[name] / seconds for name, seconds in whole.items() if seconds}
        for part, whole in zip(parts, wholes, strict=True)
    ]


def _hissing(samples: Floats, rng: Rng) -> Floats:
    return samples + acoustics.at_level(acoustics.hiss(len(samples), 1, rng), -78)
