"""What the hub does unasked: keeping the broker's logins up to date, nudging devices, watching roll-outs."""

import itertools
import logging
import queue
import re
import secrets
import threading
import time
from contextlib import suppress
from typing import Any

import msgspec
from sqlalchemy import Double, bindparam, case, select

from emotide.protocol import wire
from emotide.protocol.broker import down_topic
from emotide.protocol.mqtt import Connection
from emotide_hub.enrolment import logins
from emotide_hub.release import contributions, rollout
from emotide_hub.store import scratch
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import devices
from emotide_hub.sync.ingest import seal_for

log = logging.getLogger(__name__)
PERIOD, PATIENCE, RETRY = 0.5, 20.0, 10.0  # seconds
AT_ONCE = 20  # devices; Mosquitto rewrites its whole file of logins at each change
_HARMLESS = re.compile("already exists|not found")
# A device that has changed in the meantime is due again at once.
_UNCHANGED = (devices.c.version == bindparam("was_version")) & (devices.c.turn == bindparam("was_turn"))
_RESCHEDULE = (
    devices.update()
    .where(devices.c.id == bindparam("device"))
    .values(due_at=case((_UNCHANGED, bindparam("next", type_=Double)), else_=0.0))
)


class _Response(msgspec.Struct, rename="camel"):
    correlation_data: str | None = None
    error: str | None = None


class _Responses(msgspec.Struct):
    responses: list[_Response]


class Housekeeping:
    """Works from `devices.due_at`, so a change by any process is carried out by whichever worker runs."""

    def __init__(self, hub: Hub, connection: Connection) -> None:
        self._hub, self._connection = hub, connection
        self._heard: queue.Queue[bytes] = queue.Queue(maxsize=100)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._work, name="housekeeping", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self.hear(b"")
        self._thread.join()

    def hear(self, payload: bytes) -> None:
        with suppress(queue.Full):
            self._heard.put_nowait(payload)

    def _work(self) -> None:
        for tick in itertools.count():
            if self._stopped.wait(PERIOD):
                return
            try:
                scratch.sweep(self._hub.data)
                if tick % 4 == 0:
                    contributions.sweep(self._hub)
                if tick % 4 == 0 and self._connection.ready.is_set():
                    rollout.review(self._hub)
                while self._connection.ready.is_set() and not self._stopped.is_set() and self._run():
                    pass
            except Exception:
                log.exception("housekeeping is put off")
                self._stopped.wait(PATIENCE)

    def _run(self) -> bool:
        """Whether there may be more to do."""
        hub, now = self._hub, self._hub.now()
        with hub.read() as connection:
            query = select(devices).where(devices.c.due_at <= now).order_by(devices.c.due_at).limit(AT_ONCE)
            due = connection.execute(query).all()
        for device in due:
            if device.public_key is not None and device.seen_version < device.version:
                nudge = seal_for(hub.key, device.public_key).answer(wire.Nudge(device.version))
                self._connection.publish(down_topic(device.name), nudge)
        plans = {device.name: logins.plan(device, now) for device in due}
        if not due:
            return False
        steps = (step for name, (wanted, _) in plans.items() for step in logins.commands(hub, name, wanted))
        done = not hub.config.issues_logins or self._command(list(steps))
        changes = [
            {
                "device": device.id,
                "was_version": device.version,
                "was_turn": device.turn,
                "next": plans[device.name][1] if done else now + RETRY,
            }
            for device in sorted(due, key=lambda device: (device.participant, device.id))
        ]
        with hub.write() as connection:
            connection.execute(_RESCHEDULE, changes)
        return True

    def _command(self, steps: list[dict[str, Any]]) -> bool:
        mark = secrets.token_hex(8)  # every worker hears every response
        commands = [step | {"correlationData": mark} for step in steps]
        self._connection.publish(logins.CONTROL, msgspec.json.encode({"commands": commands}))
        deadline = time.monotonic() + PATIENCE
        while (left := deadline - time.monotonic()) > 0 and not self._stopped.is_set():
            with suppress(queue.Empty, msgspec.DecodeError):
                responses = msgspec.json.decode(self._heard.get(timeout=left), type=_Responses).responses
                if any(response.correlation_data == mark for response in responses):
                    errors = {
                        each.error for each in responses if each.error and not _HARMLESS.search(each.error)
                    }
                    if errors:
                        log.warning("the broker did not make every login: %s", ", ".join(errors))
                    return not errors
        if not self._stopped.is_set():
            log.warning(
                "the broker makes no logins for devices: let the hub's login use Mosquitto's dynamic "
                "security plugin, or give devices one to share with 'emotide hub init --device-broker'"
            )
        return False
