import io
import json
import shutil
import time
import zipfile

import pyrage
import pytest

from emotide.errors import HubError, InputError
from emotide.protocol import wire
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.enrolment import devices, participants, studies
from emotide_hub.server import running
from emotide_hub.staff import accounts
from emotide_hub.store import recovery, schema
from emotide_hub.store.hub import Hub
from tests.fleet import Device, estimate, rows
from tests.release import bundles
from tests.release.rig import publish
from tests.sync.wearable import enrolled, linked, stored
from tests.web.lives import enrol


def unsealed(backup, data):
    with zipfile.ZipFile(backup) as outer:
        return zipfile.ZipFile(
            io.BytesIO(pyrage.decrypt(outer.read("contents.zip.age"), recovery.held(data)))
        )


def test_devices_resend_what_the_backup_lacks_even_if_it_never_knew_them(tmp_path):
    backup, ids = tmp_path / "backups" / "hub.zip", []

    def wear(name):
        with linked(tmp_path / name) as (outbox, link):
            ids.append(outbox.add(estimate()))
            assert link.drain(60)
            return link.desired

    with running(tmp_path / "hub", pages=False) as server:
        enrolled(server.hub, tmp_path / "old")
        wear("old")
        back_up(server.hub, backup)
        studies.update(server.hub, 1, wire.Settings(crisis_contact="lost with the disk"))
        enrolled(server.hub, tmp_path / "new", "P002")
        before, _ = wear("old"), wear("new")
        with pytest.raises(HubError, match="is serving"):
            restore(backup, tmp_path / "hub", replace=True)
    key = shutil.copy(tmp_path / "hub" / recovery.KEYS, tmp_path / "saved.txt")
    shutil.rmtree(tmp_path / "hub")

    assert restore(backup, tmp_path / "again", take_over=True, recovery_key=key)
    with running(tmp_path / "again", pages=False) as server:
        assert stored(server.hub) == ids[:1]
        after, _ = wear("old"), wear("new")
        assert stored(server.hub) == sorted(ids)
        assert sum(row.estimates for row in rows(server.hub, schema.speech_days)) == len(ids)
    assert after.version > before.version and after.settings == wire.Settings()


@pytest.mark.parametrize("survivor", ["the ledger beside the backup", "the hub"])
def test_erasure_revocation_and_withdrawal_outlive_a_restore(hub, database, tmp_path, survivor, request):
    fleet = [Device(hub, code).enrol() for code in ("erased", "revoked", "withdrawn", "kept")]
    for device in fleet:
        device.send(device.record(time.time() - 99, estimate(model=f"model of {device.name}")))
    backup = tmp_path / "backups" / "hub.zip"
    back_up(hub, backup)
    captured = fleet[3].seal.request(fleet[3].batch([fleet[3].record(time.time(), estimate())]))
    participants.erase(hub, "erased")
    devices.revoke(hub, fleet[1].row().id)
    participants.withdraw(hub, "withdrawn")
    hub.close()

    if survivor == "the hub":
        data = hub.data
        for ledger in tmp_path.rglob("*.ledger"):
            ledger.unlink()
        with pytest.raises(InputError, match="--replace"):
            restore(backup, data)
        restore(backup, data, replace=True)
    else:  # and into the other kind of database
        data = tmp_path / "again"
        other = None if database else request.getfixturevalue("postgres")
        restore(backup, data, database=other, take_over=True)

    with Hub.open(data) as again:
        for device in fleet:
            device.hub = again
        assert not fleet[3].deliver(captured).taken
        for device in fleet:
            device.hello()
            device.send(device.record(time.time() + 9, estimate()))
        assert [device.desired.order for device in fleet] == ["erase", "erase", "stop", "run"]
        owners = [row.device for row in rows(again, schema.estimates)]
        assert [owners.count(device.row().id) for device in fleet] == [0, 1, 1, 2]
        assert Device(again, "after").enrol().send().taken
    trace = f"model of {fleet[0].name}".encode()
    assert not any(trace in path.read_bytes() for path in data.rglob("*") if path.is_file())


def test_a_bad_backup_or_the_wrong_place_changes_nothing(tmp_path):
    backup, notes = tmp_path / "hub.zip", tmp_path / "notes.txt"
    notes.write_text("keep")
    with Hub.open(tmp_path / "one") as one, Hub.open(tmp_path / "two") as two:
        Device(one), Device(two, "P002")
        back_up(one, backup)
        with pytest.raises(InputError, match="not a whole backup"):
            back_up(one, notes)
    assert notes.read_text() == "keep" and backup.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="another hub's"):
        restore(backup, tmp_path / "two", replace=True, take_over=True)
    data = backup.read_bytes()
    for damaged in (data[:-99], data[:999] + b"rot" + data[1002:]):
        backup.write_bytes(damaged)
        with pytest.raises(InputError, match=r"damaged|not a whole"):
            restore(backup, tmp_path / "one", replace=True)
    for name, code in (("one", "P001"), ("two", "P002")):
        with Hub.open(tmp_path / name) as hub:
            assert [row.code for row in rows(hub, schema.participants)] == [code]


def test_a_hub_with_participants_does_not_start_afresh_on_an_empty_database(tmp_path):
    with Hub.open(tmp_path / "hub") as hub:
        Device(hub)
    with pytest.raises(HubError, match="database is empty"):
        Hub.open(tmp_path / "hub", database=f"sqlite:///{tmp_path}/other.db")
    with Hub.open(tmp_path / "hub") as hub:
        assert len(rows(hub, schema.participants)) == 1


@pytest.mark.parametrize(("fault", "cause"), [("no database", "lacks hub.db"), ("huge", "MB free")])
def test_a_backup_that_cannot_be_restored_whole_is_refused(tmp_path, fault, cause):
    with Hub.open(tmp_path / "hub") as hub:
        Device(hub)
        back_up(hub, tmp_path / "good.zip")
    with unsealed(tmp_path / "good.zip", hub.data) as good, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        bad.writestr("backup.json", json.dumps({"format": 1, "fleet": hub.fleet, "made_at": time.time()}))
        for name in good.namelist():
            if (name, fault) != ("hub.db", "no database"):
                bad.writestr(name, good.read(name))
        if fault == "huge":
            bad.getinfo("hub.db").file_size = 2**60
    with pytest.raises(InputError, match=cause):
        restore(tmp_path / "bad.zip", tmp_path / "again")
    assert not (tmp_path / "again" / "hub.db").exists()


def test_a_folder_of_the_operators_own_in_the_data_folder_is_left_alone(tmp_path):
    backup = tmp_path / "scratch" / "hub.zip"
    with Hub.open(tmp_path) as hub:
        back_up(hub, backup)
    restore(backup, tmp_path)
    assert backup.exists()


def test_every_row_survives_a_move_to_postgres_and_back(tmp_path, postgres):
    def contents(hub):
        changed = ("fleet", "devices")  # by a restore, on purpose
        return {
            name: rows(hub, table, *table.primary_key)
            for name, table in schema.metadata.tables.items()
            if name not in changed
        }

    with Hub.open(tmp_path / "first") as hub:
        studies.create(hub, "Größe \\N", wire.Settings(consent_text='A "tab"\t, a \\ and\na line'))
        enrol(hub, "P001", [0.1] * 2, per_day=30, round_hours=6, study="Größe \\N")
        publish(hub, bundles.head(1), "all")
        before = contents(hub)
        back_up(hub, tmp_path / "hub.zip")
    for name, database in (("second", postgres), ("third", None)):
        restore(tmp_path / "hub.zip", tmp_path / name, database=database, take_over=True)
        with Hub.open(tmp_path / name) as hub:
            assert contents(hub) == before and before["bridges"] and before["release_chunks"]
            back_up(hub, tmp_path / "hub.zip")


def test_a_clinician_who_was_taken_off_a_participant_stays_off(hub, tmp_path):
    Device(hub)
    stays, _ = (accounts.create(hub, name, "clinician") for name in ("stays", "left"))
    accounts.assign(hub, 1, ["stays", "left"])
    back_up(hub, tmp_path / "hub.zip")
    accounts.assign(hub, 1, ["stays"])
    restore(tmp_path / "hub.zip", tmp_path / "again", take_over=True)
    with Hub.open(tmp_path / "again") as again:
        assert rows(again, schema.assignments) == [(stays, 1)]
