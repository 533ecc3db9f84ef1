"""Ingest and storage, on SQLite and on PostgreSQL."""

import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from nacl.public import PrivateKey

from emotide.errors import HubError, InputError
from emotide.protocol import wire
from emotide.protocol.sealing import Seal
from emotide_hub.enrolment import devices, invitations, participants, studies
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_hub.sync import ingest
from tests.fleet import Device, estimate, refusals, rows
from tests.sync.strategies import bodies, packed_values

NOON = time.time() // 86_400 * 86_400 - 5 * 86_400 + 12 * 3600
DAY = int(NOON // 86_400)


@pytest.fixture
def device(hub):
    return Device(hub).enrol()


def status(device):
    return devices.status(device.row(), device.hub.now())


def test_the_migration_makes_exactly_the_declared_tables(hub):
    with hub.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_record_sent_twice_is_stored_once_and_acknowledged_twice(hub, device):
    record = device.record(NOON, estimate("sadness"), utc_offset=330)
    assert device.send(record, record).stored == [device.id_of(record)] * 2
    assert device.send(record).stored == [device.id_of(record)]
    (row,) = rows(hub, schema.estimates)
    assert (row.start, row.end, row.utc_offset, row.label, row.certain) == (
        NOON,
        NOON + 3,
        330,
        "sadness",
        True,
    )
    assert json.loads(row.probabilities) == {"anger": 0.1, "happiness": 0.1, "sadness": 0.7, "neutral": 0.1}
    (hour,) = rows(hub, schema.speech_hours)
    assert (hour.day, hour.hour, hour.estimates, hour.speech_ms) == (DAY, 17, 1, 2500)


def test_coverage_is_shared_out_across_local_midnight(hub, device):
    device.send(device.record(NOON + 10.75 * 3600, wire.Coverage("paused", 1_800_000), utc_offset=60))
    hours = rows(hub, schema.coverage_hours, "day")
    assert [(row.day, row.hour, row.duration_ms) for row in hours] == [
        (DAY, 23, 900_000),
        (DAY + 1, 0, 900_000),
    ]


def test_roll_ups_equal_the_records_in_any_order_with_any_undos(hub, device):
    draw = random.Random(1)
    made = [
        device.record(
            NOON + draw.uniform(0, 200_000),
            estimate(draw.choice([None, "anger", "neutral"]), speech_ms=draw.randrange(3000))
            if draw.random() < 0.8
            else wire.Coverage("listening", draw.randrange(9_000_000)),
            draw.choice([-480, 345]),
        )
        for _ in range(300)
    ]
    undone = {device.id_of(record) for record in made[:100]}
    queue = 2 * [*made, *(device.record(NOON, wire.Tombstone(target)) for target in sorted(undone))]
    draw.shuffle(queue)
    for at in range(0, len(queue), 50):
        assert device.send(*queue[at : at + 50]).refused == []

    kept, spans = rows(hub, schema.estimates), rows(hub, schema.coverage)
    assert {row.id for row in kept + spans} == set(map(device.id_of, made)) - undone
    for table, size in ((schema.speech_hours, 3600), (schema.speech_days, 86_400)):
        expected, found = Counter(), Counter()
        for row in kept:
            expected[(row.start + 60 * row.utc_offset) // size * size, row.label or ""] += (
                row.speech_ms + 10**9
            )
        for row in rows(hub, table):
            assert row.estimates > 0
            local = row.day * 86_400 + getattr(row, "hour", 0) * 3600
            found[local, row.label] += row.speech_ms + row.estimates * 10**9
        assert found == expected
    covered = sum(round((row.end - row.start) * 1000) for row in spans)
    for table in (schema.coverage_hours, schema.coverage_days):
        assert sum(row.duration_ms for row in rows(hub, table)) == covered


def test_no_record_that_a_device_can_make_upsets_the_database(device):
    @settings(
        derandomize=True, deadline=None, database=None, max_examples=20, suppress_health_check=HealthCheck
    )
    @given(
        st.lists(bodies, max_size=8),
        st.lists(packed_values, max_size=3),
        st.integers(-(2**43) + 1, 2**43 - 1),
    )
    def check(sound, nonsense, wild_ms):
        good = [device.record(NOON, body) for body in sound]
        wild = [device.record(wild_ms / 1000, body) for body in sound]
        raw = [device.record(NOON, msgspec.Raw(body)) for body in nonsense if body[1] != 7]  # 7 withdraws
        reply = device.send(*good, *wild, *raw)
        assert set(map(device.id_of, good)) <= set(reply.stored)
        assert len(reply.stored + reply.refused) == len(good + wild + raw)

    check()


def test_bad_messages_are_counted_and_hold_up_nothing(hub, device):
    other = Device(hub, "P002").enrol()
    replayed = device.seal.request(
        device.batch([device.record(NOON, estimate())], health=wire.Health(battery=9))
    )
    device.deliver(replayed)
    device.send(health=wire.Health(battery=80))
    stranger = Seal(PrivateKey.generate(), device.invite.hub_key)
    good, bad = other.record(NOON, estimate()), other.record(NOON, estimate(model="nul\0"))
    answers = ingest.handle(
        hub,
        [
            (device.name, replayed),
            (device.name, stranger.request(device.batch())),
            (device.name, other.seal.request(device.batch())),
            (device.name, stranger.request(wire.Enrol(bytes(16)))),
            (device.name, bytes(wire.MAX_MESSAGE + 1)),
            (device.name, b""),
            ("0" * 16, replayed),
            ("'; \0", replayed),
            (other.name, other.seal.request(other.batch([bad, good]))),
        ],
    )
    reply = other.hear(dict(answers)[other.name])
    assert (reply.stored, reply.refused) == ([other.id_of(good)], [other.id_of(bad)])
    assert refusals(hub) == {"replayed": 1, "forged": 3, "oversized": 1, "malformed": 2, "unknown": 2}
    assert devices.health(device.row()).battery == 80
    assert len(rows(hub, schema.estimates)) == 2


def test_workers_that_race_on_one_batch_store_it_once(hub, device):
    with ThreadPoolExecutor(4) as workers:
        for _ in range(5):
            message = (device.name, device.seal.request(device.batch([device.record(NOON, estimate())])))
            answers = workers.map(lambda each: ingest.handle(hub, [each, each]), [message] * 4)
            assert sum(device.hear(payload).taken for each in answers for _, payload in each) == 1
    assert [row.estimates for row in rows(hub, schema.speech_days)] == [5]


def test_an_invite_serves_one_key_any_number_of_times_until_it_expires(hub):
    code = participants.invite(hub, "P001").code
    first, second, late = Device(hub, code=code).enrol().enrol(), Device(hub, code=code), Device(hub, "P002")
    assert "another device" in second.ask(wire.Enrol(second.invite.secret)).reason
    assert (status(first), status(late)) == ("active", "invited")
    hub.now = lambda: time.time() + invitations.SECONDS + 1
    assert "expired" in late.ask(wire.Enrol(late.invite.secret)).reason
    assert first.send().taken


def test_settings_and_end_dates_reach_a_device_once_under_a_rising_version(hub):
    study = studies.create(hub, "Sleep", wire.Settings(crisis_contact="112"))
    device = Device(hub, study="Sleep").enrol()
    first = device.desired
    assert (first.settings.crisis_contact, device.send().desired) == ("112", None)
    studies.update(hub, study, wire.Settings(consent_text="New words."))
    participants.set_end(hub, "P001", NOON)
    before, after = device.record(NOON - 9, estimate()), device.record(NOON + 9, estimate())
    reply = device.send(before, after)
    assert (reply.stored, reply.refused) == ([device.id_of(before)], [device.id_of(after)])
    assert reply.desired.version > first.version
    assert reply.desired.ends_ms == NOON * 1000
    assert reply.desired.settings.consent_version != first.settings.consent_version
    with pytest.raises(InputError, match="classes"):
        studies.update(hub, study, wire.Settings(classes=("one",)))


def test_a_withdrawal_by_staff_refuses_what_an_offline_device_collected_since(hub, device):
    participants.withdraw(hub, "P001")
    assert status(device) == "stopping"
    before, after = device.record(NOON, estimate()), device.record(time.time() + 60, estimate())
    assert device.send(before, after).refused == [device.id_of(after)]
    assert device.send(device.record(NOON, estimate()), anchored=False).stored == []
    assert (device.desired.order, status(device)) == ("stop", "stopped")


def test_a_wearers_withdrawal_stops_all_their_devices_and_they_can_return(hub, device):
    spare = Device(hub).enrol()
    device.send(device.record(time.time(), wire.Withdrawal(erase=True)))
    (row,) = rows(hub, schema.participants)
    assert row.withdrawn_at and row.erasure_requested_at and not row.erased_at
    assert spare.hello().desired.order == "stop"
    assert Device(hub).enrol().desired.order == "run"
    (row,) = rows(hub, schema.participants)
    assert row.withdrawn_at is None


def test_a_replaced_device_stops_only_once_the_new_one_has_enrolled(hub, device):
    new = Device(hub, replaces=device.row().id)
    assert status(device) == "active"
    new.enrol()
    assert len(device.send(device.record(NOON, estimate())).stored) == 1
    assert (device.desired.order, new.desired.order) == ("stop", "run")


def test_a_revoked_device_is_refused_and_told_to_erase(hub, device):
    device.send(device.record(NOON, estimate()))
    devices.revoke(hub, device.row().id)
    assert not device.send(device.record(NOON, estimate())).taken
    assert isinstance(device.ask(wire.ChunkRequest(bytes(32), 0)), wire.Refusal)
    assert (device.desired.order, status(device), refusals(hub)) == ("erase", "erasing", {"revoked": 2})
    device.ask(wire.Farewell())
    assert (status(device), len(rows(hub, schema.estimates))) == ("wiped", 1)


def test_erasure_leaves_nothing_of_one_participant_and_all_of_another(hub, device):
    other = Device(hub, "P002").enrol()
    for each, model in ((device, "erased-model"), (other, "kept-model")):
        kinds = [estimate(model=model), wire.SelfReport("anger", "setup"), wire.Coverage("listening", 9)]
        each.send(*(each.record(NOON, body) for body in kinds), health=wire.Health(model=model))
    participants.erase(hub, "P001")
    device.send(device.record(NOON, estimate(model="erased-model")))

    holders = {
        table.name: {row.participant for row in rows(hub, table)}
        for table in schema.metadata.sorted_tables
        if "participant" in table.c and table is not schema.devices
    }
    assert set().union(*holders.values()) == holders["reports"] == {other.row().participant}
    assert not any(b"erased-model" in path.read_bytes() for path in hub.data.rglob("*") if path.is_file())
    with pytest.raises(InputError, match="was erased"):
        participants.invite(hub, "P001")


def test_only_runs_that_overlap_are_twins(device):
    first = device.run
    device.send()
    delayed = device.seal.request(device.batch())
    device.run = "b" * 16
    device.send()
    device.deliver(delayed)
    assert device.row().twin_at is None
    device.run = first
    device.send()
    assert device.row().twin_at is not None


def test_a_worker_without_the_hubs_key_is_refused(postgres, tmp_path):
    Hub.open(tmp_path / "first", database=postgres).close()
    with pytest.raises(HubError, match="copy keys/"):
        Hub.open(tmp_path / "second", database=postgres)


@pytest.mark.parametrize("code", ["", "../x", "a/b", "=1+1", "<b>", "x" * 65, "a\0b", "a\nb"])
def test_a_code_that_could_be_more_than_text_is_refused(code):
    with pytest.raises(InputError, match="participant's code"):
        participants.check_code(code)
