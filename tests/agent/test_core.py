"""The core alone, with a host of a few lines: no thread, socket, file or clock."""

import random
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import pytest
from msgspec.structs import replace
from nacl.signing import SigningKey

from emotide.errors import HubError, InputError, ModelError
from emotide.model import load_bundle
from emotide.protocol import signing, wire
from emotide.protocol.envelope import decode_body
from emotide_agent.core import schema, updates
from emotide_agent.core.commands import Commands
from emotide_agent.core.core import Core
from emotide_agent.core.device import Device
from emotide_agent.core.sync import save_desired
from emotide_agent.core.time import Reading
from emotide_agent.simulation.memory import RememberingModel
from emotide_agent.source import Gap, Sound
from tests.agent.rig import EAGER, RATE, sentences

FLEET, KEY = "f" * 16, SigningKey(bytes(32))
ORDERS, EVENTS = 2_000, 25


class Crash(BaseException):
    pass


class Memory:
    """A store and a database that outlive a core, and that can kill it at a write."""

    full, fuse = False, 0

    def __init__(self):
        self.files, self.database = {}, sqlite3.connect(":memory:")
        self.database.executescript(";".join(schema.STEPS))

    def load(self, name, parse):
        return parse(self.files[name]) if name in self.files else None

    def save(self, name, data):
        self._burn()
        self.files[name] = data
        return True

    def remove(self, name):
        self.files.pop(name, None)

    def run(self, work):
        with self.database:
            result = work(self.database)
            self._burn()
            return result

    def damaged(self):
        return []

    def retry(self):
        pass

    def _burn(self):
        self.fuse -= 1
        if self.fuse == 0:
            raise Crash


class World:
    """A wearer, a hub and a host, which keep their own account of what must happen."""

    def __init__(self, model, seed):
        self.model, self.draw, self.memory, self.seen = model, random.Random(seed), Memory(), Counter()
        self.time = self.booted = 1.8e9
        self.wall_error, self.broken = 0, set()
        self.desired = wire.Desired(1, "run", wire.Settings(allow_unverified=True, prompts=EAGER))
        self.epoch, self.stored, self.made = 1, {}, 0
        self.consented, self.paused_until, self.withdrawn = None, 0, False
        save_desired(self.memory, self.desired)
        self.commands = Commands(self.turn)
        self.start()
        if self.draw.random() < 0.8:
            self.consent()
        if self.draw.random() < 0.5:  # or few orders would get as far as a release on probation
            self.publish()
            for _ in range(3):
                self.work(honest=True)

    def reading(self):
        return Reading(str(self.booted), self.time - self.booted, self.time + self.wall_error, 0)

    def turn(self):
        return self.core.at(self.reading())

    def start(self):
        device = Device(self.memory, self.memory, self.reading())
        self.core = Core(device, self, signing.trust([bytes(KEY.verify_key)], FLEET), live=True, seed=0)

    def load(self, release):
        if release and release.number in self.broken:
            raise ModelError("rotten")
        return self.model

    def keep_only(self, digests):
        pass

    @property
    def forbidden(self):
        known = self.core.sync.desired
        unconsented = self.consented != known.settings.consent_version
        return unconsented or self.withdrawn or known.order != "run" or self.time < self.paused_until

    # The wearer's events.

    def consent(self):
        self.commands.consent(self.core.settings.consent_version)
        self.consented = self.core.settings.consent_version

    def pause(self):
        self.commands.pause(seconds := self.draw.choice([None, 60, 3600]))
        self.paused_until = self.time + (seconds or float("inf"))

    def resume(self):
        self.commands.resume()
        self.paused_until = 0

    def withdraw(self):
        self.commands.withdraw()
        self.withdrawn = True

    def respond(self):
        commands = self.commands
        self.draw.choice([commands.skip, commands.not_me, commands.undo, lambda: commands.answer("anger")])()

    # The host's.

    def speak(self):
        """Even under a hold, as a careless host would."""
        samples = min(sentences(), key=len)
        self.time += len(samples) / RATE
        end, before = self.time - self.booted, len(self.core.estimates)
        with self.turn() as core:
            allowed = core.hold() is None
            core.hear(Sound(samples, RATE, end))
            core.hear(Gap(end, end, None))
        assert not (allowed and self.forbidden)
        assert len(core.estimates) - before == allowed
        self.seen["heard" if allowed else "unheard"] += 1

    def wait(self):
        self.time += (seconds := self.draw.choice([1, 30, 4_000]))
        with self.turn() as core:
            core.tick()
        gap = Gap(self.time - self.booted - seconds, self.time - self.booted, None)
        with self.turn():
            core.rest(gap) if core.view.hold else core.hear(gap)

    def step_clock(self):
        self.wall_error = self.draw.choice([0, -1.8e9, -86_400, 86_400])

    def crash(self):
        self.made += len(self.core.estimates)
        self.memory.fuse = 0
        if self.draw.random() < 0.5:
            self.time = self.booted = self.time + 100
            if self.paused_until < float("inf"):
                self.paused_until = 0  # only a wall clock can say how long it was off
        self.start()

    def work(self, honest=False):
        with self.turn() as core:
            core.tick()
            state, luck = core.updates.state, 1 if honest else self.draw.random()
            if state in ("downloading", "checking") and luck < 0.3:
                core.updates.failed("bad") if luck < 0.1 else core.updates.setback("cut")
            elif state == "downloading":
                core.updates.fetched()
            elif state == "checking":
                core.updates.checked(self.model.manifest, [], [])

    def exchange(self, honest=False):
        sync, luck = self.core.sync, 1 if honest else self.draw.random()
        with self.turn():
            sync.hurry()
            request, ids = sync.request(), []
        taken = isinstance(request, wire.Batch) and request.epoch == self.epoch and luck > 0.1
        for series in request.series if taken else ():
            for record in series.records:
                ids.append(wire.record_id(series.run, record.number))
                assert self.stored.setdefault(ids[-1], bytes(record.body)) == bytes(record.body)
        with self.turn():
            if luck < 0.2:  # the request was lost, or its reply
                sync.fail(HubError("silence"))
            else:
                sync.answer(wire.Reply(round(self.time * 1000), self.epoch, 0, taken, ids, [], self.desired))

    # The hub's.

    def order(self, **changes):
        self.desired = replace(self.desired, version=self.desired.version + 1, **changes)
        self.exchange()

    def publish(self):
        release = signing.Release(fleet=FLEET, number=self.desired.version, parts={}, probation=1)
        self.order(offer=wire.Offer(release.number, signing.sign(release, KEY)))

    def halt(self):
        self.order(offer=None)

    def rot(self):
        status = self.core.updates.status
        self.broken.add(status.running or status.highest)

    def reword(self):
        self.order(settings=replace(self.desired.settings, consent_text=str(self.desired.version)))

    def stop(self):
        self.order(order=self.draw.choice(["stop", "run"]))

    def restore(self):
        self.epoch, self.stored = self.epoch + 1, {}

    def live(self):
        commands = {self.consent: 3, self.pause: 2, self.resume: 4, self.respond: 2, self.withdraw: 0.2}
        events = commands | {self.speak: 4, self.wait: 4, self.exchange: 6, self.work: 8, self.publish: 2}
        events |= dict.fromkeys([self.step_clock, self.crash, self.rot], 2)
        events |= dict.fromkeys([self.halt, self.reword, self.stop, self.restore], 0.4)
        for event in self.draw.choices(list(events), list(events.values()), k=EVENTS):
            # A command that dies unconfirmed may or may not have been obeyed.
            self.memory.fuse = 0 if event in commands else self.draw.randrange(1, 40)
            try:
                with suppress(InputError):
                    event()
            except Crash:
                self.seen["crashed at a write"] += 1
                self.crash()
        self.memory.fuse = 0

    def check(self):
        for _ in range(4):
            self.exchange(honest=True)
        for _ in range(3):
            self.work(honest=True)
        core, offer = self.core, self.desired.offer
        estimates = [body for body in self.stored.values() if isinstance(decode_body(body), wire.Estimate)]
        assert (len(estimates), core.outbox.unsent) == (self.made + len(core.estimates), 0)
        assert (core.updates.state, core.updates.job) == ("idle", None)
        if offer and self.desired.order == "run" and not self.withdrawn:
            outcome = core.updates.status.offered or core.updates.status.installed
            assert outcome.number == offer.number
            assert outcome.state in ("refused", "probation", "running", "restored")
            assert (core.updates.status.running == offer.number) == (
                outcome.state in ("probation", "running")
            )
            self.seen[outcome.state] += 1


def test_no_order_of_events_captures_unasked_loses_or_doubles_a_record_or_leaves_an_update_stuck(caplog):
    caplog.set_level("CRITICAL")
    model, seen = RememberingModel(load_bundle("is09")), Counter()
    for seed in range(ORDERS):
        world = World(model, seed)
        try:
            world.live()
            world.check()
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        seen += world.seen
    met = ("heard", "unheard", "crashed at a write", "refused", "probation", "running", "restored")
    assert min(seen[name] for name in met) >= 5, seen


@pytest.mark.parametrize("state", updates.MOVES)
def test_a_release_can_fail_in_every_state(state):
    assert updates.MOVES[state]["failed"] in ("refused", "restored")


def test_the_core_and_the_file_stores_import_without_what_a_browser_lacks():
    lacking = ["nacl", "paho", "psutil", "sounddevice", "filelock", "tzlocal", "av", "ssl"]
    modules = [
        "core.commands",
        "core.page",
        "system.folder",
        "sync.database",
        "updates.parts",
        "updates.trial",
    ]
    imports = "; ".join(f"import emotide_agent.{name}" for name in modules)
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules.update(dict.fromkeys({lacking})); {imports}"],
        check=True,
    )
