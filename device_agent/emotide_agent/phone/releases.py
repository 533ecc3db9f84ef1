"""Does the core's update job between the blocks of sound."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from emotide.errors import HubError, ModelError
from emotide.protocol import wire
from emotide_agent.core.core import Core
from emotide_agent.core.updates import Job
from emotide_agent.phone.disk import Disk
from emotide_agent.phone.socket import Socket
from emotide_agent.phone.standins import InferenceSession
from emotide_agent.updates import trial
from emotide_agent.updates.parts import Parts

log = logging.getLogger(__name__)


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
            while pause := await self._fetch():
                await asyncio.sleep(pause)
            await self._disk.save()  # so that a trial that kills the tab is counted
            await self._check()
        except Exception as error:
            if not isinstance(error, ModelError):
                log.exception("release %d could not be checked", self.job.release.number)
            with self._turn() as core:
                core.updates.failed(error)

    async def _fetch(self) -> float:
        """Gives the seconds to wait before another try, or 0 once the parts are whole."""
        requests, answer = self._parts.fetch(self.job.release), None
        try:
            while True:
                with self._turn() as core:
                    if isinstance(answer, wire.Chunk):
                        core.updates.setback(None)
                    try:
                        request = requests.send(answer)
                    except StopIteration:
                        core.updates.fetched()
                        return 0
                answer = await self._socket.ask(request, core.sync.patience)
        except HubError as error:
            with self._turn() as core:
                return core.updates.setback(error)

    async def _check(self) -> None:
        release, result, old = self.job.release, trial.Result(), []
        # A runner of its own, which can be ended: WebAssembly's memory never shrinks, and a graph may hang.
        own, runner = InferenceSession.runner, await self._browser.startRunner()
        with self._turn() as core:
            model, reports, classes = core.tracker.model, core.tracker.reports, core.tracker.classes
            try:
                InferenceSession.runner = runner
                if release.parts:
                    result = trial.attempt(trial.Request(self._parts.paths(release), classes, reports))
            finally:
                InferenceSession.runner = own
                runner.close()
            if result.manifest and result.manifest.space == model.space and not release.rollback:
                old = trial.held_out(model, reports, classes)
            core.updates.checked(result.manifest, old, result.right if old else [])
