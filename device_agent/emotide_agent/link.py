"""The thread that empties the outbox into the hub, and brings back the desired state."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from emotide.errors import HubError
from emotide.protocol import wire
from emotide.protocol.channel import Channel
from emotide.protocol.sealing import Rejected
from emotide_agent.clock import Clock, zone_of
from emotide_agent.identity import Identity, forget, load_desired, save_desired
from emotide_agent.outbox import Outbox

log = logging.getLogger(__name__)
FIRST_PATIENCE, LAST_PATIENCE = 1.0, 30.0  # seconds; doubled at each silence, so a busy hub is not swamped
MOST_STEPS = 3


class Link:
    """One batch is in flight at a time. Only `drain`, `ask` and `farewell` wait for the network."""

    def __init__(self, state: Path, outbox: Outbox, clock: Clock, health: Callable[[], wire.Health]) -> None:
        self.identity = Identity.load(state)
        self.desired = self._saved = load_desired(state)
        self.last_contact: float | None = None  # Unix seconds, by the hub's clock
        self._state, self._outbox, self._clock, self._health = state, outbox, clock, health
        self._channel = Channel(self.identity.broker, self.identity.device, self.identity.seal(), self._news)
        self._thread = threading.Thread(target=self._work, name="link", daemon=True)
        self._changed = threading.Condition()
        self._syncing = threading.Lock()
        self._wanted, self._done = 1, 0  # syncs asked for, and the last of those that is complete
        self._closed = self._left = False
        self.lost = 0  # records that the hub never stored, once the outbox is wiped
        self._tried: int | None = None  # the desired version under which refused records were last offered
        self._reply: wire.Reply | None = None  # the last, while its turn is unspent
        self._steps = 0  # of the hub's clock, in this sync
        self._patience = FIRST_PATIENCE
        self._problem: str | None = None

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

    @property
    def problem(self) -> str | None:
        connection = self._channel.connection
        return self._problem if connection.ready.is_set() else connection.problem

    def hurry(self) -> int:
        with self._changed:
            self._wanted += 1
            self._changed.notify_all()
            return self._wanted

    def drain(self, timeout: float | None = None) -> bool:
        """Wait until the hub has stored or refused every record so far, or has ordered them erased."""
        wanted = self.hurry()
        with self._changed:
            return self._changed.wait_for(lambda: self._done >= wanted or self._erasing(), timeout)

    def ask(self, request: wire.ChunkRequest) -> wire.Answer:
        return self._channel.ask(request, self._patience)

    def farewell(self, timeout: float = 20) -> bool:
        """Wipe the outbox and tell the hub. Once the hub has heard, the device is no longer enrolled."""
        deadline = time.monotonic() + timeout
        self._left = True
        with self._syncing:
            if not self._outbox.wiped:
                self.lost = self._outbox.unsent + sum(self._outbox.refused().values())
            self._outbox.wipe()
        while self._channel.connection.ready.wait(deadline - time.monotonic()):
            with suppress(HubError):
                self._channel.ask(wire.Farewell(self.lost), 2)
                forget(self._state)
                return True
            if time.monotonic() > deadline:
                break
        return False

    def _erasing(self) -> bool:
        return self.desired.order == "erase"

    def _news(self, version: int | None) -> None:
        if version is None:
            self._patience = FIRST_PATIENCE
        if version is None or version > self.desired.version:
            self.hurry()

    def _work(self) -> None:
        ready = self._channel.connection.ready
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closed or (self._wanted > self._done and ready.is_set()),
                    self.desired.settings.sync_seconds,
                )
                if self._closed:
                    return
                wanted = self._wanted = max(self._wanted, self._done + 1)
            try:
                with self._syncing:
                    self._sync()
            except HubError as error:
                self._problem = str(error)
                self._patience = min(2 * self._patience, LAST_PATIENCE)
            except Exception as error:  # the thread must outlive whatever went wrong
                log.exception("sync failed")
                self._problem = f"sync failed: {error}"
                with self._changed:
                    self._changed.wait_for(lambda: self._closed, LAST_PATIENCE)
            else:
                with self._changed:
                    self._problem, self._done = None, wanted
                    self._changed.notify_all()

    def _sync(self) -> None:
        limit, self._steps = wire.MAX_RECORDS, 0
        while not (self._left or self._erasing()):
            if self._steps > MOST_STEPS:  # each would have records sent again, without end
                raise ValueError("the hub's clock keeps jumping: do its workers agree on the time?")
            if self._reply is None:
                self._exchange(wire.Hello(self.desired.version))
                continue
            if self._tried != self.desired.version:  # staff may have put right what the hub objected to
                self._tried = self.desired.version
                self._outbox.retry()
            unsent = self._outbox.unsent
            series = self._outbox.oldest(limit)
            batch = wire.Batch(
                epoch=self._reply.epoch,
                turn=self._reply.turn,
                run=self._outbox.run,
                version=self.desired.version,
                health=replace(self._health(), refused=self._outbox.refused(), zone=zone_of(self._clock)),
                unsent=max(0, unsent - sum(len(each.records) for each in series)),
                series=series,
            )
            try:
                settled = self._exchange(batch)
            except Rejected:
                if not series:
                    raise
                limit //= 2
                continue
            # After a change of desired state, one more batch tells the hub that it has arrived.
            if settled and not batch.unsent and batch.version == self.desired.version:
                return

    def _exchange(self, request: wire.Hello | wire.Batch) -> bool:
        """True where a batch was taken, and its reply leaves nothing to send again or to tell the hub."""
        self._reply = None
        boot, sent, began = self._clock.boot, self._clock.monotonic(), time.monotonic()
        reply = self._channel.ask(request, self._patience)
        if not isinstance(reply, wire.Reply):
            raise ValueError(f"the hub answered with {reply}")
        if reply.taken:
            self._patience = min(max(FIRST_PATIENCE, 4 * (time.monotonic() - began)), LAST_PATIENCE)
        redated = self._outbox.settle(reply, boot, sent, self._clock.monotonic())
        self._steps += redated
        self._reply, self.last_contact = reply, reply.now_ms / 1000
        desired = self.desired
        if reply.desired and reply.desired.version > desired.version:
            desired = reply.desired
        if desired is not self._saved:
            with suppress(OSError):  # on a full disk, again at the next reply
                save_desired(self._state, desired)
                self._saved = desired
        self.desired = desired
        return reply.taken and not (redated or reply.refused)
