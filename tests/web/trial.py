"""A simulated trial, drawn from numbers alone: weighted estimates from a classifier that changes."""

import numpy as np

from emotide import yardstick
from emotide.protocol import wire
from emotide.questionnaires.mood import DAILY_MOOD, MOOD
from tests.fleet import CLASSES, Device, store
from tests.web.lives import BODIES, DAY, MODELS, daily_shares

SADNESS = np.array([(name == "sadness") - (name == "neutral") for name in CLASSES])
VOICE = np.array([180, 8, 4, 0.2, 6, 12])


def heard(first, sadness, *, seed=0, per_day=40, spread=0.1, learning=0.0, update=None, jump=0.0):
    """(start, body) for the local days from `first` on, one for each true share in `sadness`.

    Each of the first ten nights brings a round that adds `learning` to sadness. From the day `update` on,
    another model adds `jump`, and errs on other utterances.
    """
    random, recent, version = np.random.default_rng(seed), np.zeros((0, 2, len(CLASSES))), None

    def reading(utterances, model, round):
        weights = utterances[:, MODELS.index(model)] + SADNESS * (
            learning * round + jump * (model != MODELS[0])
        )
        return yardstick.Judgement(model, round, weights, weights)

    for index, shares in enumerate(daily_shares(random, sadness, spread)):
        morning = (first + index) * DAY + 8 * 3600
        yield morning, wire.Coverage("listening", 14 * 3_600_000)
        was, version = version, (MODELS[update is not None and index >= update], min(index, 10))
        if was not in (None, version) and (
            bridge := yardstick.bridge(reading(recent, *was), reading(recent, *version), CLASSES)
        ):
            yield morning, bridge
        labels, noise = random.choice(4, per_day, p=shares), random.normal(0, 0.2, (per_day, 2, 4))
        today = np.eye(4)[labels][:, None] + noise - noise.mean(axis=2, keepdims=True)
        recent = np.concatenate([recent, today])[-yardstick.SIZE :]
        weights = np.rint(wire.UNIT * reading(today, *version).weights).astype(int).tolist()
        for at, (label, own) in enumerate(zip(labels, weights, strict=True)):
            told = BODIES[label].probabilities, CLASSES[label], None, -55, True, *version
            whole = (wire.UNIT - sum(own[1:]), *own[1:])
            yield morning + 50_000 * at / per_day, wire.Estimate(3_300, 3_000, *told, whole, 10)


def asked(first, count, *, seed=0, hours=(10, 15)):
    """(start, body) for the daily mood rating, on five days in six, and for some hours' voice measures."""
    random = np.random.default_rng(seed)
    for index in range(count):
        midnight = (first + index) * DAY
        for hour in hours:
            values = np.rint(wire.THOUSAND * VOICE * random.normal(1, 0.04, len(VOICE))).astype(int).tolist()
            yield midnight + 3600 * hour + 1800, wire.Measures(20, 60_000, -55, "method", tuple(values))
        if index % 6 != 5:
            mood = (int(random.integers(5)),)
            answer = wire.Answers(DAILY_MOOD.name, MOOD.version, first + index, index + 1, mood, 4.0)
            yield midnight + 19 * 3600, answer


def enrol(hub, code, days_ago, **options):
    """A simulated participant's device, enrolled at 08:00 on that day. Gives it, and the day."""
    now, first = hub.now, int(hub.now() // DAY) - days_ago
    hub.now = lambda: first * DAY + 8 * 3600
    try:
        return Device(hub, code, simulated=True, **options).enrol(), first
    finally:
        hub.now = now


def take_part(hub, code, sadness, **options):
    """From enrolment to yesterday, a day for each share in `sadness`."""
    device, first = enrol(hub, code, len(sadness))
    store(hub, code, heard(first, sadness, **options))
    return device, first
