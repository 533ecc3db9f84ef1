"""Does the core's update job on a thread beside the listening."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, suppress

from emotide.errors import HubError
from emotide_agent.core.core import Core
from emotide_agent.core.updates import Job
from emotide_agent.sync.link import Link
from emotide_agent.updates import steps, trial
from emotide_agent.updates.parts import Parts
from emotide_agent.updates.probe import probe


class UpdateWorker(threading.Thread):
    """Writes only within a turn, so nothing is written once the core has dropped the job."""

    def __init__(
        self, job: Job, turn: Callable[[], AbstractContextManager[Core]], parts: Parts, link: Link
    ) -> None:
        super().__init__(name="release", daemon=True)
        self.job, self.cancelled = job, threading.Event()
        self._any_turn, self._parts, self._link = turn, parts, link

    def run(self) -> None:
        with suppress(CancelledError):
            try:
                self._persist(self._fetch)
                self._persist(self._check)
            except CancelledError:
                raise
            except Exception as error:
                with self._turn() as core:
                    steps.give_up(core.updates, self.job.release, error)

    @contextmanager
    def _turn(self) -> Iterator[Core]:
        with self._any_turn() as core:
            if core.updates.job is not self.job:
                raise CancelledError
            yield core

    def _persist(self, work: Callable[[], None]) -> None:
        while True:
            try:
                return work()
            except (HubError, OSError) as error:
                with self._turn() as core:
                    pause = core.updates.setback(error)
                self.cancelled.wait(pause)

    def _fetch(self) -> None:
        requests, answer = self._parts.fetch(self.job.release), None
        while True:
            with self._turn() as core:
                if (request := steps.fetch(core.updates, requests, answer)) is None:
                    return
            answer = self._link.ask(request)

    def _check(self) -> None:
        release, result = self.job.release, trial.TrialResult()
        with self._turn() as core:
            model, reports, classes = core.tracker.model, core.tracker.reports, core.tracker.classes
        if release.parts:
            result = probe(trial.TrialRequest(self._parts.paths(release), classes, reports), self.cancelled)
        old, new = steps.compare(release, result, model, reports, classes)
        del model  # so that the swap frees it
        with self._turn() as core:
            core.updates.checked(result.manifest, old, new)
