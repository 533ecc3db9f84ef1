"""Which model the agent runs: one state machine takes a release from its offer to its use, and back."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Protocol

import msgspec
from msgspec.structs import replace

from emotide.audio import Floats
from emotide.bundle.manifest import Manifest
from emotide.errors import EmotideError, InputError, ModelError
from emotide.estimate import Estimate
from emotide.listening.segmenter import Utterance
from emotide.model import Model
from emotide.protocol import wire
from emotide.protocol.statements import Release, Trust
from emotide.tracker import Tracker
from emotide_agent.core import vetting
from emotide_agent.core.comparison import Recent
from emotide_agent.core.journal import Journal
from emotide_agent.core.relearning import Relearning
from emotide_agent.core.storage import RELEASE, Store

log = logging.getLogger(__name__)
CRASHES = 3  # more than a power cut or two
FIRST_PAUSE, LAST_PAUSE = 0.5, 60.0  # seconds after a setback

# State: {event: next state}. The first five are those of a release on offer, the rest of the one in use.
# A setback is a lost link or a full disk, which says nothing against the release.
MOVES = {
    "idle": {"offered": "downloading", "failed": "refused"},
    "downloading": {"setback": "downloading", "fetched": "checking", "failed": "refused", "dropped": "idle"},
    "checking": {"setback": "checking", "passed": "ready", "failed": "refused", "dropped": "idle"},
    "ready": {"untaught": "set-up", "swapped": "probation", "failed": "refused", "dropped": "idle"},
    "set-up": {"taught": "ready", "failed": "refused", "dropped": "idle"},
    "probation": {"proven": "running", "sound": "comparing", "failed": "restored"},
    "comparing": {"proven": "running", "failed": "restored"},
    "running": {"failed": "restored"},
}


class Models(Protocol):
    def load(self, release: Release | None) -> Model:
        """Of a fetched release or, with None, the model that came with the agent."""

    def keep_only(self, digests: set[str]) -> None:
        """Other parts may be deleted."""


class Job(msgspec.Struct, eq=False):
    """A host fetches the parts, calls `fetched`, tries the model and calls `checked`, or says why not."""

    release: Release
    setbacks: int = 0  # in a row
    relearning: Relearning | None = None


class Updates:
    def __init__(self, store: Store, models: Models, trust: Trust) -> None:
        self.state = "idle"  # of the release on offer
        self.job: Job | None = None  # a host drops its work on one that is no longer this
        self.wanted: list[str | None] = []  # the voice tasks for which it waits: None for ordinary talk
        self.recent = Recent()
        self._store, self._models, self._trust = store, models, trust
        journal = self._journal = store.load(RELEASE, msgspec.json.Decoder(Journal).decode) or Journal()
        self._saved = replace(journal)
        self._offer: wire.Offer | None = None
        journal.crashes += journal.exposed
        if journal.crashes >= CRASHES and journal.probation:
            self._go_back(f"the agent crashed {CRASHES} times on probation")
        elif journal.crashes >= CRASHES and journal.offered:
            self.failed(f"the agent crashed {CRASHES} times while checking it")
        self._save()

    @property
    def status(self) -> wire.ReleaseStatus:
        return self._journal.status

    @property
    def summary(self) -> str | None:
        if (outcome := self._journal.offered or self._journal.installed) is None:
            return None
        return f"release {outcome.number}: {outcome.state}" + (
            f" ({outcome.reason})" if outcome.reason else ""
        )

    def load(self, tracker_on: Callable[[Model], Tracker]) -> Tracker:
        """A tracker on the newest model that works."""
        while True:
            current = self._journal.current
            try:
                return tracker_on(self._models.load(current))
            except ModelError as error:
                if current is None:
                    raise
                self._journal.pending |= current == self._journal.highest  # fetched and checked again
                self._go_back(error)

    def tick(self, offer: wire.Offer | None, tracker: Tracker, *, in_task: bool) -> None:
        if offer != self._offer:
            self._offer = offer
            self._consider(offer)
            self._save()
        if self.job is None or self.state not in ("ready", "set-up"):
            return
        if relearning := self.job.relearning:
            self.wanted = relearning.wanted(tracker)
            if not in_task:
                relearning.rest()
        if bool(self.wanted) != (self.state == "set-up"):
            self._move("untaught" if self.wanted else "taught")
        if self.state == "ready" and not (in_task or tracker.speaking or tracker.waiting):
            self._swap(self.job.release, tracker)

    def setback(self, reason: object | None) -> float:
        """None once the job makes headway again. Gives the seconds to wait before the next try."""
        assert self.job is not None
        self.job.setbacks = 0 if reason is None else self.job.setbacks + 1
        self._move("setback", reason)
        return min(FIRST_PAUSE * 2 ** min(self.job.setbacks - 1, 10), LAST_PAUSE)

    def fetched(self) -> None:
        self._move("fetched")

    def checked(self, manifest: Manifest | None, old: list[bool], new: list[bool]) -> None:
        """It ran. `old` and `new` say which held-out reports each model got right, where they compare."""
        assert self.job is not None and self._journal.offered is not None
        self._journal.offered = _scored(self._journal.offered, old, new)
        if reason := vetting.worse(old, new):
            return self.failed(reason)
        if manifest and not self.job.release.rollback:
            self.job.relearning = Relearning(manifest, partial(self._models.load, self.job.release))
        self._move("passed")

    def failed(self, reason: object) -> None:
        self._journal.pending, self._journal.crashes = False, 0
        self._move("failed", reason)

    def cancel(self) -> None:
        """It starts again, from the parts that it has, if it is offered again."""
        if self.job is not None:
            self._move("dropped")

    def count(self) -> None:
        """One more sound estimate."""
        journal = self._journal
        if journal.probation and journal.installed:
            journal.probation -= 1
            if not journal.probation:
                event = "sound" if journal.rival else "proven"
                journal.installed, journal.crashes = _moved(journal.installed, event), 0
                self._save()

    def overhear(self, estimate: Estimate, utterance: Utterance) -> None:
        """One of the wearer's turns, which the previous model may have to hear too."""
        if self._journal.rival:
            self.recent.add(estimate, utterance)

    def compare(self, tracker: Tracker) -> None:
        """Within `guard`, after a change of the self-reports. One that was undone counts no more."""
        journal = self._journal
        if not (journal.rival and journal.installed):
            return
        fresh = self.recent.guesses(tracker, journal.guesses, partial(self._models.load, journal.previous))
        guesses = journal.guesses | fresh
        labels = {report.id: report.label for report in tracker.reports if report.id in guesses}
        old, new = ([guesses[name][model] == label for name, label in labels.items()] for model in (0, 1))
        journal.guesses = {name: guesses[name] for name in labels}
        journal.installed = _scored(journal.installed, old, new)
        decided, reason = vetting.verdict(list(labels.values()), old, new)
        if reason:
            raise ModelError(reason)
        if decided:
            self._compare_with(None)
            if not journal.probation:
                journal.installed = _moved(journal.installed, "proven")
        self._save()

    @contextmanager
    def guard(self, tracker: Tracker) -> Iterator[None]:
        """Around the model's work: if it fails, the previous one takes over. With none, the error stands."""

        def switch(model: Model) -> Tracker:
            tracker.switch(model)
            return tracker

        try:
            yield
        except ModelError as error:
            if self._journal.current is None:
                raise
            self._go_back(error)
            self.load(switch).adapt()

    def teach(self, tracker: Tracker, samples: Floats, label: str | None) -> None:
        """Let a waiting model hear a piece of voice set-up too."""
        if self.job and self.job.relearning:
            try:
                self.job.relearning.teach(tracker, samples, label)
            except EmotideError as error:
                self.failed(error)

    def close(self, *, clean: bool) -> None:
        """A run that does not end cleanly counts against a model that is unproven."""
        self.state, self.job = "idle", None
        self._save(stopping=clean)

    def _move(self, event: str, reason: object | None = None) -> None:
        journal, state = self._journal, MOVES[self.state][event]
        assert journal.offered is not None
        # The hub's word for "ready" is still "checking".
        told = "checking" if state == "ready" else state
        outcome = replace(journal.offered, state=told, reason=vetting.brief(reason))
        journal.offered = None if state in ("idle", "probation") else outcome
        if state == "probation":
            journal.installed = outcome
        if state in ("idle", "refused", "probation"):
            state, self.job, self.wanted = "idle", None, []
        self.state = state
        self._save()

    def _consider(self, offer: wire.Offer | None) -> None:
        journal, trust = self._journal, self._trust
        trust = trust._replace(signers=journal.signers or trust.signers)
        if offer and (after := trust.follow(offer.rotations)) != trust:
            trust, journal.signers = after, after.signers
        try:
            release = vetting.verify(offer.release, trust, journal) if offer and offer.release else None
        except InputError as error:
            assert offer is not None
            self.cancel()
            journal.offered = wire.Outcome(offer.number, "refused", vetting.brief(error))
            return
        if release is None or release == journal.current:
            self.cancel()
            if journal.pending or (release is not None and release == journal.highest):
                journal.offered = None
        elif release != journal.highest or (journal.pending and self.job is None):
            self.cancel()
            if release != journal.highest and not journal.probation:
                journal.crashes = 0
            journal.highest, journal.pending = release, True
            journal.offered, self.job = wire.Outcome(release.number, "downloading"), Job(release)
            self.failed(reason) if (reason := vetting.oddity(release)) else self._move("offered")

    def _swap(self, release: Release, tracker: Tracker) -> None:
        journal = self._journal
        proven = journal.rival or tracker.model.space
        try:
            model = self._models.load(release)
            if tracker.has_voice and model.manifest.speaker is None:
                raise ModelError("it has no speaker check, so it would take other people for the wearer")
            tracker.switch(model)
        except EmotideError as error:
            return self.failed(error)
        if not (journal.probation or journal.rival):
            journal.previous = journal.current
        self._compare_with(None if release.rollback or model.space == proven else proven)
        journal.current, journal.pending = release, False
        journal.probation, journal.crashes = release.probation, 0
        self._move("swapped")

    def _go_back(self, reason: object) -> None:
        journal = self._journal
        log.error("release %d is given up: %s", self.status.running, reason)
        if journal.installed and journal.installed.state in MOVES:
            journal.installed = _moved(journal.installed, "failed", reason)
        journal.current, journal.previous = journal.previous, None
        journal.probation = journal.crashes = 0
        self._compare_with(None)
        self._save()

    def _compare_with(self, space: str | None) -> None:
        self._journal.rival, self._journal.guesses = space, {}
        self.recent.clear()

    def _save(self, *, stopping: bool = False) -> None:
        journal = self._journal
        journal.exposed = not stopping and (bool(journal.probation) or journal.checking)
        if journal != self._saved:
            self._saved = replace(journal)
            # Parts go only once no stored journal names them.
            if self._store.save(RELEASE, msgspec.json.encode(journal)):
                self._models.keep_only(journal.digests)


def _scored(outcome: wire.Outcome, old: list[bool], new: list[bool]) -> wire.Outcome:
    return replace(outcome, reports=len(old), old_right=sum(old), new_right=sum(new))


def _moved(outcome: wire.Outcome, event: str, reason: object | None = None) -> wire.Outcome:
    return replace(outcome, state=MOVES[outcome.state][event], reason=vetting.brief(reason))
