"""Real links through real brokers."""

import shutil

import msgspec
import pytest

from emotide.errors import HubError, InputError
from emotide.protocol import wire
from emotide.protocol.mqtt import Connection
from emotide_agent.core.sync import load_desired
from emotide_agent.sync import identity
from emotide_agent.system.folder import Folder
from emotide_hub.enrolment import devices, participants, studies
from emotide_hub.server import running
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_hub.sync import ingest
from tests.fleet import Device, estimate, refusals, rows
from tests.needs import eventually, free_port
from tests.sync.wearable import Outbox, World, enrolled, linked, stored


def test_records_wait_out_the_loss_of_broker_and_hub(tmp_path, mosquitto):
    state = tmp_path / "state"
    with running(tmp_path / "hub", broker=mosquitto.url, pages=False) as server:
        enrolled(server.hub, state)
    with linked(state) as (outbox, link):
        ids = [outbox.add(estimate()) for _ in range(3)]
        eventually(lambda: "hub does not answer" in (link.problem or ""))
        mosquitto.stop()
        eventually(lambda: "out of reach" in link.problem)
        assert outbox.unsent == 3
        mosquitto.start()
        with running(tmp_path / "hub", pages=False) as server:
            assert link.drain(60)
            assert (stored(server.hub), outbox.unsent, link.problem) == (ids, 0, None)


def test_the_broker_sees_no_participant_label_or_model(tmp_path, server):
    seen = []
    listener = Connection(server.broker, ["#"], lambda *message: seen.append(message))
    listener.start()
    assert listener.ready.wait(60)
    with linked(enrolled(server.hub, tmp_path / "state", "Participant-1")) as (outbox, link):
        outbox.add(estimate("sadness"))
        assert link.drain(60)
    eventually(lambda: len(seen) >= 6)
    listener.close()
    assert {topic for topic, _ in seen} == {f"emotide/{way}/{link.identity.device}" for way in ("up", "down")}
    assert not any(word in payload for _, payload in seen for word in (b"Participant", b"sadness", b"model"))


def test_a_backlog_too_big_for_one_message_is_split(tmp_path, server):
    wordy = {f"{number}".ljust(64, "𝄞"): 1250 for number in range(8)}
    with linked(enrolled(server.hub, tmp_path / "state")) as (outbox, link):
        assert link.drain(60)
        ids = [outbox.add(estimate(probabilities=wordy)) for _ in range(600)]
        assert link.drain(60)
    assert stored(server.hub) == sorted(ids)


def test_a_change_reaches_a_connected_device_without_waiting_for_its_heartbeat(tmp_path, server):
    with linked(enrolled(server.hub, tmp_path / "state")) as (_, link):
        assert link.drain(60)
        studies.update(server.hub, 1, wire.Settings(hide_timeline=True))
        eventually(lambda: link.desired.settings.hide_timeline)
    assert load_desired(Folder(tmp_path / "state")).settings.hide_timeline


def test_an_offline_device_is_erased_when_it_returns(tmp_path, server):
    state = enrolled(server.hub, tmp_path / "state")
    with Outbox(state, World()) as outbox:
        outbox.add(estimate())
    participants.erase(server.hub, "P001")
    assert devices.status(*rows(server.hub, schema.devices), 0) == "erasing"
    with linked(state) as (_, link):
        assert link.drain(60) and link.desired.order == "erase"
        assert link.farewell(60)
    assert (list(state.iterdir()), stored(server.hub)) == ([], [])
    assert devices.status(*rows(server.hub, schema.devices), 0) == "wiped"


def test_a_copied_device_is_flagged_and_loses_nothing(tmp_path, server):
    state = enrolled(server.hub, tmp_path / "state")
    with linked(state) as one, linked(shutil.copytree(state, tmp_path / "copy")) as two:
        ids = []
        for outbox, link in (one, two, one):
            ids.append(outbox.add(estimate()))
            assert link.drain(60)
    assert stored(server.hub) == sorted(ids)
    assert rows(server.hub, schema.devices)[0].twin_at is not None


def test_times_are_right_or_marked_whatever_the_wall_clock_says(tmp_path):
    world, truth = World(), {}

    def live(outbox, certain):
        for step in (0, 7 * 86_400, -9 * 86_400):
            world.time += 600
            world.error += step
            truth[outbox.add(estimate())] = world.time if certain else None

    with running(tmp_path / "hub", pages=False, now=world.now) as server:
        state, enrolled_at = enrolled(server.hub, tmp_path / "state"), world.time
        world.reboot(60, wall=0)
        with Outbox(state, world) as outbox:  # 1970, and never online
            live(outbox, certain=False)
        world.reboot(3600, wall=0)
        with Outbox(state, world) as outbox:  # 1970, and online in a later run
            live(outbox, certain=True)
        with linked(state, world) as (outbox, link):
            assert link.drain(60)
            assert outbox.device.time.date() == pytest.approx(world.time)
        with Outbox(state, world) as outbox:  # offline again, but anchored
            live(outbox, certain=True)
        stale = world.time
        for _ in range(3):
            world.reboot(86_400, wall=stale)
            with Outbox(state, world) as outbox:
                live(outbox, certain=False)
        world.reboot(86_400, wall=stale)
        with Outbox(state, world) as outbox:
            live(outbox, certain=True)
        with linked(state, world) as (_, link):
            assert link.drain(60)
        found = rows(server.hub, schema.estimates)
    assert {row.id: row.start if row.certain else None for row in found} == truth
    assert all(enrolled_at <= row.start <= world.time for row in found)


def test_a_drifting_crystal_is_followed(tmp_path):
    world = World()
    with (
        running(tmp_path / "hub", pages=False, now=world.now) as server,
        linked(enrolled(server.hub, tmp_path / "state"), world) as (outbox, link),
    ):
        assert link.drain(60)
        world.time += 30 * 86_400
        world.booted_at += 130  # 50 parts in a million
        assert link.drain(60)
        outbox.add(estimate())
        assert link.drain(60)
        assert rows(server.hub, schema.estimates)[0].start == pytest.approx(world.time, abs=1)


def test_a_lost_welcome_does_not_spend_the_invite(tmp_path, server, monkeypatch):
    code, handle = participants.invite(server.hub, "P001").code, ingest.handle
    monkeypatch.setattr(ingest, "handle", lambda *arguments: handle(*arguments)[:0])
    with pytest.raises(HubError, match="could not enrol"):
        identity.enrol(code, tmp_path / "state", timeout=1)
    monkeypatch.undo()
    assert identity.enrol(code, tmp_path / "state") == identity.enrol(code, tmp_path / "state")
    with pytest.raises(HubError, match="used by another device"):
        identity.enrol(code, tmp_path / "other")
    with pytest.raises(InputError, match="enrolled already"):
        identity.enrol(participants.invite(server.hub, "P002").code, tmp_path / "state")


def test_enrolling_names_a_broker_that_is_out_of_reach(tmp_path):
    with Hub.open(tmp_path / "hub", broker_port=free_port()) as hub:
        code = participants.invite(hub, "P001").code
    with pytest.raises(HubError, match=r"mqtt://127\.0\.0\.1:\d+"):
        identity.enrol(code, tmp_path / "state", timeout=0.3)


def test_a_device_that_has_lost_its_settings_stops_until_it_hears_them_again(tmp_path, server):
    state = enrolled(server.hub, tmp_path / "state")
    (state / "desired.json").write_text("{")
    assert load_desired(Folder(state)).order == "stop"
    with linked(state) as (_, link):
        assert link.drain(60) and link.desired.order == "run"
    assert (state / "desired.json.damaged-1").read_text() == "{"


def test_a_flood_of_rubbish_and_a_message_that_crashes_ingest_stall_nobody(tmp_path, mosquitto, monkeypatch):
    handle = ingest.handle

    def fragile(hub, messages):
        assert all(payload != b"crash" for _, payload in messages)
        return handle(hub, messages)

    monkeypatch.setattr(ingest, "handle", fragile)
    with running(tmp_path / "hub", broker=mosquitto.url, pages=False) as server:
        noisy = Device(server.hub, "P002").enrol()
        with linked(enrolled(server.hub, tmp_path / "state")) as (outbox, link):
            for payload in [b"rubbish"] * 200 + [b"crash", bytes(1_000_000), msgspec.msgpack.encode([1])]:
                server.worker.connection.publish(f"emotide/up/{noisy.name}", payload)
            made = outbox.add(estimate())
            assert link.drain(60) and stored(server.hub) == [made]
        eventually(lambda: {"malformed": 201, "oversized": 1}.items() <= refusals(server.hub).items())
