"""The tab's account of time, on the core alone."""

import numpy as np
import pytest

from emotide.audio import RATE
from emotide_agent.core import page
from emotide_agent.phone.hearing import Hearing, Notes
from tests.agent.test_core import World
from tests.voices import model

ROOM = np.random.default_rng(0).normal(0, 3e-4, RATE).astype(np.float32)


@pytest.fixture
def world():
    world = World(model(), seed=0)
    world.consent()
    return world


def test_the_time_for_which_the_tab_was_closed_shows_as_off_today(world):
    closed = world.time
    world.time += 1_200
    with world.turn() as core:
        Hearing(core, Notes(covered=closed))
        assert page.today(core)[-1].coverage == {"off": 1_200}


@pytest.mark.parametrize(("seconds", "passes"), [(22, True), (10, False)])
def test_the_background_check_waits_for_sound_that_has_queued_up(world, seconds, passes):
    notes = Notes()
    with world.turn() as core:
        hearing = Hearing(core, notes)
        hearing.check = "waiting"
        hearing.see(True, left := core.time.monotonic)
    world.time += 30
    with world.turn():
        hearing.see(False, left + 21)
        for second in range(22):
            hearing.judge()
            assert notes.background is None or second > 20
            hearing.sound(ROOM * (second < seconds), left + second + 1)
        assert notes.background is passes
