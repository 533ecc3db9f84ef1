"""The agent on a computer: a host that gives the core a folder, a clock, a source of sound and a link."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec

from emotide.errors import EmotideError
from emotide.estimate import Estimate
from emotide.model import Model
from emotide.protocol.signing import trust
from emotide.tracker import Tracker
from emotide_agent import lifecycle
from emotide_agent.audio.microphone import Microphone
from emotide_agent.core.core import OUTDATED, Core
from emotide_agent.core.view import View
from emotide_agent.source import Source
from emotide_agent.status import Snapshot
from emotide_agent.sync.identity import Identity
from emotide_agent.sync.link import Link
from emotide_agent.system.battery import battery
from emotide_agent.system.clock import Clock, SystemClock
from emotide_agent.system.folder import STATUS, Folder
from emotide_agent.updates.parts import Parts
from emotide_agent.updates.worker import UpdateWorker

CHORES = 10.0  # seconds between them
SETBACKS = 3  # after which `settle` leaves a download for later


class Agent:
    """A context manager over an enrolled state folder. `run` it in one thread, and use `Controls` from any.

    Without a `source` it listens to the microphone. `on_estimate` gets each estimate once it is stored, and
    `on_prompt` the name of each new question; both are called from `run`, which waits for them.
    A simulation passes its own clock, skips the wait for the disk (`durable`), and may stay offline.
    """

    def __init__(
        self,
        state: str | os.PathLike[str],
        source: Source | None = None,
        *,
        on_estimate: Callable[[Estimate], object] = lambda estimate: None,
        on_prompt: Callable[[str], object] = lambda question: None,
        clock: Clock | None = None,
        model: Model | None = None,
        seed: int | None = None,
        durable: bool = True,
        online: bool = True,
    ) -> None:
        self.folder = Folder(Path(state).expanduser(), durable=durable)
        self.on_estimate, self.on_prompt = on_estimate, on_prompt
        self.watchers: list[Callable[[View], None]] = []  # told of each new view, within the turn
        self.chores: list[Callable[[], None]] = []  # called from the loop every CHORES seconds
        self._clock, self._seed, self._online = clock or SystemClock(), seed, online
        self.source = source or Microphone(self._clock.monotonic)
        self._parts = Parts(self.folder.path, model)
        self._workers: list[UpdateWorker] = []
        self._stopping = False
        self._chores_due = -float("inf")

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            identity = Identity.load(self.folder.path)  # before a folder that is not an agent's is changed
            device = stack.enter_context(lifecycle.opened(self.folder, self._clock))
            trusted = trust(identity.signers, identity.fleet)
            self.core = Core(device, self._parts, trusted, live=self.source.live, seed=self._seed)
            self.link = Link(self.folder.path, device, self._clock)
            stack.push(self._end_updates)
            if self._online:
                stack.enter_context(self.link)
            stack.callback(self._finish)
            stack.callback(self.source.close)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *details: Any) -> None:
        self._exit.__exit__(*details)

    @property
    def view(self) -> View:
        """What the wearer should be shown now."""
        return self.core.view

    @property
    def tracker(self) -> Tracker:
        """The wearer's, to be used within a `turn`."""
        return self.core.tracker

    @contextmanager
    def turn(self) -> Iterator[Core]:
        """The core, to this thread alone. What comes out of it is passed on at the end."""
        with self.link.turn():
            core, before = self.core, self.view
            with core.at(core.time.reading):
                yield core
            self._follow_job()
            if core.view != before:
                self.publish()
                for watcher in self.watchers:
                    watcher(core.view)

    def run(self) -> None:
        """Until the source ends, `stop` is called, or the device has been erased."""
        while not self._stopping and self.step():
            pass
        self._finish()

    def stop(self) -> None:
        """From any thread, or a signal handler."""
        self._stopping = True

    def step(self) -> bool:
        """Take one block of sound, or rest for a moment. False at the end."""
        with self.turn() as core:
            core.tick()
        view = self.view
        if self._clock.monotonic() >= self._chores_due or view.hold == "erased":
            self._do_chores()
        # No turn is held while the source waits, so the wearer can act meanwhile.
        gap = self.source.rest() if view.hold else None
        heard = gap if view.hold else self.source.read()
        if view.hold == "erased":
            return not self.link.farewell(5)
        if heard is None:
            return False
        with self.turn():
            core.rest(gap) if gap else core.hear(heard)
        self._deliver()
        if (question := self.view.question) not in (None, view.question):
            self.on_prompt(str(question))
        return True

    def settle(self) -> bool:
        """Wait for a release to come as far as it can without the wearer. True if anything changed."""
        updates, before = self.core.updates, self.core.updates.status
        while True:
            with self.turn() as core:
                core.tick()
                if (
                    not updates.job
                    or updates.state in ("ready", "set-up")
                    or updates.job.setbacks >= SETBACKS
                ):
                    return updates.status != before
            time.sleep(0.02)

    def _deliver(self) -> None:
        while self.core.estimates:
            self.on_estimate(self.core.estimates.popleft())

    def _follow_job(self) -> None:
        job = self.core.updates.job
        if job is not None and not any(worker.job is job for worker in self._workers):
            self._workers = [worker for worker in self._workers if worker.is_alive()]
            self._workers.append(UpdateWorker(job, self.turn, self._parts, self.link))
            self._workers[-1].start()
        for worker in self._workers:
            if worker.job is not job:
                worker.cancelled.set()

    def publish(self) -> None:
        """Write what `emotide agent status` reads."""
        core, view, health = self.core, self.view, self.view.health
        problems = [health.problem, "the disk is full" if health.disk_full else None, self.link.problem]
        problems.append(OUTDATED if health.outdated else None)
        snapshot = Snapshot(
            activity=view.hold or ("microphone" if view.fault else "listening"),
            model=health.model,
            release=health.release.running,
            update=core.updates.summary,
            has_voice=health.has_voice,
            reports=view.reports,
            round=core.tracker.round,
            battery=health.battery,
            last_contact=int(core.time.contact) if core.time.contact else None,
            problems=[problem for problem in problems if problem],
        )
        self.folder.save(STATUS, msgspec.json.encode(snapshot))

    def _do_chores(self) -> None:
        self._chores_due = self._clock.monotonic() + CHORES
        with self.turn() as core:
            core.battery = battery()
            self.publish()
        for chore in self.chores:
            chore()

    def _finish(self) -> None:
        with self.turn() as core:
            core.finish()
        self._deliver()

    def _end_updates(self, kind: type[BaseException] | None, *_: object) -> None:
        # Neither Ctrl-C, nor a bad file or a lost hub, is the model's doing.
        clean = kind is None or not issubclass(kind, Exception) or issubclass(kind, EmotideError)
        with self.turn() as core:
            core.updates.close(clean=clean)
        for worker in self._workers:
            worker.join()
