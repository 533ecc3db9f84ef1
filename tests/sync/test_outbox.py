import multiprocessing
import random
import resource
import signal
import sqlite3
import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_agent.sync import database
from tests.fleet import estimate
from tests.sync.wearable import Outbox, World, count_unsent


def answer(outbox, world, ids=(), epoch=1):
    reply = wire.Reply(round(world.time * 1000), epoch, 0, True, list(ids), [], None)
    outbox.settle(reply, world.boot, world.monotonic(), world.monotonic())


def waiting(outbox, limit=10**6):
    return [
        wire.record_id(each.run, record.number) for each in outbox.oldest(limit) for record in each.records
    ]


class Life(RuleBasedStateMachine):
    """Whatever happens, the outbox offers what the hub's present epoch has not acknowledged, in order."""

    def __init__(self):
        super().__init__()
        self.folder, self.world = tempfile.TemporaryDirectory(), World()
        self.outbox = Outbox(Path(self.folder.name), self.world, durable=False)
        self.epoch, self.settled = 1, {}  # each id to when it was acknowledged, if it was

    @rule()
    def add(self):
        id = self.outbox.add(estimate())
        assert id not in self.settled
        self.settled[id] = None

    @rule(limit=st.integers(0, 3), restored=st.booleans())
    def sync(self, limit, restored):
        sent = waiting(self.outbox, limit)
        if restored:
            self.epoch, sent, self.settled = self.epoch + 1, [], dict.fromkeys(self.settled)
        answer(self.outbox, self.world, sent, self.epoch)
        self.settled.update(dict.fromkeys(sent, self.world.time))
        oldest = self.world.time - 30 * 86_400
        self.settled = {id: at for id, at in self.settled.items() if at is None or at >= oldest}

    @rule(days=st.sampled_from([0, 1, 29, 31]))
    def reboot(self, days):
        self.outbox.__exit__()
        self.world.reboot(days * 86_400 + 1, wall=0)
        self.outbox = Outbox(Path(self.folder.name), self.world, durable=False)

    @invariant()
    def offers_the_unsettled(self):
        unsettled = [id for id, at in self.settled.items() if at is None]
        offered = waiting(self.outbox)
        assert offered == unsettled[: len(offered)]
        assert all(
            id.startswith(self.outbox.run) for id in unsettled[len(offered) :]
        )  # of an unanchored boot
        assert self.outbox.unsent == len(unsettled) == count_unsent(Path(self.folder.name))
        assert {kept.id for kept in self.outbox.since(0)} == set(self.settled)

    def teardown(self):
        self.outbox.__exit__()
        self.folder.cleanup()


TestLife = Life.TestCase
TestLife.settings = settings(derandomize=True, deadline=None, database=None, max_examples=25)


def test_the_wearers_timeline_leaves_out_what_was_taken_back(tmp_path):
    world = World()
    with Outbox(tmp_path, world) as outbox:
        outbox.add(estimate(), at=0)
        kept, undone = outbox.add(estimate("anger")), outbox.add(estimate())
        outbox.add(wire.Tombstone(undone))
        (only,) = outbox.since(world.time - 10)
    assert (only.id, only.start, only.utc_offset, only.body) == (kept, world.time, 60, estimate("anger"))
    assert (tmp_path / "outbox.db").stat().st_mode & 0o077 == 0


def test_a_record_that_the_hub_would_refuse_is_refused_at_once(tmp_path):
    with Outbox(tmp_path, World()) as outbox, pytest.raises(InputError, match="SelfReport"):
        outbox.add(wire.SelfReport("x" * 100, "prompt"))


def test_a_damaged_file_is_set_aside_each_time(tmp_path):
    path, kept = tmp_path / "outbox.db", []
    for _ in range(2):
        with Outbox(tmp_path, World()) as outbox:
            outbox.add(estimate())
        data = path.read_bytes()
        kept.append(b"\xff" * 200 + data[200:])
        path.write_bytes(kept[-1])
        with Outbox(tmp_path, World()) as outbox:
            outbox.add(estimate())
            assert "damaged" in outbox.database.problem and outbox.unsent == 1
    assert [each.read_bytes() for each in sorted(tmp_path.glob("*.damaged-*"))] == kept


@pytest.mark.parametrize(("damage", "most_lost"), [("page", 40), ("value", 1)])
def test_what_can_be_read_of_a_damaged_file_is_still_sent(tmp_path, damage, most_lost):
    path, world = tmp_path / "outbox.db", World()
    with Outbox(tmp_path, world, durable=False) as outbox:
        ids = [outbox.add(estimate(model=f"model-{number}")) for number in range(300)]
    data = bytearray(path.read_bytes())
    middle = data.index(b"model-150")
    if damage == "page":
        data[middle // 4096 * 4096 : (middle // 4096 + 1) * 4096] = bytes(4096)
    else:
        data[data.rindex(outbox.run.encode(), 0, middle)] = ord("?")
    path.write_bytes(data)
    world.reboot(1, wall=0)
    with Outbox(tmp_path, world) as outbox:
        sent = waiting(outbox)
        assert "damaged" in outbox.database.problem and outbox.unsent == len(sent)
    assert sent == [id for id in ids if id in sent] and 1 <= len(ids) - len(sent) <= most_lost
    assert (tmp_path / "outbox.db.damaged-1").read_bytes() == data


def test_no_rotten_byte_stops_the_outbox_or_spoils_a_batch(tmp_path):
    path, world, draw = tmp_path / "outbox.db", World(), random.Random(0)
    with Outbox(tmp_path, world, durable=False) as outbox:
        for _ in range(60):
            outbox.add(estimate())
    sound = path.read_bytes()
    world.reboot(1, wall=0)
    for _ in range(100):
        data = bytearray(sound)
        for place in draw.sample(range(len(data)), 8):
            data[place] = draw.randrange(256)
        path.write_bytes(data)
        with Outbox(tmp_path, world, durable=False) as outbox:
            made = outbox.add(estimate())
            answer(outbox, world)
            msgspec.msgpack.decode(msgspec.msgpack.encode(outbox.oldest(99)), type=list[wire.Series])
            assert made in waiting(outbox)
            answer(outbox, world, waiting(outbox))
            assert outbox.unsent == 0


def test_a_newer_outbox_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "outbox.db").executescript(
        "CREATE TABLE new (a); PRAGMA user_version = 99"
    ).connection.close()
    with pytest.raises(InputError, match="newer"):
        Outbox(tmp_path, World())


def _outgrow_the_disk(state, room):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    database.RETRY_SECONDS = 0.01
    world = World()
    with Outbox(state, world, durable=False) as outbox:
        ids = [outbox.add(estimate()) for _ in range(600)]
        answer(outbox, world)
        answer(outbox, world, ids[:100])
        seen = [outbox.database.full, waiting(outbox) == ids[100:]]
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    return [*seen, outbox.database.full, count_unsent(state)]


@pytest.mark.parametrize("room", [0, 50_000])
def test_on_a_full_disk_records_are_still_kept_and_sent_and_later_written(tmp_path, room):
    with multiprocessing.get_context("fork").Pool(1) as pool:  # the limit is the whole process's
        assert pool.apply(_outgrow_the_disk, (tmp_path, room)) == [True, True, False, 500]
