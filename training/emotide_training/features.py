"""Features of labelled clips: measured on all cores, and kept on disk so that each is measured once."""

import functools
import hashlib
import io
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
from tqdm import tqdm

from emotide import audio
from emotide.errors import InputError
from emotide_training.cache import Array, cache_folder
from emotide_training.corpora.clip import Clip, Cutter

_SILENT_PEAK = 1e-4  # -80 dBFS, three steps of 16-bit audio
_BATCH = 32


@dataclass(frozen=True)
class MeasuredClips:
    clips: list[Clip]  # the ones that could be measured, in the order given
    rows: list[Array]  # one a clip
    digests: list[str]  # of each clip's file and span, so that copies can be told
    skipped: list[tuple[Clip, str]]  # with the cause

    @functools.cached_property
    def values(self) -> Array:
        """[clips, features], for extractors whose output has one shape."""
        return np.stack(self.rows)

    @functools.cached_property
    def labels(self) -> Array:
        return np.array([clip.label for clip in self.clips])

    @functools.cached_property
    def speakers(self) -> Array:
        return np.array([clip.speaker for clip in self.clips])

    def subset(self, kept: Sequence[int]) -> "MeasuredClips":
        clips, rows, digests = self.clips, self.rows, self.digests
        return MeasuredClips(
            [clips[i] for i in kept], [rows[i] for i in kept], [digests[i] for i in kept], []
        )

    def distinct(self) -> "MeasuredClips":
        """Without copies of earlier clips: one that is learned from must not be scored too."""
        return self.subset(
            sorted({code: at for at, code in reversed(list(enumerate(self.digests)))}.values())
        )


def extract(
    clips: Sequence[Clip], function: Callable[[Array], Array], space: str, jobs: int | None = None
) -> MeasuredClips:
    """Measure the clips; those that are broken or silent are listed on standard error and left out.

    `function` takes 16 kHz samples. `space` names it in the cache, and must change whenever its output does.
    """
    require_recordings(clips)
    files = {path: digest(path) for path in {clip.path for clip in clips}}
    digests = [f"{files[clip.path]}{clip.span}" for clip in clips]
    with _open_cache(space) as cache:
        results: dict[str, Array | str] = {}
        missing = {}
        for clip, key in zip(clips, digests, strict=True):
            if found := cache.execute("SELECT value FROM features WHERE digest = ?", [key]).fetchone():
                results[key] = np.load(io.BytesIO(found[0]))
            else:
                missing[key] = clip
        for batch in _measure_all(missing, function, space, jobs):
            results.update(batch)
            rows = [(key, _pack(value)) for key, value in batch.items() if not isinstance(value, str)]
            with cache:
                cache.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
    table = MeasuredClips([], [], [], [])
    for clip, key in zip(clips, digests, strict=True):
        if isinstance(result := results[key], str):
            table.skipped.append((clip, result))
            print(f"skipped {clip.path}{clip.span}: {result}", file=sys.stderr)
        else:
            table.clips.append(clip)
            table.rows.append(result)
            table.digests.append(key)
    if not table.clips:
        raise InputError(f"none of the {len(clips)} clips can be used")
    return table


def require_recordings(clips: Iterable[Clip]) -> None:
    if table := next((clip.corpus for clip in clips if clip.columns), None):
        raise InputError(f"this needs recordings, and {table} is a feature table: it has no path column")


def digest(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return str(path)  # never cached: the decoder will name the cause


@contextmanager
def _open_cache(space: str) -> Iterator[sqlite3.Connection]:
    file = cache_folder() / f"features-1-{hashlib.sha256(space.encode()).hexdigest()[:16]}.sqlite"
    try:
        with closing(sqlite3.connect(file, timeout=120)) as cache:
            cache.execute(
                "CREATE TABLE IF NOT EXISTS features (digest TEXT PRIMARY KEY, value BLOB NOT NULL)"
            )
            yield cache
    except sqlite3.Error as error:
        raise InputError(f"{file}: {error}; delete it, or set EMOTIDE_CACHE to another folder") from error


def _pack(value: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, value)
    return stream.getvalue()


def _measure_all(
    clips: dict[str, Clip], function: Callable[[Array], Array], space: str, jobs: int | None
) -> Iterator[dict[str, Array | str]]:
    if not clips:
        return
    batches: list[list[tuple[str, Clip]]] = [[]]
    for key, clip in sorted(clips.items(), key=lambda item: (item[1].path, item[1].span)):
        # Each batch decodes a recording from its start, so the spans of one stay together for longer.
        last = batches[-1]
        if last and len(last) >= _BATCH * (10 if last[-1][1].path == clip.path else 1):
            batches.append([])
        batches[-1].append((key, clip))
    # Starting workers costs more than a few batches do.
    pool = joblib.Parallel(1 if len(clips) <= 4 * _BATCH else jobs or -1, return_as="generator_unordered")
    with tqdm(total=len(clips), desc=space, unit="clip", disable=None) as progress:
        for batch in pool(joblib.delayed(_measure)(batch, function) for batch in batches):
            progress.update(len(batch))
            yield batch


def _measure(batch: list[tuple[str, Clip]], function: Callable[[Array], Array]) -> dict[str, Array | str]:
    results: dict[str, Array | str] = {}
    cutter = functools.lru_cache(1)(Cutter)
    for key, clip in batch:
        try:
            value = np.asarray(function(_audible(cutter(clip.path, clip.span.channel).cut(clip.span))))
            if not np.isfinite(value).all():
                raise InputError("its features are not finite")
            results[key] = value
        except (InputError, OSError) as error:
            results[key] = str(error).replace(str(clip.path), "it")
    return results


def _audible(sound: Array) -> Array:
    samples = audio.clip(sound, audio.RATE)
    if np.ptp(samples) < 2 * _SILENT_PEAK:
        raise InputError("it is silent")
    return samples
