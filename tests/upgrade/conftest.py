"""The released code, taken from git's history, and what it stores."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pytest

from tests.needs import lacking, program
from tests.servers import postgres_server  # noqa: F401

RELEASE = "3f4eaba"  # 0.1.0
PACKAGES = ("sdk", "device_agent", "hub", "export", "training", "cli")


@dataclass(frozen=True)
class Released:
    root: Path

    def python(self, *arguments):
        """Gives what it printed."""
        path = os.pathsep.join(str(self.root / folder) for folder in (*PACKAGES, "."))
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.root,
            env=os.environ | {"PYTHONPATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def agent(self, *arguments):
        return self.python("-m", "emotide_cli", "agent", *arguments)


@dataclass(frozen=True)
class Stored:
    folder: Path
    facts: dict  # what the released code read back; see make.py


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    root = tmp_path_factory.mktemp("released")
    line = [program("git"), "archive", RELEASE, *PACKAGES, "tests"]
    archive = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        lacking(f"needs commit {RELEASE}: use a clone, and 'git fetch --unshallow' if it is shallow")
    subprocess.run([program("tar"), "-x"], input=archive.stdout, cwd=root, check=True)
    found = Released(root)
    assert found.python("-c", "import emotide; print(emotide.__file__)").startswith(str(root))
    return found


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def stored(request, released, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    database = (
        [request.getfixturevalue("postgres_server").new_database()] if request.param == "postgres" else []
    )
    released.python(Path(__file__).with_name("make.py"), folder, *database)
    return Stored(folder, msgspec.msgpack.decode((folder / "facts").read_bytes()))
