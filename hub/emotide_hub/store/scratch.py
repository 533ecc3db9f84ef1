"""Where a backup or a restore holds an unsealed copy of the data while it works."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

NAME, _LOCK = "emotide-scratch", "scratch.lock"


@contextmanager
def scratch_folder(data: Path) -> Iterator[Path]:
    with FileLock(data / _LOCK):
        shutil.rmtree(data / NAME, ignore_errors=True)
        (data / NAME).mkdir(mode=0o700)
        try:
            yield data / NAME
        finally:
            shutil.rmtree(data / NAME)


def sweep(data: Path) -> None:
    """Delete the copy that a killed run has left, which no erasure would reach."""
    if (data / NAME).exists():
        with suppress(Timeout), FileLock(data / _LOCK, timeout=0):
            shutil.rmtree(data / NAME, ignore_errors=True)
