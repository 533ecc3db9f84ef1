"""A file as the agent's source."""

import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from emotide import decode
from emotide.audio import RATE
from emotide.errors import InputError
from emotide_agent.source import Gap, Sound


class Recording:
    """Read at full speed and dated to end now or, if `live`, played in real time from now.

    The whole file is decoded once beforehand, so that a broken one stores nothing.
    """

    def __init__(
        self, path: Path, now: Callable[[], float], *, live: bool = False, repeat: bool = False
    ) -> None:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file; a pipe or a folder cannot be taken as a recording")
        self.live = live
        self._now = now
        self.seconds = sum(map(len, decode.blocks(path))) / RATE
        plays = itertools.repeat(path) if repeat and self.seconds else [path]
        self._blocks: Iterator[NDArray[np.float32]] = itertools.chain.from_iterable(map(self._split, plays))
        self._end: float | None = None

    def end_now(self) -> float:
        """Give the monotonic time at which it then starts."""
        self._end = self._now() - self.seconds
        return self._end

    def read(self) -> Sound | None:
        if (samples := next(self._blocks, None)) is None:
            return None
        if self._end is None:
            self._end = self._now() - (0 if self.live else self.seconds)
        self._end += len(samples) / RATE
        if self.live:
            time.sleep(max(0, self._end - self._now()))
        return Sound(samples, RATE, self._end)

    def rest(self) -> Gap | None:
        if not self.live:
            return None
        began, self._end = self._now(), None
        time.sleep(0.5)
        return Gap(began, self._now(), None)

    def close(self) -> None:
        self._blocks = iter(())

    def _split(self, path: Path) -> Iterator[NDArray[np.float32]]:
        for block in decode.blocks(path, notify=lambda _: None):  # the first pass has said it
            yield from np.split(block, range(RATE // 2, len(block), RATE // 2)) if self.live else [block]
