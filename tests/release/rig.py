"""Publishing to real agents, and waiting for what comes of it."""

import functools
import time
from contextlib import contextmanager

import msgspec

from emotide.model import Model
from emotide.protocol import signing
from emotide_hub.enrolment import devices
from emotide_hub.release import progress, rollout, signers
from emotide_hub.store import schema
from emotide_hub.store.schema import releases
from tests.agent import rig
from tests.release.bundles import shipped


@functools.cache
def own():
    return Model(shipped())


class Device(rig.Device):
    @contextmanager
    def running(self, **options):
        with super().running(**{"model": own()} | options):
            yield self

    @property
    def model(self):
        return self.agent.tracker.model.id

    def standing(self, number=None):
        """What the hub says of it."""
        with self.hub.read() as connection:
            found = progress.devices(connection, self.hub.now(), number)
        return next((each for each in found if each.participant == self.name), None)

    def reach(self, number, *states, meanwhile=None):
        """Keep the agent going until the hub has heard of one of these states."""
        deadline = time.monotonic() + 120
        while (standing := self.standing(number)).state not in states:
            assert time.monotonic() < deadline, standing
            meanwhile() if meanwhile else self.wait(0.05)
            time.sleep(0.03)
        return standing

    def take(self, bundle, **terms):
        number = publish(self.hub, bundle, self.name, **terms)
        standing = self.reach(number, "probation", "running", "refused")
        assert standing.state != "refused", standing.reason
        return number

    def hear(self):
        """Speak a sentence, and give the model that the hub has down for it."""
        before = len(self.rows("estimates"))
        self.say()
        self.sync()
        (estimate,) = self.rows("estimates")[before:]
        return estimate.model


def publish(hub, bundle, to, **terms):
    return rollout.publish(hub, bundle, rollout.sign(hub, bundle, **terms), to)


def release(hub, number):
    with hub.read() as connection:
        return progress.releases(connection, hub.now(), number)[0]


def key_of(hub):
    (key,) = signers.on_hub(hub).values()
    return key


def statement(hub, bundle, number, **changes):
    fields = {"fleet": hub.fleet, "number": number, "parts": signing.parts_of(bundle)}
    return signing.Release(**fields | changes)


def slip_in(hub, number, signed):
    """Offer everyone what `publish` would turn down, as a damaged or hijacked hub might."""
    row = {"signed": msgspec.msgpack.encode(signed), "published_at": 0, "patience": 1e9, "everyone": True}
    with hub.write() as connection:
        connection.execute(releases.insert().values(number=number, **row))
        rollout._reach(connection, number, rollout.audience.choose(connection, "all", number))
        devices.touch(connection, schema.devices.c.id > 0)
