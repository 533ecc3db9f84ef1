"""One labelled recording: its label's spelling, its file and its samples."""

import functools
import math
import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotide import decode
from emotide.audio import RATE, Floats
from emotide.errors import InputError
from emotide.io.sheets import key

EMOTIONS = ("anger", "happiness", "sadness", "neutral", "fear", "disgust")  # CREMA-D's
CLASSES = EMOTIONS[:4]  # the shipped models'
LONGEST_CLIP = 600  # seconds
OVERRUN = 0.5  # seconds by which a span may end after its recording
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


class Span(NamedTuple):
    """A part of a recording."""

    channel: int = 0  # from 1; 0 mixes them all
    start: float = 0  # seconds
    end: float = math.inf

    def __str__(self) -> str:
        words = f"channel {self.channel}", f"from {self.start:.10g} s", f"to {self.end:.10g} s"
        return "".join(
            f", {word}" for word, own, whole in zip(words, self, WHOLE, strict=True) if own != whole
        )


WHOLE = Span()


@dataclass(frozen=True)
class Clip:
    path: Path  # in a feature table, the row's id
    speaker: str
    label: str
    corpus: str
    # A feature table's headings, and this row's values.
    columns: tuple[str, ...] = field(default=(), repr=False, compare=False)
    features: Sequence[float] = field(default=(), repr=False, compare=False)
    span: Span = WHOLE
    groups: Mapping[str, str] = field(default_factory=dict, compare=False)  # other cells of a manifest's row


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
    """A whole recording, as mono at 16 kHz."""
    return Cutter(path).cut(WHOLE)


class Cutter:
    """Gives spans of one channel in the order of their starts, decoding the recording once."""

    def __init__(self, path: Path, channel: int = 0) -> None:
        self._path, self._channel = path, channel
        self._rewind()

    def _rewind(self) -> None:
        self._blocks = decode.blocks(self._path, channel=self._channel or None)
        self._held: deque[Floats] = deque()
        self._from = self._to = 0  # the samples that are held

    def cut(self, span: Span) -> Floats:
        first, last = round(span.start * RATE), round(min(span.end, span.start + LONGEST_CLIP + 1) * RATE)
        try:
            while self._to < last and (block := next(self._blocks, None)) is not None:
                self._held.append(block)
                self._to += len(block)
                while self._held and self._from + len(self._held[0]) < first:
                    self._from += len(self._held.popleft())
        except InputError:
            self._rewind()  # so that the next span meets the same cause, and not a seeming end
            raise
        if min(self._to, last) - first > LONGEST_CLIP * RATE:
            raise InputError(f"{self._path} is longer than {LONGEST_CLIP} s: cut it into utterances")
        if self._to < first or self._to / RATE + OVERRUN < span.end < math.inf:
            raise InputError(f"{self._path} ends at {self._to / RATE:.1f} s; times are in seconds")
        return np.concatenate([np.empty(0, np.float32), *self._held])[first - self._from : last - self._from]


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
