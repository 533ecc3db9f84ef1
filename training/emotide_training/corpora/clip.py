"""One labelled recording: its label's spelling, its file and its samples."""

import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from emotide import decode
from emotide.audio import RATE, Floats
from emotide.errors import InputError
from emotide.io.sheets import key

EMOTIONS = ("anger", "happiness", "sadness", "neutral", "fear", "disgust")  # CREMA-D's
CLASSES = EMOTIONS[:4]  # the shipped models'
LONGEST_CLIP = 600  # seconds
MOST_FILES = 500_000  # of any kind, under one folder
_LOSSLESS = ".wav", ".flac"
_AUDIO = *_LOSSLESS, ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".wma", ".au", ".sph"
_MEDIA = *_AUDIO, ".avi", ".mp4", ".flv", ".mov", ".mkv", ".webm"
_SYSTEM = ".", "__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN"  # how their names start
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


def files(folder: Path) -> Iterator[Path]:
    """The files at any depth, through links too. A part out of reach is an error, not a smaller corpus."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    waiting, count = [(folder, {folder.resolve()})], 0
    while waiting:
        parent, route = waiting.pop()
        try:
            entries = [entry for entry in os.scandir(parent) if not entry.name.startswith(_SYSTEM)]
        except OSError as error:
            raise InputError(f"cannot list {parent}: {error.strerror}") from None
        if (count := count + len(entries)) > MOST_FILES:
            raise InputError(f"{folder} holds more than {MOST_FILES:,} files: name the corpus's own folder")
        for entry in entries:
            path = parent / entry.name
            if entry.is_symlink() and not path.suffix and not path.exists():
                raise InputError(
                    f"{path} links to {path.readlink()}, which is not there: mend or remove the link"
                )
            if not entry.is_dir():
                yield path
            elif (real := path.resolve()) not in route:  # links may lead in a circle
                waiting.append((path, route | {real}))


def recordings(folder: Path, wanted: Callable[[Path], object] = bool) -> list[Path]:
    """The `wanted` recordings in order. Of two copies in one folder, such as WAV and AVI, audio wins."""
    found: dict[tuple[Path, str], Path] = {}
    real = functools.cache(Path.resolve)  # links may lead to one folder by two ways
    playable = (path for path in files(folder) if path.suffix.lower() in _MEDIA and wanted(path))
    for path in sorted(playable, key=_quality):
        found.setdefault((real(path.parent), path.stem), path)
    return sorted(found.values(), key=lambda path: (str(path.parent), path.stem))


def _quality(path: Path) -> tuple[bool, bool, str]:
    """Sorts the copies of one recording: lossless first, video last."""
    suffix = path.suffix.lower()
    return suffix not in _LOSSLESS, suffix not in _AUDIO, str(path)


def by_stem(folder: Path) -> dict[str, Path]:
    """The best copy of each recording by its name: releases hold WAV, MP3 and video."""
    best = {path.stem: path for path in sorted(recordings(folder), key=_quality, reverse=True)}
    return dict(sorted(best.items()))
