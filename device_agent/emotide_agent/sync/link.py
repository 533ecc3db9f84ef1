"""The thread that carries the core's requests to the hub, and brings back the answers."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from emotide.protocol import wire
from emotide.protocol.channel import Channel
from emotide_agent.core.device import Device
from emotide_agent.core.sync import Sync
from emotide_agent.sync.identity import Identity, forget
from emotide_agent.system.clock import Clock, read

log = logging.getLogger(__name__)


class Link:
    """Only `drain`, `ask` and `farewell` wait for the network. Call those outside a turn."""

    def __init__(self, state: Path, device: Device, clock: Clock) -> None:
        self.identity = Identity.load(state)
        self._state, self._device, self._sync, self._clock = state, device, device.sync, clock
        self._channel = Channel(self.identity.broker, self.identity.device, self.identity.seal(), self._news)
        self._connected = self._channel.connection.ready
        self._thread = threading.Thread(target=self._work, name="link", daemon=True)
        self._changed = threading.Condition()
        self._closed = False

    def __enter__(self) -> Self:
        self._channel.__enter__()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._channel.__exit__()
        self._thread.join()

    @contextmanager
    def turn(self) -> Iterator[Sync]:
        """The device, to this thread alone, and with the time brought up to date."""
        with self._changed:
            sync = self._sync
            before = sync.wanted, sync.done, sync.due
            self._device.time.set(read(self._clock))
            yield sync
            if before != (sync.wanted, sync.done, sync.due):
                self._changed.notify_all()

    @property
    def desired(self) -> wire.Desired:
        return self._sync.desired

    @property
    def problem(self) -> str | None:
        return self._sync.problem if self._connected.is_set() else self._channel.connection.problem

    def drain(self, timeout: float | None = None) -> bool:
        """Wait until the hub has stored or refused every record so far, or has ordered them erased."""
        with self.turn() as sync:
            wanted = sync.hurry()
        with self._changed:
            return self._changed.wait_for(
                lambda: sync.done >= wanted or sync.desired.order == "erase", timeout
            )

    def ask(self, request: wire.ChunkRequest) -> wire.Answer:
        return self._channel.ask(request, self._sync.patience)

    def farewell(self, timeout: float = 20) -> bool:
        """Wipe the device and tell the hub. Once the hub has heard, the device is no longer enrolled."""
        with self.turn() as sync:
            sync.leave()
        with self._changed:
            if gone := self._changed.wait_for(lambda: sync.gone, timeout):
                forget(self._state)
        return gone

    def _news(self, version: int | None) -> None:
        with self.turn() as sync:
            sync.notice(version)

    def _work(self) -> None:
        sync = self._sync
        while True:
            with self._changed:
                if not self._changed.wait_for(
                    lambda: self._closed or (sync.due and self._connected.is_set()),
                    sync.desired.settings.sync_seconds,
                ):
                    sync.hurry()
                    continue
                if self._closed:
                    return
            try:
                with self.turn():
                    request = sync.request()
                answer = self._channel.ask(request, sync.patience)
                with self.turn():
                    sync.answer(answer)
            except Exception as error:  # the thread must outlive whatever went wrong
                with self._changed:
                    if pause := sync.fail(error):
                        log.exception("sync failed")
                        self._changed.wait_for(lambda: self._closed, pause)
