"""Enrolled devices for tests: in this process on a clock that the test moves, or as real processes."""

import functools
import itertools
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.resources import files

import httpx
import msgspec
import numpy as np
from sqlalchemy import select, text

import emotide
from emotide import decode
from emotide.listening.segmenter import utterances
from emotide.prompts import PromptSettings
from emotide.protocol import wire
from emotide_agent import lifecycle, status
from emotide_agent.agent import Agent
from emotide_agent.controls import Controls
from emotide_agent.simulation.clock import FastClock
from emotide_agent.simulation.wearer import ManualSource
from emotide_agent.source import Gap, Sound
from emotide_hub.enrolment import devices, participants, studies
from emotide_hub.store import schema
from tests.needs import eventually

RATE = 16_000
SAMPLE = files("emotide_cli") / "sample.opus"
EMOTIDE = [sys.executable, "-m", "emotide_cli"]
EAGER = PromptSettings(
    per_day=10_000, gap_minutes=0, quiet_from=0, quiet_until=0, random_share=0, lull_seconds=2
)
NEVER = PromptSettings(per_day=0)
_numbers = itertools.count(1)
_noise = np.random.default_rng(0)


@functools.cache
def model():
    return emotide.load_model()


@functools.cache
def sentences():
    """Each gives one estimate."""
    found = [np.pad(u.samples, RATE // 4) for u in utterances(model(), decode.read(SAMPLE)) if u.speech > 1]
    return [samples for samples in found if len(list(utterances(model(), samples))) == 1]


def retold(number):
    """A sentence that never sounds quite the same twice, as in life, so that it makes a report of its own."""
    sentence = sentences()[number % len(sentences())]
    return sentence + _noise.normal(0, 1e-4, len(sentence)).astype(np.float32)


def command(*arguments, **options):
    return subprocess.run(
        [*EMOTIDE, *map(str, arguments)], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
    )


class Device:
    """A participant in a study of their own, so that tests can share a hub."""

    def __init__(self, hub, state, *, enrol=True, consent=True, ends_at=None, **settings):
        self.hub, self.state, self.name = hub, state, f"P{next(_numbers):03}"
        self.settings = wire.Settings(**{"allow_unverified": True, "prompts": NEVER} | settings)
        self.study = studies.create(hub, self.name, self.settings)
        self.invitation = participants.invite(hub, self.name, study=self.name, ends_at=ends_at)
        self.clock = FastClock(time.time())
        self._sentences = itertools.count()
        if enrol:
            lifecycle.enrol(self.invitation.code, state)
        if enrol and consent:
            lifecycle.accept_consent(state)

    def change(self, **settings):
        self.settings = msgspec.structs.replace(self.settings, **settings)
        studies.update(self.hub, self.study, self.settings)

    def rows(self, table):
        """What the hub holds, in order of arrival: a clock that jumps is anchored anew at each sync."""
        table = getattr(schema, table)
        query = select(table).filter_by(participant=self.invitation.participant)
        with self.hub.read() as connection:
            return connection.execute(query.order_by(text("rowid"))).all()

    def health(self):
        return devices.health(self.rows("devices")[0])

    def status(self):
        return status.read(self.state)

    # In this process.

    @contextmanager
    def running(self, **options):
        self.source = ManualSource()
        options = {"clock": self.clock, "model": model(), "durable": False} | options
        with Agent(self.state, self.source, **options) as self.agent:
            self.controls = Controls(self.agent)
            self.wait(0.1)
            yield self

    def reboot(self, wall):
        self.clock = FastClock(wall)

    def say(self, samples=None):
        samples = sentences()[next(self._sentences) % len(sentences())] if samples is None else samples
        self.clock.seconds += len(samples) / RATE
        self.source.next = Sound(samples, RATE, self.clock.seconds)
        self.agent.step()
        self.wait(0.5)

    def wait(self, seconds, fault=None):
        self.clock.seconds += seconds
        self.source.next = Gap(self.clock.seconds - seconds, self.clock.seconds, fault)
        return self.agent.step()

    def ask(self):
        """Speak until a prompt opens."""
        while self.agent.view.question is None:
            self.wait(100)
            self.say()
            self.wait(3)
        return self.agent.view.question

    def sync(self):
        assert self.agent.link.drain(60), self.agent.link.problem

    def kept(self, kind):
        """What the outbox holds."""
        return [
            record.body for record in self.agent.core.outbox.since(-1e10) if isinstance(record.body, kind)
        ]

    # As a process.

    @contextmanager
    def process(self, environment, *arguments, prefix=(), **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL} | options
        line = [*prefix, *EMOTIDE, "agent", "run", "--state", self.state, *arguments]
        (self.state / "status.json").unlink(missing_ok=True)
        with subprocess.Popen(line, env=os.environ | environment, **options) as process:
            try:
                eventually(lambda: process.poll() is not None or (self.state / "status.json").exists())
                assert process.poll() is None
                yield process
            finally:
                process.terminate()

    def page(self, name):
        return httpx.get(self.status()["page"] + name, trust_env=False, timeout=30).json()

    def tap(self, action, **details):
        link = self.status()["page"] + "act"
        response = httpx.post(link, json={"action": action, **details}, trust_env=False, timeout=30)
        assert response.is_success, response.text
