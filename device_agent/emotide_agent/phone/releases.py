"""Does the core's update job between the blocks of sound."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any

from pyodide.ffi import JsException

from emotide.errors import HubError
from emotide_agent.core.core import Core
from emotide_agent.core.updates import Job
from emotide_agent.phone.disk import Disk
from emotide_agent.phone.socket import Socket
from emotide_agent.phone.standins import InferenceSession
from emotide_agent.updates import steps, trial
from emotide_agent.updates.parts import Parts


class Fetcher:
    """The host cancels `task` once the core has dropped the job."""

    def __init__(
        self,
        job: Job,
        turn: Callable[[], AbstractContextManager[Core]],
        parts: Parts,
        socket: Socket,
        disk: Disk,
        browser: Any,
    ) -> None:
        self.job, self._turn, self._parts, self._socket = job, turn, parts, socket
        self._disk, self._browser = disk, browser
        self.task = asyncio.ensure_future(self._work())

    async def _work(self) -> None:
        try:
            await self._persist(self._fetch)
            await self._disk.save()  # so that a trial that kills the tab is counted
            await self._persist(self._check)
        except Exception as error:
            with self._turn() as core:
                steps.give_up(core.updates, self.job.release, error)

    async def _persist(self, work: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                return await work()
            except (HubError, JsException) as error:  # the second: the browser did not start a worker
                with self._turn() as core:
                    pause = core.updates.setback(error)
                await asyncio.sleep(pause)

    async def _fetch(self) -> None:
        requests, answer = self._parts.fetch(self.job.release), None
        while True:
            with self._turn() as core:
                if (request := steps.fetch(core.updates, requests, answer)) is None:
                    return
            answer = await self._socket.ask(request, core.sync.patience)

    async def _check(self) -> None:
        release, result = self.job.release, trial.TrialResult()
        # A runner of its own, which can be ended: WebAssembly's memory never shrinks, and a graph may hang.
        own, runner = InferenceSession.runner, await self._browser.startRunner(trial.MEMORY)
        with self._turn() as core:
            model, reports, classes = core.tracker.model, core.tracker.reports, core.tracker.classes
            try:
                InferenceSession.runner = runner
                if release.parts:
                    result = trial.attempt(trial.TrialRequest(self._parts.paths(release), classes, reports))
            finally:
                InferenceSession.runner = own
                runner.close()
            core.updates.checked(result.manifest, *steps.compare(release, result, model, reports, classes))
