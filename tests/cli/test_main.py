import os
import re
import sys

import pytest

from emotide_cli.main import main
from tests.docs.manual import text


@pytest.mark.parametrize("line", ["agent pair --state", "hub invite P001 --data", "release status --data"])
def test_root_leaves_no_files_in_a_services_folder(line, tmp_path, monkeypatch, capsys):
    if os.geteuid() == 0:
        os.chown(tmp_path, 54_321, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert main([*line.split(), str(tmp_path)]) == 1
    assert "sudo -u" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_the_version_is_the_changelogs_newest(capsys):
    assert main(["--version"]) == 0
    newest = re.search(r"(?m)^## (\d\S+)", text("CHANGELOG.md"))[1]
    assert capsys.readouterr().out == f"emotide {newest}\n"


def test_an_unreadable_file_is_not_said_to_hold_no_speech(capsys):
    assert main(["analyze", "missing.wav", "--model", "is09"]) == 1
    assert capsys.readouterr().err == "emotide: cannot read missing.wav as audio: No such file or directory\n"


def test_a_plot_without_its_extra_names_it_before_any_work(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["analyze", "absent.wav", "--plot", str(tmp_path / "out.png")]) == 1
    assert "--plot needs the [plot] extra" in capsys.readouterr().err
