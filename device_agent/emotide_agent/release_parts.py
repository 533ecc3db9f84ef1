"""The parts of released bundles on the device's disk, each named by its hash, and how they get there."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from emotide.bundle.archive import Bundle
from emotide.errors import HubError, ModelError
from emotide.model import SHIPPED, Model
from emotide.protocol import wire
from emotide.protocol.signing import Part, Release
from emotide_agent.folder import PARTS


class Parts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, part: Part) -> Path:
        return self._folder / f"{PARTS}{part.sha256}"

    def model(self, release: Release) -> Model:
        try:
            parts = {name: self.path(part).read_bytes() for name, part in release.parts.items()}
        except OSError as error:
            raise ModelError(f"a part cannot be read: {error.strerror}") from error
        if any(
            hashlib.sha256(parts[name]).hexdigest() != part.sha256 for name, part in release.parts.items()
        ):
            raise ModelError("a part was damaged on the disk")
        return Model(Bundle.from_parts(parts))

    def fetch(self, name: str, part: Part, ask: Callable[[wire.ChunkRequest], wire.Answer]) -> None:
        """Goes on where an earlier call was cut off. Raises ModelError if the hub's bytes are wrong."""
        if _holds(self.path(part), part):
            return
        draft = self.path(part).with_name(f"{PARTS}{part.sha256}.draft")
        draft.touch(0o600)
        # A power cut can leave a draft with wrong bytes in it, which is no fault of the release.
        whole = bool(draft.stat().st_size) and _download(draft, part, ask)
        if not whole and not _copy_shipped(draft, name, part) and not _download(draft, part, ask):
            raise ModelError(f"its {name} does not match the signed hash")
        with draft.open("ab") as stream:
            os.fsync(stream.fileno())
        draft.replace(self.path(part))

    def keep_only(self, digests: set[str]) -> None:
        for path in self._folder.glob(f"{PARTS}*"):
            if path.name.removeprefix(PARTS).removesuffix(".draft") not in digests:
                path.unlink(missing_ok=True)


def _holds(path: Path, part: Part) -> bool:
    if not path.exists() or path.stat().st_size != part.size:
        return False
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == part.sha256


def _kept_if_whole(draft: Path, part: Part) -> bool:
    if not (whole := _holds(draft, part)):
        os.truncate(draft, 0)
    return whole


def _download(draft: Path, part: Part, ask: Callable[[wire.ChunkRequest], wire.Answer]) -> bool:
    with draft.open("ab") as stream:
        while stream.tell() < part.size:
            answer = ask(wire.ChunkRequest(bytes.fromhex(part.sha256), stream.tell()))
            if not isinstance(answer, wire.Chunk) or not answer.data:
                raise HubError(f"the hub does not hand it over: {getattr(answer, 'reason', 'no bytes came')}")
            stream.write(answer.data)
            stream.flush()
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
