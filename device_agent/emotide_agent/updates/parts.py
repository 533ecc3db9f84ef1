"""The parts of released bundles on the device's disk, each named by its hash, and how they get there."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from emotide.bundle.archive import Bundle
from emotide.errors import HubError, ModelError
from emotide.io import memory
from emotide.model import SHIPPED, Model, load_model
from emotide.protocol import wire
from emotide.protocol.statements import Part, Release
from emotide_agent.system.folder import PARTS

T = TypeVar("T")
Requests = Generator[wire.ChunkRequest, wire.Answer | None, T]  # each is sent its answer


class Parts:
    """`own` is the model before any release."""

    def __init__(self, folder: Path, own: Model | None) -> None:
        self._folder, self._own = folder, own

    def path(self, part: Part) -> Path:
        return self._folder / f"{PARTS}{part.sha256}"

    def paths(self, release: Release) -> dict[str, str]:
        return {name: str(self.path(part)) for name, part in release.parts.items()}

    def load(self, release: Release | None) -> Model:
        with memory.loading():
            model = self._read(release) if release and release.parts else self._own or load_model()
            model.load()
        return model

    def _read(self, release: Release) -> Model:
        try:
            parts = {name: self.path(part).read_bytes() for name, part in release.parts.items()}
        except OSError as error:
            raise ModelError(f"a part cannot be read: {error.strerror}") from error
        if any(
            hashlib.sha256(parts[name]).hexdigest() != part.sha256 for name, part in release.parts.items()
        ):
            raise ModelError("a part was damaged on the disk")
        return Model(Bundle.from_parts(parts))

    def fetch(self, release: Release) -> Requests[None]:
        """Goes on where an earlier call was cut off. Raises ModelError if the hub's bytes are wrong."""
        for name, part in release.parts.items():
            if _holds(self.path(part), part):
                continue
            draft = self.path(part).with_name(f"{PARTS}{part.sha256}.draft")
            draft.touch(0o600)
            # A power cut can leave a draft with wrong bytes in it, which is no fault of the release.
            whole = bool(draft.stat().st_size) and (yield from _download(draft, part))
            if not (whole or _copy_shipped(draft, name, part) or (yield from _download(draft, part))):
                raise ModelError(f"its {name} does not match the signed hash")
            with draft.open("ab") as stream:
                os.fsync(stream.fileno())
            draft.replace(self.path(part))

    def keep_only(self, digests: set[str]) -> None:
        for path in self._folder.glob(f"{PARTS}*"):
            if path.name.removeprefix(PARTS).removesuffix(".draft") not in digests:
                with suppress(OSError):
                    path.unlink()


def _holds(path: Path, part: Part) -> bool:
    if not path.exists() or path.stat().st_size != part.size:
        return False
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == part.sha256


def _kept_if_whole(draft: Path, part: Part) -> bool:
    if not (whole := _holds(draft, part)):
        os.truncate(draft, 0)
    return whole


def _download(draft: Path, part: Part) -> Requests[bool]:
    while (size := draft.stat().st_size) < part.size:
        answer = yield wire.ChunkRequest(bytes.fromhex(part.sha256), size)
        if not isinstance(answer, wire.Chunk) or not answer.data:
            raise HubError(f"the hub does not hand it over: {getattr(answer, 'reason', 'no bytes came')}")
        with draft.open("ab") as stream:
            stream.write(answer.data)
    return _kept_if_whole(draft, part)


def _copy_shipped(draft: Path, name: str, part: Part) -> bool:
    """A copy, since an upgrade of the package may change what it ships."""
    for path in SHIPPED.glob("*.emotide"):
        with zipfile.ZipFile(path) as archive:
            if name in archive.namelist() and archive.getinfo(name).file_size == part.size:
                with archive.open(name) as source, draft.open("wb") as stream:
                    shutil.copyfileobj(source, stream)
                if _kept_if_whole(draft, part):
                    return True
    return False
