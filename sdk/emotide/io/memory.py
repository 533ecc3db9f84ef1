"""Keeps a process's memory flat under glibc, which holds on to what is freed. Elsewhere it does nothing."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # mallopt's parameters
_WORKING = 16 << 20  # bytes; what an utterance needs stays in the heap, since fresh pages cost CPU


def give_back() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


@contextmanager
def loading() -> Iterator[None]:
    """Maps a model's blocks one by one. In the heap, each old model would leave holes for work to dirty."""
    give_back()
    _tune({_MMAP_THRESHOLD: 4_096, _ARENA_MAX: 1})
    try:
        yield
    finally:
        _tune({_MMAP_THRESHOLD: _WORKING, _TRIM_THRESHOLD: _WORKING})
        give_back()


def _tune(settings: dict[int, int]) -> None:
    if _GLIBC:
        for parameter, value in settings.items():
            _GLIBC.mallopt(parameter, value)
