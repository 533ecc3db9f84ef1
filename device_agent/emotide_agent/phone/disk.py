"""Keeps the state folder, which Pyodide holds in memory, in the browser's database."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyodide.ffi import JsException, to_js

log = logging.getLogger(__name__)
BLOCK = 16_384  # bytes; only blocks that have changed are written, to spare the phone's flash
FRESH = 0.1  # seconds within which a file could change again, and keep its time


class Disk:
    """Each `save` is one transaction between two events, so a killed tab finds a state that it once had."""

    def __init__(self, path: Path, storage: Any) -> None:
        self.path, self.full = path, False
        self.prepare: Callable[[], None] = lambda: None  # may write to the folder, just before it is read
        self._storage = storage
        self._stored: dict[str, list[bytes]] = {}  # the hashes of each file's blocks
        self._stamps: dict[str, tuple[int, int]] = {}
        self._saving = asyncio.Lock()

    async def load(self) -> None:
        self.path.mkdir()
        for name, _, block in await self._storage.read():  # in order
            with (self.path / name).open("ab") as stream:
                stream.write(data := block.to_bytes())
            self._stored.setdefault(name, []).append(_hash(data))

    async def save(self) -> None:
        async with self._saving:
            self.prepare()
            changes: list[tuple[str, int, bytes | None]] = []
            stored, stamps = {}, {}
            for path in self.path.iterdir():
                name, stat = path.name, path.stat()
                stored[name], stamp = self._stored.get(name, []), (stat.st_mtime_ns, stat.st_size)
                if self._stamps.get(name) != stamp:
                    old, stored[name], data = stored[name], [], path.read_bytes()
                    for index, at in enumerate(range(0, len(data), BLOCK)):
                        stored[name].append(_hash(block := data[at : at + BLOCK]))
                        if old[index : index + 1] != stored[name][-1:]:
                            changes.append((name, index, block))
                if abs(time.time() - stat.st_mtime) > FRESH:
                    stamps[name] = stamp
            for name, old in self._stored.items():
                changes += [(name, index, None) for index in range(len(stored.get(name, ())), len(old))]
            try:
                if changes:
                    await self._storage.write(to_js(changes))
            except JsException as error:
                if not self.full:
                    log.error("the state cannot be stored (%s); it waits in memory", error)
                self.full = True
            else:
                self._stored, self._stamps, self.full = stored, stamps, False


def _hash(block: bytes) -> bytes:
    return hashlib.blake2b(block, digest_size=16).digest()
