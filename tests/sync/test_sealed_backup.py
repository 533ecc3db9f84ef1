"""Backups are sealed to a recovery key, which the operator must save."""

import io
import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from emotide_cli.main import main
from emotide_hub.server import running
from emotide_hub.store import recovery, scratch
from emotide_hub.store.hub import HUB_KEY, Hub
from tests.fleet import estimate, store
from tests.needs import eventually, free_port
from tests.sync.test_backup import unsealed
from tests.sync.wearable import stored
from tests.web.site import Site

REMINDER = "The recovery key has not been saved"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """On a hub that, like one just upgraded, has records and no recovery key."""
    monkeypatch.chdir(tmp_path)
    with Hub.open(tmp_path / "hub") as hub:
        store(hub, "P001", [(hub.now() - 9, estimate())])

    def run(line, *, status=0, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert main(["hub", *line.split(), *["--data", "hub"] * ("--data" not in line)]) == status
        return capsys.readouterr()

    return run


def test_a_backup_shows_nothing_and_neither_holds_nor_prints_its_key(command, tmp_path):
    said = command("backup backups/hub.zip")
    key = command("recovery-key").out.strip()
    assert "recovery-key" in said.err and key not in said.out + said.err
    with zipfile.ZipFile("backups/hub.zip") as outer:
        assert outer.namelist() == ["backup.json", "contents.zip.age"]
        assert outer.read("contents.zip.age").startswith(b"age-encryption.org/v1\n")
        assert json.loads(outer.read("backup.json"))["format"] == 2
    with unsealed("backups/hub.zip", tmp_path / "hub") as inner:
        assert inner.read(HUB_KEY) == (tmp_path / "hub" / HUB_KEY).read_bytes()
        inside = [inner.read(name) for name in inner.namelist()]
    beside = [path.read_bytes() for path in tmp_path.glob("backups/*")]
    assert not any(key.encode() in data for data in inside + beside)
    assert "beside its recovery key" in command("backup hub/keys/hub.zip", status=1).err


def test_the_key_is_needed_only_once_the_hubs_folder_is_gone(command, tmp_path):
    command("backup backups/hub.zip")
    key = command("recovery-key").out
    command("restore backups/hub.zip --data practice")
    command("restore backups/hub.zip --replace")
    shutil.rmtree("hub")

    restore = "restore backups/hub.zip --data again --take-over"
    assert "--recovery-key" in command(restore, status=1).err
    for text, cause in [
        (key[:-5], "cut short or mistyped"),
        ("a note", "holds no recovery key"),
        (str(recovery.Identity.generate()), "not at hand"),
    ]:
        (tmp_path / "key").write_text(text)
        assert cause in command(f"{restore} --recovery-key key", status=1).err
    (tmp_path / "key").write_text(f"\ufeffFür den Hub: “{key.strip().lower()}”\r\n", encoding="utf-8")
    command(f"{restore} --recovery-key key")
    with Hub.open(tmp_path / "again") as hub:
        assert len(stored(hub)) == 1
    assert command("backup backups/hub.zip --data again").err == ""  # to the same key, which is saved
    assert [f"{held}\n" for held in recovery.held(tmp_path / "again")] == [key]


def test_administrators_are_reminded_until_a_copy_of_the_key_is_shown(command, tmp_path):
    command("backup backups/hub.zip")
    key = command("recovery-key").out
    with Hub.open(tmp_path / "hub") as hub:
        site = Site(hub)
        assert REMINDER not in site.clinician("nurse").read("/")
        (tmp_path / "backups/key").write_text(key)
        for place in ("backups/key", "hub/keys/recovery.key"):
            assert "another machine" in command(f"recovery-key --saved {place}", status=1).err
        other = str(recovery.Identity.generate())
        assert "not this hub's" in command("recovery-key --saved -", typed=other, status=1).err
        assert REMINDER in site.admin.read("/devices")

        command("recovery-key --saved -", typed=key)
        assert REMINDER not in site.admin.read("/devices")
        assert command("recovery-key", status=1).out == ""
        assert command("recovery-key --new").out not in ("", key)
        assert REMINDER in site.admin.read("/devices")
    command("restore backups/hub.zip --replace")  # sealed to the key before


def test_a_new_hub_does_not_overwrite_the_backups_of_a_lost_one(command, tmp_path):
    command("backup hub.zip")
    before = (tmp_path / "hub.zip").read_bytes()
    command("invite P001 --data new")
    assert "another hub's backup" in command("backup hub.zip --data new", status=1).err
    assert (tmp_path / "hub.zip").read_bytes() == before


def test_a_damaged_key_is_named_and_replaced_and_the_pages_stay_up(command, tmp_path):
    (tmp_path / "hub" / recovery.KEYS).write_bytes(bytes(75))
    assert "recovery-key --new" in command("backup hub.zip", status=1).err
    with Hub.open(tmp_path / "hub") as hub:
        assert REMINDER in Site(hub).admin.read("/")
    command("recovery-key --new"), command("backup hub.zip")


def test_the_unsealed_copy_of_a_killed_backup_is_deleted_and_that_of_a_running_one_is_not(command, tmp_path):
    copy = tmp_path / "hub" / scratch.NAME
    program = (
        "import pyrage, signal; from emotide_cli.main import main;"
        "pyrage.encrypt_io = lambda *_: (print(flush=True), signal.pause());"
        "main('hub backup backups/hub.zip --data hub'.split())"
    )

    def kill_a_backup():
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as backup:
            try:
                backup.stdout.readline()
                command("token")
                assert list(copy.iterdir())
            finally:
                backup.kill()

    kill_a_backup()
    command("token")
    assert not copy.exists()
    with running(tmp_path / "hub", pages=False, broker_port=free_port()):
        kill_a_backup()
        eventually(lambda: not copy.exists())
