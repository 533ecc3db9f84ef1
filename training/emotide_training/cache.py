"""Results that can be computed again, kept on disk."""

import functools
import importlib.util
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from emotide.io.files import replacing

Array = NDArray[Any]
Arrays = dict[str, Array]


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("EMOTIDE_CACHE") or home / "emotide")
    folder.mkdir(0o700, parents=True, exist_ok=True)  # spectrograms can be turned back into speech
    return folder


@functools.cache
def code_version(*names: str) -> str:
    """Of modules and whole packages. Part of a key, so that no result outlives the code that made it."""
    files: list[Path] = []
    for spec in map(importlib.util.find_spec, names):
        assert spec and spec.origin
        file = Path(spec.origin)
        files += sorted(file.parent.rglob("*.py")) if spec.submodule_search_locations else [file]
    return joblib.hash([file.read_bytes() for file in files])


def key_of(*inputs: object) -> str:
    """For what training or adapting gives on these inputs."""
    return joblib.hash([inputs, code_version("emotide_training", "emotide_export", "emotide.adaptation")])


def remember(name: str, inputs: object, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` gave for these `inputs` before, or gives now."""
    file = cache_folder() / f"{name}-{key_of(inputs)}.npz"
    if (arrays := recall(file)) is None:
        keep(file, arrays := compute())
    return arrays


def recall(file: Path) -> Arrays | None:
    """None for a file that is missing, or cut short."""
    try:
        with file.open("rb") as stream, np.load(stream) as arrays:
            return dict(arrays)
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        return None


def keep(file: Path, arrays: Arrays) -> None:
    with replacing(file) as stream:
        np.savez(stream, **arrays)  # type: ignore[arg-type]
