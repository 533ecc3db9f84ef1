"""Dates are right or marked, whichever clock is wrong. Real links, and a real hub."""

import itertools
from collections import Counter
from contextlib import contextmanager

import pytest

from emotide.protocol import wire
from emotide_hub.enrolment import participants
from emotide_hub.server import running
from emotide_hub.store import schema
from tests.fleet import estimate, rows
from tests.needs import eventually
from tests.sync.wearable import Outbox, World, enrolled, linked

DAY = 86_400


class Life:
    def __init__(self, state):
        self.world, self.state, self.hub_error, self.truth = World(), state, 0.0, {}

    def now(self):
        return self.world.time + self.hub_error

    def live(self, *, online):
        """An hour, with one estimate in it."""
        with linked(self.state, self.world) if online else self.offline() as (outbox, link):
            assert link is None or link.drain(60)
            self.world.time += 3600
            id = outbox.add(estimate())
            self.truth[id] = self.world.time
            assert link is None or link.drain(60)
        return id

    @contextmanager
    def offline(self):
        with Outbox(self.state, self.world, durable=False) as outbox:
            yield outbox, None

    def reboot(self, off_for, *, resumes=False):
        self.world.reboot(off_for, wall=self.world.wall() + (0 if resumes else off_for))

    def certain(self):
        """The ids that the hub calls certain, having checked their times and the sums."""
        found = rows(self.hub, schema.estimates)
        assert sorted(row.id for row in found) == sorted(self.truth)
        assert all(row.start <= self.world.time for row in found)
        sure = {row.id: row.start for row in found if row.certain}
        assert sure == pytest.approx({id: self.truth[id] for id in sure}, abs=2)
        summed = Counter()
        for row in rows(self.hub, schema.speech_days):
            summed[row.day, row.certain] += row.estimates
        assert summed == Counter(((row.start + 3600) // DAY, row.certain) for row in found)
        return set(sure)


@pytest.fixture
def life(tmp_path, request):
    life, database = Life(tmp_path / "state"), getattr(request, "param", None)
    database = database and request.getfixturevalue(database)
    with running(tmp_path / "hub", pages=False, now=life.now, database=database) as server:
        life.hub = server.hub
        enrolled(server.hub, life.state)
        yield life


@pytest.mark.parametrize("life", [None, "postgres"], indirect=True)
@pytest.mark.parametrize(("hub_error", "wall_error"), [(3 * DAY, 0), (-3 * DAY, 0), (3 * DAY, -9 * DAY)])
def test_records_are_dated_again_once_the_hubs_clock_is_right(life, hub_error, wall_error):
    life.hub_error, life.world.error = hub_error, wall_error
    life.live(online=True)
    life.hub_error = 0
    life.live(online=True)
    assert life.certain() == set(life.truth)


def test_a_hub_on_the_devices_own_fast_clock_is_corrected_with_it(life):
    for life.hub_error in (3 * DAY, 0):
        life.world.error = life.hub_error
        life.live(online=True)
    assert life.certain() == set(life.truth)


def test_a_hub_that_goes_wrong_does_not_move_what_two_clocks_agreed_on(life):
    first = life.live(online=True)
    life.hub_error = 3 * DAY
    life.live(online=True)
    assert [row.start for row in rows(life.hub, schema.estimates) if row.id == first] == [life.truth[first]]


def test_a_paused_virtual_machine_keeps_its_earlier_dates(life):
    life.live(online=True)
    life.world.time += DAY
    life.world.booted_at += DAY
    life.live(online=True)
    assert life.certain() == set(life.truth)


@pytest.mark.parametrize("heard_before", [False, True])
@pytest.mark.parametrize("off_for", [3600, 9 * DAY])
def test_a_fast_hub_misdates_neither_its_boot_nor_the_next(life, heard_before, off_for):
    if heard_before:
        life.live(online=True)
    life.hub_error = 3 * DAY
    life.live(online=True)
    life.hub_error = 0
    life.reboot(3600)
    offline = life.live(online=False)
    life.reboot(off_for)
    life.live(online=True)
    assert offline in life.certain()
    assert not heard_before or life.certain() == set(life.truth)


def test_a_withdrawal_that_is_dated_again_is_not_a_new_one(life):
    life.hub_error = 3 * DAY
    with linked(life.state, life.world) as (outbox, link):
        outbox.add(wire.Withdrawal())
        assert link.drain(60)
        life.hub_error = 0
        enrolled(life.hub, life.state.with_name("returned"))
        life.world.time += 600
        assert link.drain(60)
    assert rows(life.hub, schema.withdrawals)[0].start == life.world.time - 600
    assert rows(life.hub, schema.participants)[0].withdrawn_at is None


def test_what_a_fast_hub_refused_as_past_the_last_day_arrives_once_it_is_right(life):
    participants.set_end(life.hub, "P001", life.world.time + DAY)
    life.hub_error = 3 * DAY
    life.live(online=True)
    assert not rows(life.hub, schema.estimates)
    life.hub_error = 0
    life.live(online=True)
    assert life.certain() == set(life.truth)


@pytest.mark.parametrize("life", [None, "postgres"], indirect=True)
def test_a_record_whose_true_time_is_refused_does_not_keep_its_false_one_as_certain(life):
    participants.set_end(life.hub, "P001", life.world.time - DAY)
    life.hub_error = -3 * DAY
    life.live(online=True)
    life.hub_error = 0
    with linked(life.state, life.world) as (_, link):
        assert link.drain(60) and not life.certain()
        participants.set_end(life.hub, "P001", None)
        assert link.drain(60) and life.certain() == set(life.truth)


def test_a_hub_whose_clock_keeps_jumping_is_named_and_not_flooded(life):
    steps = itertools.count()
    life.hub.now = lambda: life.world.time + 3600 * next(steps)
    with linked(life.state, life.world) as (_, link):
        eventually(lambda: "keeps jumping" in (link.problem or ""))


@pytest.mark.parametrize("error", [0, 900])
def test_weeks_offline_are_certain_once_a_contact_shows_that_the_clock_ran_true(life, error):
    life.world.error = error
    life.live(online=True)
    for off_for in (8 * 3600, 7 * DAY, 60, 14 * DAY, 8 * 3600):
        life.reboot(off_for)
        life.live(online=False)
    life.reboot(3600)
    life.world.error += 40  # drift
    life.live(online=True)
    found = {row.id: row.start for row in rows(life.hub, schema.estimates) if row.certain}
    # The boot after the quick restart looks just like a Pi's.
    assert len(found) >= len(life.truth) - 1
    assert found == pytest.approx({id: life.truth[id] for id in found}, abs=41)


@pytest.mark.parametrize("network_time", ["never", "before the agent starts", "while it runs"])
def test_a_pi_that_resumes_from_its_shutdown_time_stays_uncertain(life, network_time):
    online = {life.live(online=True)}
    for _ in range(3):
        life.reboot(DAY, resumes=True)
        life.live(online=False)
    life.reboot(DAY, resumes=True)
    if network_time == "while it runs":
        online.add(life.live(online=False))
    if network_time != "never":
        life.world.error = 0
    online.add(life.live(online=True))
    assert life.certain() == online


@pytest.mark.parametrize("kept", [True, False])
def test_the_hosts_word_on_its_clock_outweighs_appearances(life, kept):
    """A quick restart looks like a Pi's, and a Pi that was left on without the agent does not."""
    life.world.kept = kept
    life.live(online=True)
    life.world.time += 0 if kept else 3600
    life.reboot(30 if kept else DAY, resumes=not kept)
    offline = life.live(online=False)
    life.reboot(DAY)
    life.world.error = 0
    life.live(online=True)
    assert (offline in life.certain()) == kept


def test_a_clock_that_was_set_while_offline_vouches_for_nothing_before(life):
    life.live(online=True)
    life.reboot(DAY)
    life.world.error = 7200
    wrong = life.live(online=False)
    life.reboot(DAY)
    life.live(online=False)
    life.world.error = 0
    life.live(online=True)
    assert life.certain() == set(life.truth) - {wrong}
