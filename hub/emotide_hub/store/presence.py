"""Whether any process is serving a data folder, which a restore must know."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


def is_serving(data: Path) -> bool:
    for mark in data.glob("serving-*.lock"):
        try:
            with FileLock(mark, timeout=0):
                pass
        except Timeout:
            return True
        mark.unlink(missing_ok=True)  # left by a hub that was killed
    return False


@contextmanager
def marked_as_serving(data: Path) -> Iterator[None]:
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_serving(data)
    mark = data / f"serving-{secrets.token_hex(4)}.lock"
    try:
        with FileLock(mark, thread_local=False):
            yield
    finally:
        mark.unlink(missing_ok=True)
