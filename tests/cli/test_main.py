import os

import pytest

from emotide_cli.main import main


@pytest.mark.parametrize("line", ["agent pair --state", "hub invite P001 --data", "release status --data"])
def test_root_leaves_no_files_in_a_services_folder(line, tmp_path, monkeypatch, capsys):
    if os.geteuid() == 0:
        os.chown(tmp_path, 54_321, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert main([*line.split(), str(tmp_path)]) == 1
    assert "sudo -u" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
