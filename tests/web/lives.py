"""Simulated wearers' records, drawn from numbers alone, for the hub's tests and benchmarks."""

import numpy as np

from emotide.protocol import wire
from tests.fleet import CLASSES, Device, estimate, store

DAY = 86_400
MODELS = ("default-3f9a1c", "default-b72e04")
LIVELINESS = (0.3, 0.9, 1, 1, 1, 1.6, 1.3, 0.9, 0.9, 1, 1.2, 1.5, 1.5, 1, 0.6, 0.3)  # by hour from 07:00
BODIES = [estimate(label) for label in (*CLASSES, None)]
TALLY = dict(zip(CLASSES, (80, 150, 100, 670), strict=True))
# A voice's measures, and their deviation from day to day. Both are assumed: no corpus has months of a life.
VOICE, VOICE_DAY = np.array([[180, 6, 3.8, 0.2, 6.5, 11], [6, 0.45, 0.15, 0.02, 0.2, 0.7]])


def wander(random, days, spread):
    """Day-to-day variation with autocorrelation 0.3."""
    values = random.normal(size=days)
    for day in range(1, days):
        values[day] = 0.3 * values[day - 1] + 0.91**0.5 * values[day]
    return spread * values


def daily_shares(random, sadness, spread):
    """[day, class] in the order of CLASSES. Each emotion's logit varies by `spread`; neutral is the rest."""

    def varied(share):
        return 1 / (1 + np.exp(-np.log(share / (1 - share)) - wander(random, len(sadness), spread)))

    anger, happiness, sad = varied(0.08), varied(0.15), varied(np.asarray(sadness))
    room = np.minimum(1, 0.99 * (1 - sad) / (anger + happiness))
    return np.stack([anger * room, happiness * room, sad, 1 - sad - (anger + happiness) * room], axis=1)


def daily_voice(random, days, spread=1.0, *, rough=False):
    """[day, measure]. Some wearers vary more than others, and a rough voice has odd days."""
    variation = np.stack([wander(random, days, spread * random.lognormal(0, 0.3)) for _ in VOICE], axis=1)
    return VOICE + VOICE_DAY * variation * (random.lognormal(0, 0.4, (days, 1)) if rough else 1)


def hourly_measures(first, voice):
    """(start, body) for each waking hour of the days from `first` on, one for each row of `voice`."""
    for day, values in enumerate(voice, first):
        body = wire.Measures(20, 60_000, -55, "1", tuple(round(value * wire.THOUSAND) for value in values))
        yield from ((day * DAY + hour * 3600 + 3000, body) for hour in range(7, 23))


def life(
    first,
    sadness,
    *,
    seed=0,
    per_day=300,
    utc_offset=0,
    spread=0.4,
    update=None,
    off=(),
    quiet=(),
    span=3600,
    round_hours=72,
):
    """(start, body) for each record of the local days from `first` on, one for each share in `sadness`.

    The device listens from 07:00 to 23:00, but not on the days in `off`; in `quiet` it hears little.
    """
    random, version = np.random.default_rng(seed), (MODELS[0], 0)
    for index, shares in enumerate(daily_shares(random, sadness, spread)):
        if index in off:
            continue
        morning = (first + index) * DAY - 60 * utc_offset + 7 * 3600
        pause = random.integers(16) if random.random() < 0.3 else None
        for at in range(0, 16 * 3600, span):
            yield morning + at, wire.Coverage("paused" if at // 3600 == pause else "listening", 1000 * span)
        liveliness = np.where(np.arange(16) == pause, 0, LIVELINESS)
        count = round(per_day * (0.02 if index in quiet else np.exp(random.normal(-0.02, 0.2))))
        hours = random.choice(16, count, p=liveliness / liveliness.sum())
        starts = np.sort(morning + 3600 * hours + random.uniform(0, 3590, count)).tolist()
        labels = random.choice(5, count, p=[*(0.85 * shares), 0.15]).tolist()
        model = MODELS[update is not None and index >= update]
        for start, label, length in zip(
            starts, labels, random.integers(1500, 9000, count).tolist(), strict=True
        ):
            was, version = version, (model, int((24 * index + (start - morning) / 3600) / round_hours))
            if was != version:
                yield start, wire.Bridge(*was, *version, TALLY, TALLY)
            plain = BODIES[label]
            told = plain.probabilities, plain.label, plain.doubt, -55, True
            yield start, wire.Estimate(length + 300, length, *told, *version)
        for at in random.choice(count, min(count, 4), replace=False):
            yield from _prompt(random, starts[at] + 5, CLASSES[min(labels[at], 3)], shares)


def _prompt(random, at, guess, shares):
    answer = guess if random.random() < 0.6 else CLASSES[random.choice(4, p=shares)]
    drawn = bool(random.random() < 0.3)
    if random.random() < 0.8:
        yield at, wire.Prompt(drawn, "answered", guess=guess, answer=answer)
        yield at, wire.SelfReport(answer, "prompt")
    else:
        yield at, wire.Prompt(drawn, "expired", guess=guess)


def enrol(hub, code, sadness, *, study=None, utc_offset=0, **options):
    """A simulated participant whose last day, of those in `sadness`, was yesterday."""
    device = Device(hub, code, study=study, simulated=True).enrol()
    device.send(health=wire.Health(model=MODELS[0], battery=80, has_voice=True))
    today = int((hub.now() + 60 * utc_offset) // DAY)
    store(hub, code, life(today - len(sadness), sadness, utc_offset=utc_offset, **options), utc_offset)
    return device
