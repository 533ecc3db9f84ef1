"""The rules of dating alone, through many simulated lives."""

import random

import pytest

from emotide_agent.core import dating
from emotide_agent.core.dating import Look

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


def live(draw, battery, tells):
    """Stretches, and the true origin of each. The hub is right, and heard in the first boot and the last."""
    now = wall = 1_800_000_000_000
    stretches, origins, boots = [], [], draw.randint(3, 12)
    for boot in range(boots):
        off_for = draw.choice([MINUTE // 2, 10 * MINUTE, 8 * HOUR, 20 * DAY])
        now, wall = now + off_for, wall + off_for * (battery or boot == 0)
        network = draw.choice(["never", "at once", "later"])
        stretch = None
        for monotonic in (MINUTE, draw.choice([5 * MINUTE, 3 * DAY])):
            synchronised = network == "at once" or (network == "later" and stretch is not None)
            wall = now if synchronised else wall
            look = Look(str(boot), monotonic, wall, (battery or synchronised) if tells else None)
            stretch = dating.see(stretch, look) if stretch else dating.begin(look, [None, *stretches][-1])
        if boot in (0, boots - 1) or draw.random() < 0.2:
            (stretch,) = dating.hear(stretch, now + monotonic, monotonic, monotonic)
        stretches.append(stretch)
        origins.append(now)
        now, wall = now + monotonic, wall + monotonic
    return stretches, origins


@pytest.mark.parametrize("tells", [True, False])
@pytest.mark.parametrize("battery", [True, False])
def test_what_is_certain_is_right_and_a_kept_clock_is_always_certain(battery, tells):
    for seed in range(2_000):
        stretches, origins = live(random.Random(seed), battery, tells)
        for stretch, origin, found in zip(stretches, origins, dating.date(stretches), strict=True):
            assert not found.certain or abs(found.origin - origin) <= 5 * MINUTE, seed
            assert found.certain or not (stretch.hub or (battery and tells)), seed
