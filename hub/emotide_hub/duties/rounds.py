"""The thread that does the duties. It is apart from ingest, which must never wait for a mail server."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from emotide.errors import HubError
from emotide_hub.duties import digest, retention
from emotide_hub.enrolment import consents
from emotide_hub.store import ledger
from emotide_hub.store.hub import Hub
from emotide_hub.store.uptime import Stopwatch

log = logging.getLogger(__name__)
PERIOD = 60.0  # seconds
MAIL_REST = 900.0  # after a failure, since servers lock out a login that keeps failing


class Rounds:
    """Retention is left to workers with `pages`, since a warning counts only while someone can see it."""

    def __init__(self, hub: Hub, *, pages: bool, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._hub, self._pages, self._monotonic = hub, pages, monotonic
        self._stopwatch, self._stopped = Stopwatch(hub, monotonic), threading.Event()
        self._thread = threading.Thread(target=self._work, name="duties", daemon=True)
        self._mail_at = monotonic()
        self.mail_problem: str | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()

    def go(self) -> None:
        if self._pages:
            self._stopwatch.lap()
            retention.renew_warnings(self._hub)
            while not self._stopped.is_set() and retention.erase_next(self._hub):
                pass
        if self._monotonic() >= self._mail_at:
            try:
                digest.send_due(self._hub)
                self.mail_problem = None
            except HubError as error:
                log.error("digests are put off, since %s", error)
                self.mail_problem, self._mail_at = str(error), self._monotonic() + MAIL_REST

    def _work(self) -> None:
        _attempt(self._salvage)
        while not self._stopped.is_set():
            _attempt(self.go)
            self._stopped.wait(PERIOD)

    def _salvage(self) -> None:
        found = consents.noted(ledger.read([ledger.path_in(self._hub.data, self._hub.fleet)]))
        with self._hub.write() as connection:
            consents.salvage(connection, found)


def _attempt(duty: Callable[[], None]) -> None:
    try:
        duty()
    except Exception:
        log.exception("the hub's duties are put off")
