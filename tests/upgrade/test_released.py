"""Whatever the first release stored opens whole, and its devices keep syncing."""

import json
import shutil
import time

import numpy as np
import pytest
from sqlalchemy import select

from emotide import Tracker, load_model
from emotide.protocol import wire
from emotide.questionnaires.mood import DAILY_MOOD
from emotide_agent import status
from emotide_agent.agent import Agent
from emotide_agent.controls import Controls
from emotide_agent.simulation.wearer import ManualSource
from emotide_hub import server
from emotide_hub.enrolment import devices, participants, studies
from emotide_hub.questionnaires import plans
from emotide_hub.staff import accounts, tokens
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.agent.rig import command
from tests.fleet import rows
from tests.sync.wearable import Outbox, World

# A restore clears or renews these on purpose.
RENEWED = {
    "fleet": {"epoch"},
    "devices": {"version", "due_at", "previous_run"},
    "accounts": {"password_hash"},
}


def assert_whole(hub, tables, renewed=None):
    assert all(tables[name] for name in ("estimates", "reports", "prompts", "tombstones", "release_chunks"))
    # Only what the wearer took back is gone.
    undone = {row["target"] for row in tables["tombstones"]}
    prompts = [row | {"answer": None} if row["report"] in undone else row for row in tables["prompts"]]
    assert prompts != tables["prompts"]
    for name, expected in (tables | {"prompts": prompts}).items():
        table = schema.metadata.tables[name] if expected else None
        if expected and not (renewed and table.info.get("cleared_on_restore")):
            names = sorted(expected[0].keys() - (renewed or {}).get(name, set()))
            with hub.read() as connection:
                found = [list(row) for row in connection.execute(select(*table.c[tuple(names)]))]
            assert sorted(found, key=repr) == sorted(([row[n] for n in names] for row in expected), key=repr)


@pytest.fixture(scope="module")
def upgraded(stored):
    """Checked as it is first opened, before any device has changed it."""
    with Hub.open(stored.folder / "hub") as hub:
        assert_whole(hub, stored.facts["tables"])
    with server.running(stored.folder / "hub", pages=False) as served:
        yield served.hub


def test_a_backup_restores_whole(stored, tmp_path):
    backups = shutil.copytree(stored.folder / "backups", tmp_path / "backups")
    result = command("hub", "restore", backups / "hub.zip", "--data", tmp_path / "hub")
    assert result.returncode == 0, result.stderr
    with Hub.open(tmp_path / "hub") as hub:
        assert_whole(hub, stored.facts["tables"], RENEWED)


def test_the_database_opens_whole_and_staff_still_get_in(stored, upgraded):
    assert accounts.authenticate(upgraded, "nurse", stored.facts["password"], "127.0.0.1")
    assert tokens.viewer(upgraded, stored.facts["token"]).writes is False


def test_each_studys_text_enters_the_history_undated_and_is_what_its_wearers_accepted(stored, upgraded):
    then = {(row["id"], row["settings"]["consent_text"], None) for row in stored.facts["tables"]["studies"]}
    kept = rows(upgraded, schema.consent_texts)
    assert then <= {(row.study, row.text, row.since) for row in kept}
    accepted = {row["version"] for row in stored.facts["tables"]["consents"]}
    assert accepted and accepted <= {row.version for row in kept}


def test_the_bundles_pass_their_checks_and_a_saved_tracker_estimates_as_before(stored):
    worn, data = stored.facts["worn"], (stored.folder / "tracker.bin").read_bytes()
    load_model(stored.folder / "is09.emotide").check()
    model = load_model(stored.folder / "default.emotide")
    model.check()
    tracker = Tracker.restore(model, data)
    assert (model.id, tracker.round, tracker.voice_seconds) == (
        worn["model"],
        worn["round"],
        worn["voice_seconds"],
    )
    estimate = tracker.classify(np.frombuffer(worn["clip"], "<f4"), 16_000)
    assert estimate.probabilities == pytest.approx(worn["probabilities"], abs=0.02)

    # A newer model may have no use for it, but loses none of it.
    back = Tracker.restore(model, Tracker.restore(load_model(), data).save())
    assert [[each.id, each.label, each.packed] for each in back.reports] == worn["reports"]
    assert back.voice_seconds == worn["voice_seconds"] > 10


def test_a_damaged_outbox_of_the_first_format_is_salvaged(stored, tmp_path):
    data = (stored.folder / "worn" / "outbox.db").read_bytes()
    (tmp_path / "outbox.db").write_bytes(data.replace(b"DEFAULT 1", b"DEFAULT 2"))
    with Outbox(tmp_path, World()) as outbox:
        assert "damaged" in outbox.database.problem
        kept = [each.id for each in outbox.since(0) if isinstance(each.body, wire.Estimate)]
    assert kept == stored.facts["worn"]["estimates"]


def test_an_upgraded_agent_keeps_the_wearers_state_and_sends_what_was_unsent(stored, upgraded):
    worn, state = stored.facts["worn"], stored.folder / "worn"
    assert status.read(state)["unsent"] == worn["unsent"] > 0
    with Agent(state, ManualSource(), model=load_model(stored.folder / "default.emotide")) as agent:
        assert agent.view.hold == "paused"
        assert agent.core.time.utc_offset(agent.core.time.now()) == 330
        assert agent.tracker.voice_seconds == worn["voice_seconds"]
        assert [each.label for each in agent.tracker.reports] == ["anger", "sadness", "happiness"]
        Controls(agent).resume()
        Controls(agent).undo()
        assert (agent.view.hold, len(agent.tracker.reports)) == (None, 2)
        assert agent.link.drain(60) and agent.core.outbox.unsent == 0
    held = [row.id for row in rows(upgraded, schema.estimates) if row.participant == worn["participant"]]
    assert sorted(held) == sorted(worn["estimates"])
    assert not list(state.glob("*.damaged*"))


def test_an_upgraded_agent_goes_on_with_the_release_that_it_had(stored, upgraded):
    with Agent(stored.folder / "updated", ManualSource(), online=False) as agent:
        running = {"release": agent.core.updates.status.running, "model": agent.tracker.model.id}
    assert running == stored.facts["updated"] and running["release"] == 1


def test_a_device_on_the_released_code_enrols_syncs_stops_and_resets(released, upgraded, tmp_path):
    study = studies.create(upgraded, "mixed", wire.Settings())
    with upgraded.write() as connection:
        plans.save(connection, study, DAILY_MOOD, upgraded.now())
    invitation = participants.invite(upgraded, "Old", study="mixed", ends_at=time.time() + 86_400)
    state, sample = ("--state", tmp_path), released.root / "cli" / "emotide_cli" / "sample.opus"

    def own(table):
        return [row for row in rows(upgraded, table) if row.participant == invitation.participant]

    released.agent("enrol", invitation.code, *state, "--accept-consent")
    studies.update(upgraded, study, wire.Settings(hide_timeline=True))
    released.agent("run", *state, "--input", sample)
    assert [row.certain for row in own(schema.estimates)] == [True] * 6
    assert json.loads(released.agent("status", *state, "--json"))["unsent"] == 0

    participants.withdraw(upgraded, "Old")
    with pytest.raises(AssertionError, match="stopped this device"):
        released.agent("run", *state, "--input", sample)
    assert devices.status(*own(schema.devices), time.time()) == "stopped"
    released.agent("reset", *state)
    assert devices.status(*own(schema.devices), time.time()) == "wiped"
