"""Models, a part at a time: Pyodide's heap never shrinks, so it must never hold a whole bundle."""

import hashlib
import shutil
from pathlib import Path

from emotide.errors import ModelError
from emotide.model import SHIPPED, Model
from emotide.protocol.statements import Release
from emotide_agent.updates.files import FileModel
from emotide_agent.updates.parts import Parts, Requests

OWN = SHIPPED / "default"  # the hub puts the shipped bundle's parts here


def own_model() -> Model:
    return FileModel({path.name: str(path) for path in OWN.iterdir()})


class PhoneParts(Parts):
    def load(self, release: Release | None) -> Model:
        if release and not all(_digest(self.path(part)) == part.sha256 for part in release.parts.values()):
            raise ModelError("a part is missing, or was damaged in storage")
        model = FileModel(self.paths(release)) if release and release.parts else own_model()
        model.load()
        return model

    def fetch(self, release: Release) -> Requests[None]:
        for name, part in release.parts.items():
            if not self.path(part).exists() and _digest(OWN / name) == part.sha256:
                shutil.copyfile(OWN / name, self.path(part))  # a new version of the app may ship another
        yield from super().fetch(release)


def _digest(path: Path) -> str | None:
    if not path.exists():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
