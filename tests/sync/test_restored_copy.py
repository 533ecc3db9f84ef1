"""A backup restored for practice, beside the hub that made it."""

import pytest

from emotide.errors import InputError
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.enrolment import participants
from emotide_hub.server import running
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.fleet import estimate, rows, store
from tests.sync.wearable import enrolled, linked, stored
from tests.web.site import Site, Visitor


@pytest.fixture
def backup(tmp_path):
    with Hub.open(tmp_path / "live", public_url="https://hub.example.org") as hub:
        for code in ("P", "Q"):
            store(hub, code, [(hub.now() - 9, estimate())])
        back_up(hub, path := tmp_path / "backups" / "hub.zip")
    return path


def erased(data):
    with Hub.open(data) as hub:
        return [row.code for row in rows(hub, schema.participants) if row.erased_at]


def files(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def test_an_erasure_in_a_copy_does_not_reach_the_live_hub(backup, tmp_path):
    before = files(backup.parent, tmp_path / "live")
    restore(backup, tmp_path / "copy")
    with Hub.open(tmp_path / "copy") as copy:
        participants.erase(copy, "P")
        with pytest.raises(InputError, match="restored copy"):
            back_up(copy, backup)
        assert "This is a restored copy" in Visitor(Site(copy)).read("/sign-in")
        assert copy.config.origin.startswith("http://127.0.0.1:")
    assert files(backup.parent, tmp_path / "live") == before

    restore(backup, tmp_path / "live", replace=True)
    with Hub.open(tmp_path / "live") as hub:
        assert not hub.config.copy and len(stored(hub)) == 2
    assert erased(tmp_path / "live") == []


def test_a_copy_that_takes_over_forgets_the_practice_and_learns_what_happened_live(backup, tmp_path):
    restore(backup, tmp_path / "copy")
    for name, code in (("copy", "P"), ("live", "Q")):
        with Hub.open(tmp_path / name) as hub:
            participants.erase(hub, code)
    restore(backup, tmp_path / "copy", replace=True)
    with Hub.open(tmp_path / "copy") as hub:
        assert hub.config.copy
        participants.erase(hub, "P")

    restore(backup, tmp_path / "copy", replace=True, take_over=True)
    assert erased(tmp_path / "copy") == ["Q"]
    with Hub.open(tmp_path / "copy") as hub:
        assert (hub.config.copy, hub.config.origin) == (False, "https://hub.example.org")
        assert hub.config.backup_folders == (str(backup.parent),)


def test_serving_a_copy_answers_no_real_device(tmp_path, mosquitto):
    with running(tmp_path / "live", broker=mosquitto.url, pages=False) as live:
        state = enrolled(live.hub, tmp_path / "device")
        back_up(live.hub, tmp_path / "hub.zip")
    restore(tmp_path / "hub.zip", tmp_path / "copy")
    for address in ({"broker": mosquitto.url}, {"broker_port": live.hub.config.broker_port + 7}):
        with pytest.raises(InputError, match="--take-over"), running(tmp_path / "copy", **address):
            pass
    with running(tmp_path / "copy", pages=False) as copy, linked(state) as (outbox, link):
        participants.erase(copy.hub, "P001")
        made = outbox.add(estimate())
        assert copy.broker.port != mosquitto.port and not link.drain(2)
        with running(tmp_path / "live", pages=False) as live:
            assert link.drain(60) and stored(live.hub) == [made] and link.desired.order == "run"


def test_a_copy_is_made_in_no_folder_or_database_that_may_be_live(backup, tmp_path):
    Hub.open(tmp_path / "new server", broker="mqtt://127.0.0.1:1").close()
    with pytest.raises(InputError, match="--take-over"):
        restore(backup, tmp_path / "new server", replace=True)
    with pytest.raises(InputError, match="--take-over"):
        restore(backup, tmp_path / "copy", replace=True, database=f"sqlite:///{tmp_path}/live/hub.db")

    restore(backup, tmp_path / "new server", take_over=True)
    with Hub.open(tmp_path / "new server") as hub:
        assert hub.config.broker == "mqtt://127.0.0.1:1" and len(stored(hub)) == 2
