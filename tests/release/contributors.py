"""A study of simulated contributors, drawn from numbers alone."""

import functools

import numpy as np

from emotide.model import Model
from emotide.population.fit import population_of
from emotide.protocol import wire
from emotide_hub.enrolment import studies
from tests.fleet import CLASSES, Device
from tests.release import bundles

ON = wire.Settings(cohort=True)


@functools.cache
def simulated(seed):
    """A wearer of a population whose anger sounds like the model's happiness."""
    model = Model(bundles.shipped("default"))
    centres = population_of(model)["centres"][:, [1, 1, 2, 3]].swapaxes(0, 1).reshape(4, -1)
    centres[0] += np.random.default_rng(0).normal(0, 0.6, centres.shape[1])
    means = np.pad(centres + np.random.default_rng(seed).normal(0, 0.4, centres.shape), ((0, 0), (0, 1)))
    steps = np.rint(means / wire.STEP).astype("i1")
    return wire.Contribution(
        model.manifest.views, {n: (6, m.tobytes()) for n, m in zip(CLASSES, steps, strict=True)}
    )


def give(hub, number, contribution=None, study="S", **options):
    device = Device(hub, f"C{number:03}", study=study, **options).enrol()
    assert device.give(contribution or simulated(number)).taken
    return device


def cohort(hub, count=10):
    studies.create(hub, "S", ON)
    return [give(hub, number) for number in range(1, count + 1)]
