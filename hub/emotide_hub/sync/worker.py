"""The hub's end of the broker connection."""

import logging
import queue
import threading
from typing import Self

import msgspec
from sqlalchemy.exc import SQLAlchemyError

from emotide.protocol import wire
from emotide.protocol.broker import down_topic, up_topic
from emotide.protocol.mqtt import Connection
from emotide_hub.enrolment import logins
from emotide_hub.store.database import is_postgres, outage
from emotide_hub.store.hub import Hub
from emotide_hub.sync import ingest
from emotide_hub.sync.housekeeping import Housekeeping

log = logging.getLogger(__name__)
MAX_WAITING = 20_000  # messages
MAX_WAITING_BYTES = 64_000_000
GROUP, GROUP_BYTES = 256, 200_000  # what one transaction takes at most


class Worker:
    """Whatever waits while one transaction commits goes into the next, so commits get rarer under load."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._waiting: queue.Queue[ingest.Message | None] = queue.Queue()
        self._bytes_in = self._bytes_out = 0
        topic = up_topic("+")
        if hub.config.broker and is_postgres(hub.engine):
            topic = f"$share/{hub.fleet}/{topic}"
        topics, greeting = [topic], None
        if hub.config.issues_logins:
            topics.append(logins.RESPONSES)
            greeting = logins.CONTROL, msgspec.json.encode({"commands": logins.own_rights(topic)})
        self.connection = Connection(
            hub.config.for_hub(), topics, self._received, self._changed, greeting=greeting
        )
        self._said: str | None = None
        self._housekeeping = Housekeeping(hub, self.connection)
        self._thread = threading.Thread(target=self._work, name="ingest", daemon=True)
        self._closed = False

    def __enter__(self) -> Self:
        self.connection.start()
        self._thread.start()
        self._housekeeping.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._waiting.put(None)
        self._thread.join()
        self._housekeeping.stop()
        self.connection.close()

    def problem(self) -> str | None:
        """What keeps the hub from hearing all that it should."""
        return self.connection.refusal if self.connection.ready.is_set() else self.connection.problem

    def _changed(self, ready: bool) -> None:
        said, self._said = self._said, self.problem()
        if self._said not in (None, said) and not self._closed:
            log.error("%s; %s", self._said, "new devices cannot enrol" if ready else "no records come in")

    def _received(self, topic: str, payload: bytes) -> None:
        if topic == logins.RESPONSES:
            self._housekeeping.hear(payload)
        elif self._waiting.qsize() < MAX_WAITING and self._bytes_in - self._bytes_out < MAX_WAITING_BYTES:
            payload = payload[: wire.MAX_MESSAGE + 1]  # enough to be refused as oversized
            self._bytes_in += len(payload)
            self._waiting.put((topic.rpartition("/")[2], payload))
        # Otherwise it is dropped, and its sender tries again more slowly.

    def _work(self) -> None:
        while not self._closed:
            group, size = [], 0
            while message := self._waiting.get():
                group.append(message)
                size += len(message[1])
                if self._waiting.empty() or len(group) >= GROUP or size >= GROUP_BYTES:
                    break
            self._bytes_out += size
            if group:
                self._answer(group)

    def _answer(self, group: list[ingest.Message]) -> None:
        try:
            answers = ingest.handle(self._hub, group)
        except Exception as error:
            if cause := outage(error):
                log.error("devices will send again, since %s", cause)
            elif len(group) == 1:
                log.exception(
                    "a message from %.20r could not be stored; its device will send it again", group[0][0]
                )
            elif self._database_answers():
                # One message must not hold up the others.
                self._answer(group[: len(group) // 2])
                self._answer(group[len(group) // 2 :])
            return
        for device, payload in answers:
            self.connection.publish(down_topic(device), payload)

    def _database_answers(self) -> bool:
        try:
            with self._hub.write():
                return not self._closed
        except SQLAlchemyError as error:
            log.warning("the database is out of reach; devices will send again: %s", error)
            return False
