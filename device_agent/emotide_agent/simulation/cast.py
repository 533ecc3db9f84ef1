"""A corpus's speakers as wearers and partners, and how their recordings sound in a life."""

import functools
import itertools
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from emotide import decode
from emotide.audio import RATE, Floats
from emotide.errors import InputError

QUIET_PLACES, NOISY_PLACES = 4, 2
LONGEST = 30  # seconds of a recording or a noise that are used
PARTNER_CLIPS = 24


class Clip(Protocol):
    """A corpus's recording."""

    @property
    def path(self) -> Path: ...
    @property
    def speaker(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def corpus(self) -> str: ...
    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class Role:
    """One speaker's recordings. Those that are scored are never played, so they cannot be reported."""

    speaker: str
    lived: dict[str, list[Clip]]
    scored: list[Clip]
    partners: list[Clip]


def roles(clips: Sequence[Clip], classes: Sequence[str], seed: int) -> list[Role]:
    """One for each speaker with at least two recordings of every class."""
    if "neutral" not in classes:
        raise InputError("a simulated life is mostly neutral, so the model needs that class")
    rng = np.random.default_rng(seed)
    speakers: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: {name: [] for name in classes})
    for index in rng.permutation(len(clips)):
        if (clip := clips[index]).label in classes:
            speakers[clip.speaker][clip.label].append(clip)
    found = []
    for speaker, own in sorted(speakers.items()):
        if min(map(len, own.values())) >= 2:
            others = [clip for clip in clips if clip.speaker != speaker]
            partners = [others[index] for index in rng.permutation(len(others))[:PARTNER_CLIPS]]
            lived = {name: group[len(group) // 2 :] for name, group in own.items()}
            scored = [clip for group in own.values() for clip in group[: len(group) // 2]]
            found.append(Role(f"{scored[0].corpus}/{speaker}", lived, scored, partners))
    if not found:
        raise InputError(f"no speaker has two recordings of each of {', '.join(classes)}")
    return found


class Places:
    """A recording in a place always sounds the same. Without `noises`, the noisy places rumble."""

    count = QUIET_PLACES + NOISY_PLACES

    def __init__(self, noises: Sequence[Path] = ()) -> None:
        self._noises = noises
        self.render = functools.lru_cache(maxsize=1_000)(self._render)

    def _render(self, clip: Clip, place: int) -> np.ndarray:
        rng = np.random.default_rng([zlib.crc32(clip.path.name.encode()), place])
        speech = np.pad(_read(clip.path), RATE // 4)
        noisy = place >= QUIET_PLACES
        noise = self._noise(rng, len(speech)) if noisy else rng.normal(size=len(speech))
        below = rng.uniform(10, 25) if noisy else rng.uniform(35, 50)  # dB
        mix = speech + noise * _rms(speech) / _rms(noise) * 10 ** (-below / 20)
        peak = 32_767 * 10 ** rng.uniform(-1.2, -0.2)
        return (mix * peak / (np.abs(mix).max() + 1e-9)).astype(np.int16)

    def _noise(self, rng: np.random.Generator, size: int) -> np.ndarray:
        if self._noises:
            return np.resize(_read(self._noises[int(rng.integers(len(self._noises)))]), size)
        return np.convolve(rng.normal(size=size), 0.95 ** np.arange(100), "same")


@functools.lru_cache(maxsize=300)
def _read(path: Path) -> Floats:
    return np.concatenate(list(itertools.islice(decode.blocks(path), LONGEST)))


def _rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples)))) + 1e-9
