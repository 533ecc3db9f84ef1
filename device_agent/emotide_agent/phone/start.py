"""From a link to a running agent. static/agent.js calls these, and shows the reason that one gives."""

import asyncio
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from emotide.errors import EmotideError, HubError
from emotide.language import _
from emotide.protocol import wire
from emotide.protocol.invite import Invite
from emotide_agent.phone.disk import Disk
from emotide_agent.phone.models import own_model
from emotide_agent.phone.socket import Socket
from emotide_agent.phone.tab import Tab
from emotide_agent.sync import identity

TRIES, PATIENCE = 10, 2.0  # to enrol; seconds for each


class Start:
    def __init__(self, browser: Any) -> None:
        self._browser, self._disk = browser, Disk(Path("/state"), browser.storage)

    async def load(self) -> None:
        await self._disk.load()

    @property
    def enrolled(self) -> bool:
        return (self._disk.path / identity.IDENTITY).exists()

    def objection(self, code: str) -> str | None:
        """Why this invite cannot be used here. It is not spent."""
        try:
            invite = Invite.parse(code)
            if not self.enrolled:
                own_model().check()
            elif identity.Identity.load(self._disk.path).device != invite.device:
                return _("this browser takes part under another invite already, so the new one was not used")
        except EmotideError as error:
            return str(error)
        return None

    async def enrol(self, code: str) -> str | None:
        invite, disk = Invite.parse(code), self._disk
        draft = identity.draft(invite, disk.path)
        await disk.save()
        if disk.full:
            return _("the browser has no room to store anything")
        try:
            with closing(Socket(self._browser, draft)) as socket:
                answer = await _introduce(socket, wire.Enrol(invite.secret))
            if isinstance(answer, wire.Refusal):
                return answer.reason
            identity.accept(draft, answer, disk.path)
        except EmotideError as error:
            return str(error)
        await disk.save()
        return None

    def run(self, left: bool, evicted: bool) -> Tab:
        return Tab(self._browser, self._disk, left=left, evicted=evicted)


async def _introduce(socket: Socket, request: wire.Enrol) -> wire.Answer:
    for _try in range(TRIES):
        with suppress(TimeoutError, HubError):
            await asyncio.wait_for(socket.ready.wait(), PATIENCE)
            return await socket.ask(request, PATIENCE)
    return await socket.ask(request, PATIENCE)
