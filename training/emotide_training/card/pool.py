"""A corpus as a model hears it, under each of several conditions."""

import functools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import numpy as np

from emotide import doubt
from emotide.audio import RATE, Floats
from emotide.errors import InputError
from emotide.tracker import Tracker
from emotide_training import acoustics, data_folder, extractors
from emotide_training.cache import Array, code_version
from emotide_training.corpora.clip import Clip, read
from emotide_training.features import MeasuredClips, digest, extract

Rng = np.random.Generator
SURROUNDINGS = "rooms/test", "esc10/test"


@dataclass
class Pool:
    name: str
    model: str
    data: Path  # holds SURROUNDINGS, which only the condition "room" reads
    clips: Sequence[Clip]
    _tables: dict[str, MeasuredClips] = field(default_factory=dict)

    @property
    def usable(self) -> list[Clip]:
        """The clips of the rows: those that could be measured, and are no copy of another."""
        return self._table("clean").clips

    @property
    def speakers(self) -> Array:
        return self._table("clean").speakers

    @property
    def labels(self) -> Array:
        return self._table("clean").labels

    def features(self, condition: str = "clean") -> Array:
        return self._table(condition).values[:, :-1]

    def poor(self, condition: str) -> Array:
        """Where the sound is too short, clipped or noisy for a label."""
        return self._table(condition).values[:, -1] > 0

    def _table(self, condition: str) -> MeasuredClips:
        if condition not in self._tables:
            manifest = extractors.model(self.model).manifest
            limits = manifest.abstention.snr_db, manifest.abstention.clipped, manifest.abstention.speech
            code = code_version(__name__, acoustics.__name__, doubt.__name__)
            folders = SURROUNDINGS if condition == "room" else ()
            files = [digest(path) for name in folders for path in data_folder.files(self.data / name)]
            key = joblib.hash((code, limits, files, repr((manifest.gate, manifest.utterances))))
            name = f"{condition}-{extractors.speech_space(self.model)}-{key[:8]}"
            hear = functools.partial(_hear, self.model, self.data, condition)
            table = extract(self.clips if condition == "clean" else self.usable, hear, name)
            if table.skipped and condition != "clean":  # the rows would no longer match the labels
                raise InputError(f"{table.skipped[0][0].path} cannot be measured when {condition}: remove it")
            self._tables[condition] = table.distinct()
        return self._tables[condition]


def _in_noisy_room(samples: Floats, data: Path, rng: Rng) -> Floats:
    rooms, noises = (sounds(data / name) for name in SURROUNDINGS)
    return acoustics.in_noisy_room(samples, rooms, noises, 15, rng)


def _retold(samples: Floats, data: Path, rng: Rng) -> Floats:
    changed = acoustics.faster(samples, rng.uniform(0.96, 1.04))
    return acoustics.with_noise(changed, acoustics.hiss(len(changed), 1, rng), rng.uniform(25, 45))


def _snatch(samples: Floats, data: Path, rng: Rng) -> Floats:
    start = max(int(np.abs(samples).argmax()) - RATE // 8, 0)
    return np.pad(samples[start : start + RATE // 4], RATE // 4)


CONDITIONS: dict[str, Callable[[Floats, Path, Rng], Array]] = {
    "clean": lambda x, data, rng: x,
    "room": _in_noisy_room,
    "retold": _retold,
    "quiet": lambda x, data, rng: np.round(acoustics.at_level(x, -50) * 2**15) / 2**15,
    "drowned": lambda x, data, rng: acoustics.with_noise(x, acoustics.hiss(len(x), 1, rng), -5),
    "clipped": lambda x, data, rng: acoustics.at_level(x, 0).clip(-1, 1),
    "snatch": _snatch,
    "muffled": lambda x, data, rng: acoustics.low_passed(x, 1_500),
    "telephone": lambda x, data, rng: acoustics.telephoned(x),
}


def _hear(model: str, data: Path, condition: str, samples: Floats) -> Array:
    rng = np.random.default_rng(zlib.crc32(samples.tobytes()))
    estimate = _tracker(model).classify(CONDITIONS[condition](samples, data, rng), RATE)
    return np.append(estimate.features, np.float32(estimate.doubt in ("short", "clipping", "noise")))


@functools.cache
def _tracker(model: str) -> Tracker:
    return Tracker(extractors.model(model))


@functools.cache
def sounds(folder: Path) -> list[Floats]:
    return [sound for sound in map(read, data_folder.files(folder)) if sound.std() > 1e-4]
