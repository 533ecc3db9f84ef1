"""One labelled recording: its label's spelling, its file and its samples."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from emotide import decode
from emotide.audio import RATE, Floats
from emotide.errors import InputError
from emotide.sheets import key

EMOTIONS = ("anger", "happiness", "sadness", "neutral", "fear", "disgust")  # CREMA-D's
CLASSES = EMOTIONS[:4]  # the shipped models'
LONGEST_CLIP = 600  # seconds
MOST_FILES = 500_000  # of any kind, under one folder
_LOSSLESS = ".wav", ".flac"
_AUDIO = *_LOSSLESS, ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".wma", ".au", ".sph"
_MEDIA = *_AUDIO, ".avi", ".mp4", ".flv", ".mov", ".mkv", ".webm"
_SPELLINGS = {
    "anger": "angry ang",
    "happiness": "happy hap",
    "sadness": "sad",
    "neutral": "neu",
    "fear": "fearful fea",
    "disgust": "disgusted dis",
    "surprise": "surprised sur",
    "frustration": "frustrated fru",
}
_LABELS = {spelling: label for label, spellings in _SPELLINGS.items() for spelling in spellings.split()}


@dataclass(frozen=True)
class Clip:
    path: Path  # in a feature table, the row's id
    speaker: str
    label: str
    corpus: str
    # A feature table's headings, and this row's values.
    columns: tuple[str, ...] = field(default=(), repr=False, compare=False)
    features: Sequence[float] = field(default=(), repr=False, compare=False)


def spell(label: str) -> str:
    """One spelling for each emotion ("Angry" is "anger"); a study's own label is only put in lower case."""
    return _LABELS.get(key(label).rstrip("."), " ".join(label.casefold().split()))


def require_classes(classes: Sequence[str], clips: Iterable[Clip], name: str) -> None:
    found = sorted({clip.label for clip in clips})
    if missing := [label for label in classes if label not in found]:
        raise InputError(
            f"{name} has no usable clip of {', '.join(missing)}; choose --classes from {listed(found, 20)}"
        )


def listed(names: Collection[str], most: int = 8) -> str:
    return ", ".join(list(names)[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def read(path: Path) -> Floats:
    blocks, length = [], 0
    for block in decode.blocks(path):
        blocks.append(block)
        if (length := length + len(block)) > LONGEST_CLIP * RATE:
            raise InputError(f"{path} is longer than {LONGEST_CLIP} s: cut it into utterances")
    return np.concatenate(blocks)


def recordings(folder: Path) -> list[Path]:
    """The recordings at any depth, in order. Of two copies in one folder, such as WAV and AVI, audio wins."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found: dict[tuple[str, str], Path] = {}
    visited, count = set(), 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # links may lead in a circle
            folders.clear()
            continue
        visited.add(real)
        if (count := count + len(folders) + len(names)) > MOST_FILES:
            raise InputError(f"{folder} holds more than {MOST_FILES:,} files: name the corpus's own folder")
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        playable = (name for name in names if name[0] != "." and name.lower().endswith(_MEDIA))
        for path in sorted((Path(parent, name) for name in playable), key=_quality):
            found.setdefault((parent, path.stem), path)
    return [found[place] for place in sorted(found)]


def _quality(path: Path) -> tuple[bool, bool, str]:
    """Sorts the copies of one recording: lossless first, video last."""
    suffix = path.suffix.lower()
    return suffix not in _LOSSLESS, suffix not in _AUDIO, str(path)


def by_stem(folder: Path) -> dict[str, Path]:
    """The best copy of each recording by its name: releases hold WAV, MP3 and video."""
    best = {path.stem: path for path in sorted(recordings(folder), key=_quality, reverse=True)}
    return dict(sorted(best.items()))
