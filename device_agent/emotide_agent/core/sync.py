"""The conversation with the hub. A host sends each `request`, then calls `answer` or `fail`."""

from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec.structs import replace

from emotide.errors import HubError
from emotide.protocol import wire
from emotide.protocol.envelope import Rejected
from emotide_agent.core.outbox import Outbox
from emotide_agent.core.storage import DESIRED, Store
from emotide_agent.core.time import Time

FIRST_PATIENCE, LAST_PATIENCE = 1.0, 30.0  # seconds; doubled at each silence, so a busy hub is not swamped
MOST_STEPS = 3  # of the hub's clock in one sync; each has records sent again


class _Saved(msgspec.Struct):
    desired: wire.Desired
    format: Literal[1, 2] = 1  # an agent that wrote 1 left out what it did not know, such as the plan


def _load(store: Store) -> _Saved:
    """Where it is lost or damaged, the device stops until the hub has said again what it wants."""
    saved = store.load(DESIRED, msgspec.json.Decoder(_Saved).decode)
    return saved or _Saved(wire.Desired(0, "stop", wire.Settings()))


def load_desired(store: Store) -> wire.Desired:
    return _load(store).desired


def save_desired(store: Store, desired: wire.Desired) -> bool:
    return store.save(DESIRED, msgspec.json.encode(_Saved(desired, 2)))


class Sync:
    """One request is in flight at a time. A host calls `hurry` after `sync_seconds` with nothing `due`."""

    def __init__(self, store: Store, outbox: Outbox, time: Time) -> None:
        saved = _load(store)
        self.desired, self._whole = saved.desired, saved.format == 2
        self.health: Callable[[], wire.Health] = wire.Health  # measured for each batch
        self.contribution: wire.Contribution | None = None
        self.wanted, self.done = 1, 0  # syncs asked for, and the last of those that is complete
        self.patience = FIRST_PATIENCE  # seconds to wait for an answer
        self.problem: str | None = None
        self.gone = False  # the hub has heard the farewell, so the host must forget its identity
        self._store, self._outbox, self._time = store, outbox, time
        self._farewell: wire.Farewell | None = None
        self._giving: object = None  # the last batch's contribution, with what could make the hub drop it
        self._given = False  # the hub has taken a batch with that
        self._tried: int | None = None  # the desired version under which refused records were last offered
        self._reply: wire.Reply | None = None  # the last, while its turn is unspent
        self._limit, self._steps = wire.MAX_RECORDS, 0

    @property
    def due(self) -> bool:
        if self._farewell:
            return not self.gone
        return self.wanted > self.done and self.desired.order != "erase"

    @property
    def leaving(self) -> bool:
        return self._farewell is not None

    @property
    def _held(self) -> int:
        """The version that the hub need not send again."""
        return self.desired.version if self._whole else max(0, self.desired.version - 1)

    def hurry(self) -> int:
        self.wanted += 1
        return self.wanted

    def notice(self, version: int | None) -> None:
        """The hub announces a version of the desired state or, with None, a connection has been made."""
        if version is None:
            self.patience = FIRST_PATIENCE
        if version is None or version > self.desired.version:
            self.hurry()

    def leave(self) -> None:
        """Wipe the device, and then tell the hub."""
        lost = self._outbox.unsent + sum(self._outbox.refused().values())
        self._farewell = self._farewell or wire.Farewell(lost)
        self._store.wipe()
        self._outbox.wipe()
        self.hurry()

    def request(self) -> wire.Request:
        """The next, while one is `due`."""
        reply, self._reply = self._reply, None
        self._sent, self._goal = self._time.reading, self.wanted
        self._request: wire.Request = self._farewell or (
            self._batch(reply) if reply else wire.Hello(self._held)
        )
        return self._request

    def answer(self, reply: wire.Answer) -> None:
        """Raises ValueError for one that makes no sense, which the host passes to `fail`."""
        if self._farewell:
            self.gone = self._request is self._farewell
            return
        if not isinstance(reply, wire.Reply):
            raise ValueError(f"the hub answered with {reply}")
        if reply.taken:
            self._given = True
            took = self._time.monotonic - self._sent.monotonic
            self.patience = min(max(FIRST_PATIENCE, 4 * took), LAST_PATIENCE)
        redated = self._outbox.settle(reply, self._sent.boot, self._sent.monotonic, self._time.monotonic)
        if reply.desired and reply.desired.version > self._held:
            # The hub forgets an erased wearer's language, though they have yet to read of the erasure.
            spoken = self.desired if reply.desired.order == "erase" else reply.desired
            self.desired, self._whole = replace(reply.desired, catalogue=spoken.catalogue), True
            save_desired(self._store, self.desired)
        self._reply, self._steps, batch = reply, self._steps + redated, self._request
        if self._steps > MOST_STEPS:
            raise ValueError("the hub's clock keeps jumping: do its workers agree on the time?")
        settled = reply.taken and not (redated or reply.refused)
        # After a change of desired state, one more batch tells the hub that it has arrived.
        if (
            settled
            and isinstance(batch, wire.Batch)
            and (batch.unsent, batch.version) == (0, self.desired.version)
        ):
            self.done, self.problem, self._limit, self._steps = self._goal, None, wire.MAX_RECORDS, 0

    def fail(self, error: Exception) -> float:
        """The request could not be sent or was not answered. Gives the seconds to wait before the next."""
        if isinstance(error, Rejected) and self._limit > 1:  # too large for one message
            self._limit //= 2
            return 0
        self._limit, self._steps = wire.MAX_RECORDS, 0
        if isinstance(error, HubError):
            self.problem, self.patience = str(error), min(2 * self.patience, LAST_PATIENCE)
            return 0
        self.problem = f"sync failed: {error}"
        return LAST_PATIENCE

    def _batch(self, reply: wire.Reply) -> wire.Batch:
        if self._tried != self.desired.version:  # staff may have put right what the hub objected to
            self._tried = self.desired.version
            self._outbox.retry()
        giving = reply.epoch, self.desired.version, self.contribution
        if giving != self._giving:
            self._giving, self._given = giving, False
        series = self._outbox.oldest(self._limit)
        return wire.Batch(
            epoch=reply.epoch,
            turn=reply.turn,
            run=self._outbox.run,
            version=self.desired.version,
            health=replace(
                self.health(),
                refused=self._outbox.refused(),
                zone=self._time.zone,
                contributes=self.contribution is not None,
            ),
            unsent=max(0, self._outbox.unsent - sum(len(each.records) for each in series)),
            series=series,
            contribution=None if self._given else self.contribution,
        )
