"""From a signed release to one that has passed its checks, on a thread beside the listening."""

import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import TypeVar

from emotide.bundle import archive
from emotide.bundle.manifest import Manifest
from emotide.errors import HubError, InputError, ModelError
from emotide.model import Model
from emotide.protocol import wire
from emotide.protocol.signing import Release
from emotide.state import Report
from emotide_agent.release_parts import Parts
from emotide_agent.release_probe import probe
from emotide_agent.release_trial import Request, held_out

log = logging.getLogger(__name__)
FIRST_PAUSE, LAST_PAUSE = 0.5, 60.0  # seconds before trying again
CHANCE = 0.01  # below which a loss on the wearer's reports is not put down to luck
LONGEST_REASON = 200  # characters; it travels in every heartbeat

T = TypeVar("T")
Taught = tuple[Model, list[Report], tuple[str, ...]]  # the model in use, the self-reports, the classes


def check_parts(release: Release) -> None:
    """Before a byte is fetched."""
    if sum(part.size for part in release.parts.values()) > archive.LARGEST:
        raise InputError(f"it is over {archive.LARGEST >> 20} MB")
    if strange := sorted(release.parts.keys() - archive.PARTS):
        raise InputError(f"it holds an unexpected part, {strange[0][:80]!r}")


def brief(reason: object) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in str(reason)).split())[:LONGEST_REASON]


class Job:
    """The agent's loop reads `outcome`, and lets the checks begin once it has noted that they will."""

    def __init__(
        self, release: Release, parts: Parts, ask: Callable[[wire.ChunkRequest], wire.Answer]
    ) -> None:
        self.release = release
        self.outcome = wire.Outcome(release.number, "downloading")
        self.manifest: Manifest | None = None
        self.passed = False
        self.setbacks = 0  # in a row
        self._parts, self._ask = parts, ask
        self._taught: Taught | None = None
        self._cancelled, self._allowed = threading.Event(), threading.Event()
        self._disk = threading.Lock()  # held while the job may write; waiting for the hub does not count
        threading.Thread(target=self._work, name="release", daemon=True).start()

    @property
    def fetched(self) -> bool:
        return self.outcome.state == "checking" and self._taught is None

    def check(self, taught: Taught) -> None:
        self._taught = taught
        self._allowed.set()

    def cancel(self) -> None:
        """When it returns, nothing more is written, and no trial runs."""
        self._cancelled.set()
        self._allowed.set()
        with self._disk:
            pass

    def _work(self) -> None:
        number = self.release.number
        try:
            self._persist(self._fetch)
            self.outcome = wire.Outcome(number, "checking")
            self._allowed.wait()
            self._compare()
        except CancelledError:
            pass
        except Exception as error:
            if not isinstance(error, ModelError):
                log.exception("release %d could not be checked", number)
            self.outcome = wire.Outcome(number, "refused", brief(error))

    def _persist(self, work: Callable[[], T]) -> T:
        """A lost link or a full disk says nothing against the release."""
        while True:
            try:
                with self._disk:
                    self._go_on()
                    return work()
            except (HubError, OSError) as error:
                self.outcome = wire.Outcome(self.release.number, self.outcome.state, brief(error))
                self.setbacks += 1
                self._cancelled.wait(min(FIRST_PAUSE * 2 ** min(self.setbacks - 1, 10), LAST_PAUSE))

    def _go_on(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError

    def _fetch(self) -> None:
        for name, part in self.release.parts.items():
            self._go_on()
            self._parts.fetch(name, part, self._chunk)

    def _chunk(self, request: wire.ChunkRequest) -> wire.Answer:
        self._disk.release()
        try:
            answer = self._ask(request)
        finally:
            self._disk.acquire()
        self._go_on()
        if isinstance(answer, wire.Chunk):
            self.outcome, self.setbacks = wire.Outcome(self.release.number, "downloading"), 0
        return answer

    def _compare(self) -> None:
        assert self._taught is not None
        model, reports, classes = self._taught
        if self.release.parts:
            paths = {name: str(self._parts.path(part)) for name, part in self.release.parts.items()}
            result = self._persist(lambda: probe(Request(paths, classes, reports), self._cancelled))
            self.manifest = result.manifest
            if result.manifest and result.manifest.space == model.space and not self.release.rollback:
                self.outcome = _judge(self.release.number, held_out(model, reports, classes), result.right)
        self.passed = self.outcome.state != "refused"


def _judge(number: int, old: list[bool], new: list[bool]) -> wire.Outcome:
    """A sign test on the reports that just one of the two models gets right."""
    lost = sum(a and not b for a, b in zip(old, new, strict=True))
    gained = lost + sum(new) - sum(old)
    chance = sum(math.comb(lost + gained, count) for count in range(gained + 1)) / 2 ** (lost + gained)
    if chance >= CHANCE:
        return wire.Outcome(number, "checking", None, len(old), sum(old), sum(new))
    reason = f"it is worse for this wearer: {sum(new)} of {len(old)} self-reports right, against {sum(old)}"
    return wire.Outcome(number, "refused", reason, len(old), sum(old), sum(new))
