"""A model whose parts are files, read one at a time, for a host that is short of memory."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from emotide.bundle.archive import Bundle
from emotide.model import Model


class _Files(Mapping[str, bytes]):
    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = paths

    def __getitem__(self, name: str) -> bytes:
        return Path(self._paths[name]).read_bytes()

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


class FileModel(Model):
    """`paths` are by the parts' names."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        files = _Files(paths)
        manifest = Bundle.from_parts(files).manifest
        super().__init__(
            Bundle(manifest, {name: files[name] for name in files if not name.endswith(".onnx")})
        )
        self._paths = {name: Path(paths[f"{name}.onnx"]) for name in manifest.graphs}
        self._unloaded.update(self._paths)
