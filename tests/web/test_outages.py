"""With the disk full or the database locked, the hub says so quickly and acknowledges nothing."""

import errno
import time
from pathlib import Path

import pytest
from sqlalchemy import event

from emotide_hub import server
from emotide_hub.store import ledger, schema
from emotide_hub.store.database import is_postgres
from emotide_hub.web import outages
from emotide_hub.web.auditor import Auditor
from tests.fleet import estimate
from tests.needs import eventually
from tests.sync.wearable import enrolled, linked, stored
from tests.web.site import text_of


def fill_disk(hub):
    """SQLite then fails as on a full disk, whenever it needs another page. Gives what makes room again."""

    def limit(connection, *_):
        connection.execute(f"PRAGMA max_page_count={pages}")

    def make_room():
        nonlocal pages
        pages = 10**9

    pages = 1
    event.listen(hub.engine, "checkout", limit)
    return make_room


def test_a_locked_database_is_named_within_seconds(any_site, monkeypatch):
    monkeypatch.setattr(outages, "PATIENCE", 0.3)
    program = any_site.program()
    with any_site.hub.write() as other:
        if is_postgres(other):
            other.exec_driver_sql("LOCK TABLE audit, studies")
        began = time.monotonic()
        assert "database is locked" in text_of(any_site.admin.get("/studies"), 503)
        assert "database is locked" in text_of(any_site.admin.submit("/studies", name="new"), 503)
        answer = program.get("/api/v1/participants")
        assert answer.status_code == 503 and "database is locked" in answer.json()["detail"]
        assert time.monotonic() - began < 30
    assert "new" not in any_site.admin.read("/studies").split()


def test_a_full_disk_is_named_and_no_view_goes_unlogged(site):
    make_room = fill_disk(site.hub)
    answers = [site.admin.get("/?search=" + "x" * 900) for _ in range(12)]
    assert "disk is full" in text_of(answers[-1], 503)
    assert len(site.all(schema.audit)) == sum(answer.status_code == 200 for answer in answers)
    make_room()
    assert site.admin.get("/").status_code == 200


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_an_invite_that_the_ledger_has_no_room_for_is_not_made(site):
    ledger.path_in(site.hub.data, site.hub.fleet).symlink_to("/dev/full")
    assert "disk is full" in text_of(site.admin.submit("/invite", participant="P001"), 503)
    assert site.all(schema.participants) == []


def test_a_change_that_only_the_audit_log_missed_is_said_to_be_done(site, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Auditor, "_log", no_room)
    assert "That was done, but" in text_of(site.admin.submit("/studies", name="new"), 503)
    assert len(site.all(schema.studies)) == 2


def test_records_are_not_acknowledged_until_there_is_room_for_them(tmp_path, caplog):
    with (
        server.running(tmp_path / "hub", pages=False) as running,
        linked(enrolled(running.hub, tmp_path / "device")) as (outbox, link),
    ):
        make_room = fill_disk(running.hub)
        made = [outbox.add(estimate()) for _ in range(200)]
        eventually(lambda: not link.drain(0.5) and "disk is full" in caplog.text)
        make_room()
        assert link.drain(60) and stored(running.hub) == sorted(made)
