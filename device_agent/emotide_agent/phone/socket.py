"""Sealed questions to the hub and their answers, over MQTT on a WebSocket."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pyodide.ffi import create_proxy, to_js

from emotide.errors import HubError
from emotide.language import _
from emotide.protocol import wire
from emotide.protocol.broker import down_topic, up_topic
from emotide.protocol.envelope import Envelope, Rejected, allowance
from emotide_agent.phone.sodium import Seal
from emotide_agent.sync.identity import Identity

OUT_OF_REACH = _("the hub is out of reach")


class Socket:
    """As `protocol.channel.Channel`, for an event loop."""

    def __init__(
        self, browser: Any, identity: Identity, on_news: Callable[[int | None], None] = lambda _: None
    ) -> None:
        self.ready, self.problem = asyncio.Event(), OUT_OF_REACH
        self._seal, self._on_news = Seal(browser.sodium, identity), on_news
        self._waiting: dict[bytes, asyncio.Queue[wire.Answer | None]] = {}
        self._topic, broker = up_topic(identity.device), identity.broker
        callbacks = create_proxy(self._received), create_proxy(self._changed)
        self._client = browser.connect(
            broker.username, broker.password, down_topic(identity.device), *callbacks
        )

    def close(self) -> None:
        self._client.close()

    async def ask(self, request: wire.Request, patience: float) -> wire.Answer:
        payload = self._seal.request(request)
        nonce, answer = Envelope.parse(payload).nonce, None
        answers = self._waiting[nonce] = asyncio.Queue()
        try:
            if self.ready.is_set():
                self._client.publish(self._topic, to_js(payload))
                answer = await asyncio.wait_for(answers.get(), patience + allowance(request, payload))
        except TimeoutError:
            raise HubError(_("the broker is in reach, but the hub does not answer")) from None
        finally:
            del self._waiting[nonce]
        if answer is None:
            raise HubError(self.problem)
        return answer

    def _received(self, payload: Any) -> None:
        with suppress(Rejected):
            nonce, answer = self._seal.open_answer(Envelope.parse(payload.to_bytes()))
            if isinstance(answer, wire.Nudge):
                self._on_news(answer.version)
            elif answers := self._waiting.get(nonce):
                answers.put_nowait(answer)

    def _changed(self, ready: bool, refusal: str) -> None:
        if ready:
            self.ready.set()
            return self._on_news(None)
        self.ready.clear()
        self.problem = refusal or OUT_OF_REACH
        for answers in self._waiting.values():
            answers.put_nowait(None)
