import sys

import pytest
import soundfile

from tests.docs.manual import ROOT
from tests.voices import SAMPLE, read


@pytest.fixture
def beside_a_recording(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "recording.wav", read(SAMPLE), 16_000)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def clone(tmp_path):
    """The repository, with the environments that make would install standing ready."""
    for name in ("Makefile", "pyproject.toml", "benchmarks", "docs", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in (".venv", ".venv-demo"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "installed").touch()
        (tmp_path / name / "bin").mkdir()
        for program, module in {"emotide": "-m emotide_cli", "pytest": "-m pytest", "python": ""}.items():
            (script := tmp_path / name / "bin" / program).write_text(
                f'#!/bin/sh\nexec "{sys.executable}" {module} "$@"\n'
            )
            script.chmod(0o755)
    return tmp_path
