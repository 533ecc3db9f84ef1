"""The model bundle: a zip of a manifest, ONNX graphs and arrays. Nothing is ever extracted to disk."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from emotide.bundle.manifest import FORMAT, Manifest
from emotide.errors import ModelError

MANIFEST, POPULATION = "manifest.json", "population.f32"
ARRAYS = frozenset({"weights.f32", "test.f32"})
GRAPHS = "speech", "speaker", "voice", "attribution", "features", "conditions", "prepare", "classify", "step"
PARTS = ARRAYS | {MANIFEST, POPULATION, "views.onnx", "measures.onnx", *(f"{name}.onnx" for name in GRAPHS)}
LARGEST = 64 << 20  # bytes, packed or unpacked
LARGEST_MANIFEST = 1 << 20


class _Version(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    parts: Mapping[str, bytes]  # by file name, the manifest's own bytes included

    @classmethod
    def build(cls, manifest: Manifest, parts: Mapping[str, bytes]) -> "Bundle":
        """Hash the parts into the manifest."""
        parts = {name: data for name, data in sorted(parts.items()) if name != MANIFEST}
        hashed = msgspec.structs.replace(manifest, hashes={n: digest(data) for n, data in parts.items()})
        return cls.from_parts({MANIFEST: msgspec.json.encode(hashed), **parts})

    @classmethod
    def from_parts(cls, parts: Mapping[str, bytes]) -> "Bundle":
        manifest = _parse(parts.get(MANIFEST, b""))
        wanted = ARRAYS | {f"{name}.onnx" for name in manifest.graphs}
        if manifest.population:
            wanted |= {POPULATION}
        if wrong := wanted ^ (parts.keys() - {MANIFEST}):
            raise ModelError(f"the bundle lacks or should not hold {', '.join(sorted(wrong))}")
        for name in sorted(wanted):
            if digest(parts[name]) != manifest.hashes.get(name):
                raise ModelError(f"the bundle's {name} does not match its hash")
        return cls(manifest, parts)

    @classmethod
    def read(cls, data: bytes) -> "Bundle":
        if len(data) > LARGEST:
            raise ModelError(f"a bundle may be at most {LARGEST >> 20} MB")
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                members = archive.infolist()
                _check_members(members)
                # The size bounds the read, whatever the compressed stream holds.
                parts = {m.filename: archive.open(m).read(m.file_size) for m in members}
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError) as error:
            raise ModelError(f"not a model bundle, or a damaged one: {error}") from error
        return cls.from_parts(parts)

    @property
    def id(self) -> str:
        """The name, and a hash that covers every part."""
        return f"{self.manifest.name}-{digest(self.parts[MANIFEST])[:8]}"

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in sorted(self.parts.items()):
                # An explicit ZipInfo carries no time, so that equal bundles are equal files.
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    seen = set()
    for member in members:
        if member.filename not in PARTS or member.filename in seen:
            raise ModelError(f"the bundle holds an unexpected member, {member.filename[:80]!r}")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ModelError(f"the bundle's {member.filename} is neither stored nor deflated")
        seen.add(member.filename)
    if sum(member.file_size for member in members) > LARGEST:
        raise ModelError(f"the bundle unpacks to more than {LARGEST >> 20} MB")


def _parse(data: bytes) -> Manifest:
    if not 0 < len(data) <= LARGEST_MANIFEST:
        raise ModelError(f"the bundle's {MANIFEST} is missing or over {LARGEST_MANIFEST >> 20} MB")
    try:
        if not 1 <= (found := msgspec.json.decode(data, type=_Version).format) <= FORMAT:
            raise ModelError(
                f"the bundle has format {found}, and this emotide reads up to {FORMAT}: upgrade emotide"
            )
        return msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ModelError(f"the bundle's {MANIFEST} is invalid: {error}") from error
