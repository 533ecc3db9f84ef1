"""An erased participant's bytes leave SQLite's files, even if something was reading them."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from emotide_hub.backup.archive import back_up
from emotide_hub.enrolment import participants
from emotide_hub.store import database
from emotide_hub.store.hub import DATABASE, Hub
from tests.fleet import estimate, store
from tests.needs import eventually

MARK = "a model that only P has"


@pytest.fixture
def hub(tmp_path):
    with Hub.open(tmp_path / "hub") as opened:
        store(opened, "P", [(opened.now() - 9 * n, estimate(model=MARK)) for n in range(1, 300)])
        database.drop_traces(opened.engine)  # now they are in the main file too
        yield opened


@pytest.fixture
def reader(hub):
    with closing(sqlite3.connect(hub.data / DATABASE)) as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT count(*) FROM estimates").fetchall()
        yield connection


def holds_mark(hub):
    # In another process, since closing a file here would drop this one's locks on it.
    return subprocess.run(["grep", "-rq", MARK, hub.data]).returncode == 0


def test_the_bytes_go_once_the_reader_ends(hub, reader):
    participants.erase(hub, "P")
    store(hub, "Q", [(hub.now(), estimate())])
    assert holds_mark(hub)
    reader.rollback()
    eventually(lambda: not holds_mark(hub), 20)


@pytest.mark.parametrize("next", ["start", "backup"])
def test_they_go_even_if_the_process_that_erased_them_has_ended(hub, reader, tmp_path, next):
    with hub.write() as connection:
        participants.purge(connection, participants.find(connection, "P").id, hub.now())
    reader.rollback()
    assert holds_mark(hub)
    if next == "start":
        Hub.open(hub.data).close()
    else:
        back_up(hub, tmp_path / "hub.zip")
    assert not holds_mark(hub)
