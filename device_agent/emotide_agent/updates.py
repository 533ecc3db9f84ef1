"""Which model the agent runs: taking a release, swapping it in, and going back if it fails."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Self

import msgspec
from msgspec.structs import replace

from emotide.audio import Floats
from emotide.errors import EmotideError, InputError, ModelError
from emotide.model import Model, load_model
from emotide.protocol import signing, wire
from emotide.protocol.signing import Release
from emotide.tracker import Tracker
from emotide_agent import memory
from emotide_agent.folder import RELEASE
from emotide_agent.release_job import Job, brief, check_parts
from emotide_agent.release_journal import Journal
from emotide_agent.release_parts import Parts
from emotide_agent.release_setup import Setup

if TYPE_CHECKING:
    from emotide_agent.agent import Agent

log = logging.getLogger(__name__)
CRASHES = 3  # more than a power cut or two
SETBACKS = 3  # after which `settle` leaves a download for later


class Updates:
    """Used under the agent's lock, except for `settle`. `own` is the model before any release."""

    def __init__(self, agent: Agent, own: Model | None) -> None:
        self.wanted: list[str | None] = []  # takes that a waiting model needs: None for ordinary speech
        self._agent, self._own, self._parts = agent, own, Parts(agent.folder.path)
        self._journal = agent.folder.load(RELEASE, msgspec.json.Decoder(Journal).decode) or Journal()
        self._saved = self._told = replace(self._journal)
        self._offer: wire.Offer | None = None
        self._job: Job | None = None
        self._setup: Setup | None = None

    def __enter__(self) -> Self:
        journal = self._journal
        journal.crashes += journal.exposed
        if journal.crashes >= CRASHES and journal.probation:
            self._go_back(f"the agent crashed {CRASHES} times on probation")
        elif journal.crashes >= CRASHES and journal.offered:
            self._refuse(journal.offered.number, f"the agent crashed {CRASHES} times while checking it")
        self._save()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.cancel()
        # Neither Ctrl-C, nor a bad file or a lost hub, is the model's doing.
        self._save(stopping=kind is None or not issubclass(kind, Exception) or issubclass(kind, EmotideError))

    @property
    def status(self) -> wire.ReleaseStatus:
        return self._journal.status

    @property
    def summary(self) -> str | None:
        outcome = self._journal.offered or self._journal.installed
        if outcome is None:
            return None
        return f"release {outcome.number}: {outcome.state}" + (
            f" ({outcome.reason})" if outcome.reason else ""
        )

    def load(self, tracker_on: Callable[[Model], Tracker]) -> Tracker:
        """The first tracker, on the newest model that works."""
        while True:
            current = self._journal.current
            try:
                return tracker_on(self._model(current))
            except ModelError as error:
                if current is None:
                    raise
                self._go_back(error)
                self._journal.pending |= current == self._journal.highest  # fetched and checked again
                self._save()

    def poll(self) -> None:
        """Before each block of sound."""
        desired = self._agent.link.desired
        offer = desired.offer if desired.order == "run" else None
        if offer != self._offer:
            self._offer = offer
            self._consider(offer)
        if self._setup and self._agent.take is None:
            self._setup.rest()
        if self._job is not None:
            self._advance(self._job)
        self._tell()

    def settle(self) -> bool:
        """Wait for a release to come as far as it can without the wearer. True if anything changed."""
        before = self.status
        while True:
            with self._agent.lock:
                self.poll()
                job = self._job
            if job is None or job.setbacks >= SETBACKS or (job.passed and (self.wanted or self._busy())):
                return self.status != before
            time.sleep(0.02)

    def count(self) -> None:
        """One more sound estimate."""
        journal = self._journal
        if journal.probation and journal.installed:
            journal.probation -= 1
            if not journal.probation:
                journal.installed, journal.crashes = replace(journal.installed, state="running"), 0
                self._tell()

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Around the model's work: if it fails, the previous one takes over. With none, the error stands."""
        try:
            yield
        except ModelError as error:
            if self._journal.current is None:
                raise
            self._go_back(error)
            self.load(self._switch).adapt()
            self._tell()

    def teach(self, samples: Floats, label: str | None) -> None:
        """Let a waiting model hear a piece of voice set-up too."""
        if self._job and self._setup:
            try:
                self._setup.teach(self._agent.tracker, samples, label)
            except EmotideError as error:
                self._refuse(self._job.release.number, error)

    def cancel(self) -> None:
        if self._job is not None:
            self._job.cancel()
        self._job, self._setup, self.wanted = None, None, []

    def _consider(self, offer: wire.Offer | None) -> None:
        journal, identity = self._journal, self._agent.link.identity
        signers = journal.signers or identity.signers
        if offer and (after := signing.follow(offer.rotations, signers, identity.fleet)) != signers:
            signers = journal.signers = after
        try:
            release = self._verify(offer.release, signers) if offer and offer.release else None
        except InputError as error:
            assert offer is not None
            self.cancel()
            journal.offered = wire.Outcome(offer.number, "refused", brief(error))
            return
        if release is None or release == journal.current:
            self.cancel()
            if journal.pending or (release is not None and release == journal.highest):
                journal.offered = None
        elif release != journal.highest or (journal.pending and self._job is None):
            self._begin(release)

    def _verify(self, signed: wire.Signed, signers: list[bytes]) -> Release:
        release = signing.verify(signed, Release, signers, self._agent.link.identity.fleet)
        # The one in use is no replay: a hub offers it again when it halts the next.
        if (
            release not in (self._journal.highest, self._journal.current)
            and release.number <= self.status.highest
        ):
            raise InputError(f"its number is not above {self.status.highest}, the highest seen")
        return release

    def _begin(self, release: Release) -> None:
        journal = self._journal
        self.cancel()
        if release != journal.highest and not journal.probation:
            journal.crashes = 0
        journal.highest, journal.pending = release, True
        try:
            check_parts(release)
        except InputError as error:
            self._refuse(release.number, error)
        else:
            journal.offered = wire.Outcome(release.number, "downloading")
            self._job = Job(release, self._parts, self._agent.link.ask)

    def _advance(self, job: Job) -> None:
        journal, tracker = self._journal, self._agent.tracker
        passed, fetched = job.passed, job.fetched  # before the outcome, which the job's thread sets first
        journal.offered = outcome = job.outcome
        if outcome.state == "refused":
            journal.pending = False
            self.cancel()
        elif fetched:
            self._tell()
            job.check((tracker.model, tracker.reports, tracker.classes))
        elif passed:
            if job.manifest and not job.release.rollback:
                self._setup = self._setup or Setup(job.manifest, partial(self._model, job.release))
                self.wanted = self._setup.wanted(tracker)
            if self.wanted:
                journal.offered = replace(outcome, state="set-up")
            elif not self._busy():
                self._swap(job.release, outcome)

    def _busy(self) -> bool:
        return self._agent.tracker.speaking or self._agent.take is not None

    def _swap(self, release: Release, outcome: wire.Outcome) -> None:
        journal = self._journal
        try:
            model = self._model(release)
            if self._agent.tracker.has_voice and model.manifest.speaker is None:
                raise ModelError("it has no speaker check, so it would take other people for the wearer")
            self._switch(model)
        except EmotideError as error:
            self._refuse(release.number, error)
            return
        self.cancel()
        if not journal.probation:
            journal.previous = journal.current
        journal.current, journal.pending, journal.offered = release, False, None
        journal.probation, journal.crashes = release.probation, 0
        journal.installed = replace(outcome, state="probation", reason=None)

    def _refuse(self, number: int, reason: object) -> None:
        self.cancel()
        self._journal.offered = wire.Outcome(number, "refused", brief(reason))
        self._journal.pending, self._journal.crashes = False, 0

    def _go_back(self, reason: object) -> None:
        journal = self._journal
        log.error("release %d is given up: %s", self.status.running, reason)
        if journal.installed and journal.installed.state != "restored":
            journal.installed = replace(journal.installed, state="restored", reason=brief(reason))
        journal.current, journal.previous = journal.previous, None
        journal.probation = journal.crashes = 0

    def _model(self, release: Release | None) -> Model:
        with memory.loading():
            model = self._parts.model(release) if release and release.parts else self._own or load_model()
            model.load()
        return model

    def _switch(self, model: Model) -> Tracker:
        self._agent.tracker.switch(model)
        memory.give_back()
        return self._agent.tracker

    def _tell(self) -> None:
        """The disk, and then the hub, of anything but a step of probation."""
        if replace(self._journal, probation=self._told.probation) != self._told:
            self._save()
            self._told = replace(self._journal)
            self._agent.publish()
            self._agent.link.hurry()

    def _save(self, *, stopping: bool = False) -> None:
        journal = self._journal
        journal.exposed = not stopping and (bool(journal.probation) or journal.checking)
        if journal != self._saved and self._agent.link.desired.order != "erase":
            self._saved = replace(journal)
            # Parts go only once no journal on the disk names them.
            if self._agent.folder.save(RELEASE, msgspec.json.encode(journal)):
                with suppress(OSError):
                    self._parts.keep_only(journal.digests)
