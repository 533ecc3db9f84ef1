"""A device's sealed questions to its hub, and their answers."""

import queue
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from emotide.errors import HubError
from emotide.protocol import wire
from emotide.protocol.broker import Broker, down_topic, up_topic
from emotide.protocol.envelope import Envelope, Rejected, Sealer, allowance
from emotide.protocol.mqtt import Connection


class Channel:
    """`on_news` gets the version that the hub announces, or None on each new connection."""

    def __init__(
        self,
        broker: Broker,
        device: str,
        seal: Sealer,
        on_news: Callable[[int | None], None] = lambda _: None,
    ) -> None:
        self._device, self._seal, self._on_news = device, seal, on_news
        self._waiting: dict[bytes, queue.SimpleQueue[wire.Answer | None]] = {}
        # A device learns the date from its hub, so a certificate's dates must not keep it from asking.
        self.connection = Connection(
            broker, [down_topic(device)], self._received, self._changed, knows_the_date=False
        )

    def __enter__(self) -> Self:
        self.connection.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def ask(self, request: wire.Request, patience: float) -> wire.Answer:
        """Send once, and wait `patience` seconds beyond what the bytes may take on a slow link."""
        payload = self._seal.request(request)
        nonce = Envelope.parse(payload).nonce
        answers = self._waiting[nonce] = queue.SimpleQueue()
        try:
            answer = None
            if self.connection.ready.is_set():
                self.connection.publish(up_topic(self._device), payload)
                answer = answers.get(timeout=patience + allowance(request, payload))
        except queue.Empty:
            raise HubError("the broker is in reach, but the hub does not answer") from None
        finally:
            del self._waiting[nonce]
        if answer is None:
            raise HubError(self.connection.problem)
        return answer

    def _received(self, _topic: str, payload: bytes) -> None:
        with suppress(Rejected):
            nonce, answer = self._seal.open_answer(Envelope.parse(payload))
            if isinstance(answer, wire.Nudge):
                self._on_news(answer.version)
            elif answers := self._waiting.get(nonce):
                answers.put(answer)

    def _changed(self, ready: bool) -> None:
        if ready:
            self._on_news(None)
        else:
            for answers in list(self._waiting.values()):
                answers.put(None)
