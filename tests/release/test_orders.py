"""Whatever the order of publish, widen, halt, roll back and replace, each device ends on the right model."""

import functools
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from emotide.bundle.archive import Bundle
from emotide.protocol import signing, wire
from emotide_hub.enrolment import devices
from emotide_hub.release import rollout, signers
from emotide_hub.store.hub import Hub
from tests import fleet
from tests.release.bundles import shipped
from tests.release.rig import publish

CODES = ("P001", "P002")
MODELS = 5


@functools.cache
def bundle(model):
    """A few bytes, since no device here runs it."""
    return Bundle.build(shipped().manifest, dict.fromkeys(shipped().manifest.hashes, bytes([model])))


class Device(fleet.Device):
    """Keeps the agent's rule, that numbers only rise. It may take a release and not yet have said so."""

    number, model, ran = 0, None, frozenset()

    def take(self):
        self.hello()
        offer = self.desired.offer
        if offer and offer.number > self.number:
            with self.hub.read() as connection:
                keys = signers.trusted(connection)
            parts = signing.verify(offer.release, signing.Release, keys, self.hub.fleet).parts
            self.number = offer.number
            self.model = (
                next(n for n in range(MODELS) if parts == signing.parts_of(bundle(n))) if parts else None
            )
            self.ran |= {self.model}

    def sync(self):
        self.take()
        outcome = wire.Outcome(self.number, "running") if self.number else None
        self.send(health=wire.Health(release=wire.ReleaseStatus(self.number, self.number, outcome)))


@dataclass
class Published:
    number: int
    audience: set[str]
    state: str = "live"


def reached(to):
    return set(CODES) if to == "all" else {to}


def check(device, code, published):
    """The newest live release for the participant, unless the device had a newer one before its halt."""
    own = [(model, each.state) for model, each in enumerate(published) if code in each.audience]
    newest = max((model for model, state in own if state == "live"), default=None)
    kept = [
        model
        for model, state in own
        if state == "halted" and model in device.ran and (newest is None or model > newest)
    ]
    assert device.model in (newest, *kept), (code, published)


def follow(hub, steps):
    published = []
    worn = {code: Device(hub, code).enrol() for code in CODES}
    for verb, *arguments in steps:
        if verb == "publish" and len(published) < MODELS:
            (to,) = arguments
            published.append(Published(publish(hub, bundle(len(published)), to), reached(to)))
        elif verb in ("widen", "halt", "roll back") and published:
            steer(hub, verb, published[arguments[0] % len(published)], *arguments[1:])
        elif verb in ("replace", "lose"):
            (code,), old = arguments, worn[arguments[0]].row().id
            if verb == "lose":
                devices.revoke(hub, old)
            worn[code] = Device(hub, code, replaces=old if verb == "replace" else None).enrol()
        elif verb == "take":
            worn[arguments[0]].take()
        elif verb == "sync":
            worn[arguments[0]].sync()
            check(worn[arguments[0]], arguments[0], published)
    for code, device in worn.items():
        device.sync()
        check(device, code, published)


def steer(hub, verb, release, to=None):
    if verb == "roll back":
        rollout.roll_back(hub, release.number)
        release.state = "rolled back"
    elif release.state == "rolled back":
        return
    elif verb == "halt":
        rollout.halt(hub, release.number)
        release.state = "halted"
    else:
        rollout.widen(hub, release.number, to, force=True)
        release.state, release.audience = "live", release.audience | reached(to)


WHO, WHICH = st.sampled_from(("all", *CODES)), st.integers(0, MODELS - 1)
STEP = st.one_of(
    st.tuples(st.just("publish"), WHO),
    st.tuples(st.just("widen"), WHICH, WHO),
    st.tuples(st.sampled_from(("halt", "roll back")), WHICH),
    st.tuples(st.sampled_from(("replace", "lose")), st.sampled_from(CODES)),
    st.tuples(st.sampled_from(("sync", "take")), st.sampled_from(CODES)),
)
ALL, SYNC = ("publish", "all"), ("sync", "P001")


@pytest.fixture(scope="module")
def empty_hub(tmp_path_factory):
    with Hub.open(tmp_path_factory.mktemp("hub")) as hub:
        return hub.data


@settings(max_examples=120, deadline=None)
@given(st.lists(STEP, min_size=6, max_size=20))
@example([ALL, SYNC, ALL, SYNC, ("roll back", 1), SYNC, ("roll back", 0)])
@example([("publish", "P001"), SYNC, ("replace", "P001")])
@example([ALL, ALL, ("replace", "P001"), SYNC, ("roll back", 1)])
@example([ALL, SYNC, ALL, ("roll back", 0), ("halt", 1)])
@example([("publish", "P002"), ("publish", "P001"), SYNC, ("roll back", 1), SYNC, ("widen", 0, "all")])
def test_each_device_ends_on_the_model_that_is_meant_for_its_participant(empty_hub, steps):
    with (
        tempfile.TemporaryDirectory() as folder,
        Hub.open(shutil.copytree(empty_hub, Path(folder, "hub"))) as hub,
    ):
        follow(hub, steps)


def test_a_long_history_on_both_databases(hub):
    steps = [("publish", "P001"), SYNC, ALL, SYNC, ("roll back", 1), ("replace", "P001"), SYNC]
    follow(hub, [*steps, ("sync", "P002"), ("widen", 0, "all"), ("sync", "P002"), ("roll back", 0)])
