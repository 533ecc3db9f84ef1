"""Sealed requests in, one transaction, sealed answers out. Nothing is kept between transactions."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from nacl.public import PrivateKey
from sqlalchemy import Connection, Row, Table, bindparam, select

from emotide.protocol import wire
from emotide.protocol.sealing import Envelope, Rejected, Seal
from emotide.protocol.zones import by_name
from emotide_hub.enrolment import devices, languages, logins, participants, redeem, studies, zones
from emotide_hub.questionnaires import plans
from emotide_hub.release import contributions, offers
from emotide_hub.store import ledger, schema
from emotide_hub.store.database import drop_traces, insert
from emotide_hub.store.hub import Hub
from emotide_hub.sync.admission import Admitted, admit
from emotide_hub.sync.records import Records, mark_uncertain

Message = tuple[str, bytes]  # a device's name, and a payload
_NAME = re.compile(r"[0-9a-f]{16}")
_people, _devices = schema.participants.c, schema.devices.c
_SENDERS = (
    select(schema.devices, *_people["study", "ends_at", "withdrawn_at", "zone", "utc_offset", "language"])
    .join(schema.participants)
    .where(_devices.name.in_(bindparam("names", expanding=True)))
    .order_by(_devices.participant, _devices.id)
    .with_for_update(key_share=True)
)
_CONTACT = schema.devices.update().where(_devices.id == bindparam("device"))


def handle(hub: Hub, messages: Sequence[Message]) -> list[Message]:
    """The answers, which may be sent because what they acknowledge is committed."""
    answers, taken_back = [], False
    with hub.write() as connection:
        refused: Counter[tuple[int, str]] = Counter()
        while messages:
            current = _Round(hub, connection, refused)
            messages = current.run(messages)
            answers += current.answers
            taken_back |= current.taken_back or schema.tombstones in current.stored
        _count_refusals(connection, refused, hub.now())
    if taken_back:
        drop_traces(hub.engine)
    return answers


def _count_refusals(connection: Connection, refused: Counter[tuple[int, str]], now: float) -> None:
    for (device, reason), count in sorted(refused.items()):
        statement = insert(connection, schema.refusals).values(
            device=device, reason=reason, count=count, last_at=now
        )
        changes = {"count": schema.refusals.c["count"] + count, "last_at": now}
        connection.execute(statement.on_conflict_do_update(index_elements=["device", "reason"], set_=changes))


@functools.lru_cache(maxsize=50_000)
def seal_for(hub_key: PrivateKey, device_key: bytes) -> Seal:
    return Seal(hub_key, device_key)


class _Round:
    """Messages from several devices, of which at most one each changes anything."""

    def __init__(self, hub: Hub, connection: Connection, refused: Counter[tuple[int, str]]) -> None:
        self.hub, self.connection, self.refused = hub, connection, refused
        self.now = hub.now()
        self.answers: list[Message] = []
        self.changed: set[int] = set()
        self.taken_back = False  # a contribution
        self.records = Records()
        self.stored: dict[Table, list[dict[str, Any]]] = {}
        self.contacts: list[dict[str, Any]] = []
        self.settings_of = functools.cache(functools.partial(studies.settings_of, connection))

    @functools.cached_property
    def epoch(self) -> int:
        return self.connection.execute(select(schema.fleet.c.epoch)).scalar_one()

    def run(self, messages: Sequence[Message]) -> list[Message]:
        """Give back the messages that must wait to see what an earlier one from their device did."""
        names = {name for name, _ in messages if _NAME.fullmatch(name)}
        senders = {
            device.name: device for device in self.connection.execute(_SENDERS, {"names": list(names)})
        }
        later = []
        for name, payload in messages:
            if (device := senders.get(name)) is None:
                self.refused[0, "unknown"] += 1
            elif device.id in self.changed:
                later.append((name, payload))
            else:
                try:
                    self.answers.append((name, self._answer(device, payload)))
                except Rejected as rejection:
                    self.refused[device.id, rejection.reason] += 1
        if self.contacts:
            self.connection.execute(_CONTACT, self.contacts)
        self.stored = self.records.store(self.connection)
        for row in self.stored.get(schema.withdrawals, ()):
            participants.take_withdrawal(self.hub, self.connection, row)
        return later

    def _answer(self, device: Row[Any], payload: bytes) -> bytes:
        envelope = Envelope.parse(payload)
        key = envelope.sender_key or device.public_key
        if key is None:
            raise Rejected("forged")
        seal = seal_for(self.hub.key, key) if key == device.public_key else Seal(self.hub.key, key)
        request = seal.open_request(envelope)
        answer: wire.Answer
        if isinstance(request, wire.Enrol):
            answer = self._enrol(device, key, request)
        elif key != device.public_key:
            raise Rejected("forged")
        elif isinstance(request, wire.Farewell):
            answer = self._farewell(device, request)
        elif device.revoked_at is not None:
            self.refused[device.id, "revoked"] += 1
            if isinstance(request, wire.ChunkRequest):
                answer = wire.Refusal("revoked")
            else:
                answer = self._reply(device, request.version)  # which orders it to erase
        elif isinstance(request, wire.ChunkRequest):
            answer = offers.chunk(self.connection, request)
        elif isinstance(request, wire.Hello):
            answer = self._reply(device, request.version)
        else:
            answer = self._batch(device, request)
        return seal.answer(answer, envelope.nonce)

    def _enrol(self, device: Row[Any], key: bytes, request: wire.Enrol) -> wire.Answer:
        if reason := redeem.enrol(self.hub, self.connection, device, key, request):
            self.refused[device.id, "invite"] += 1
            return wire.Refusal(reason)
        self.changed.add(device.id)
        password = logins.password(self.hub, device.name) if self.hub.config.issues_logins else None
        return wire.Welcome(password, self._desired(device, device.version))

    def _farewell(self, device: Row[Any], farewell: wire.Farewell) -> wire.Reply:
        if device.wiped_at is None:
            devices.stop(self.connection, _devices.id == device.id, self.now)
            self._update(device, wiped_at=self.now, last_contact=self.now, unsent=farewell.lost)
            ledger.note(self.hub, self.connection, device.participant)
        return wire.Reply(round(self.now * 1000), self.epoch, device.turn, False, [], [], None)

    def _batch(self, device: Row[Any], batch: wire.Batch) -> wire.Reply:
        if (batch.epoch, batch.turn) != (self.epoch, device.turn):
            if batch.epoch == self.epoch:
                self.refused[device.id, "replayed"] += 1
            return self._reply(device, batch.version)
        if sum(len(series.records) for series in batch.series) > wire.MAX_RECORDS:
            raise Rejected("oversized")

        stored, refused, reasons = [], [], []
        latest: Admitted | None = None
        for id, verdict in admit(batch, device, self.now):
            if isinstance(verdict, str):
                refused.append(id)
                reasons.append(verdict)
                self.refused[device.id, verdict] += 1
            else:
                stored.append(id)
                self.records.add(device.participant, device.id, id, *verdict)
                if latest is None or verdict.start_ms >= latest.start_ms:
                    latest = verdict

        if refused:
            redated = {
                wire.record_id(s.run, each.number) for s in batch.series if s.redated for each in s.records
            }
            mark_uncertain(self.connection, device.id, redated.intersection(refused))
        device = self._follow_zone(device, batch.health.zone, latest)
        if device.run is None:
            self._update(device, due_at=0)  # the invite's login can go
        if batch.health.release != offers.status_of(device):
            offers.observe(self.connection, device, batch.health.release)
        self.taken_back |= contributions.take(self.connection, device, batch, self.now)
        self.changed.add(device.id)
        self.contacts.append(
            {
                "device": device.id,
                "turn": device.turn + 1,
                "run": batch.run,
                "previous_run": device.previous_run if batch.run == device.run else device.run,
                # A run that has ended takes no more turns, so one that comes back was running all along.
                "twin_at": self.now if batch.run == device.previous_run else device.twin_at,
                "last_contact": self.now,
                "seen_version": batch.version,
                "unsent": batch.unsent,
                "health": msgspec.msgpack.encode(batch.health),
            }
        )
        reply = self._reply(device, batch.version)
        return msgspec.structs.replace(
            reply, turn=device.turn + 1, taken=True, stored=stored, refused=refused, reasons=reasons
        )

    def _follow_zone(self, device: Row[Any], reported: str | None, latest: Admitted | None) -> Row[Any]:
        """Keep the last day's end at the wearer's midnight, and give the device as it then stands."""
        zone, offset = device.zone, latest.utc_offset if latest else device.utc_offset
        if not by_name(reported):
            if latest:
                zone = zones.if_it_fits(zone, latest.start_ms / 1000, latest.utc_offset)
        # Only news counts, or two devices in two zones would take turns for ever.
        elif reported != zone and (
            zone is None or reported != (devices.health(device) or wire.Health()).zone
        ):
            zone = reported
        if zone == device.zone and (zone or device.utc_offset in (None, offset)):
            return device
        participants.move(self.hub, self.connection, device.participant, zone, offset)
        return self.connection.execute(_SENDERS, {"names": [device.name]}).one()

    def _reply(self, device: Row[Any], held: int) -> wire.Reply:
        version = device.version
        if held > version:  # the device heard more before a restore than the hub remembers
            version = held + 1
            self._update(device, version=version)
        desired = self._desired(device, version) if held < version else None
        return wire.Reply(round(self.now * 1000), self.epoch, device.turn, False, [], [], desired)

    def _desired(self, device: Row[Any], version: int) -> wire.Desired:
        ends_ms = None if device.ends_at is None else round(device.ends_at * 1000)
        offer = offers.offer_for(self.connection, device)
        plan = plans.plan(self.connection, device.study, device.participant)
        catalogue = languages.catalogue(self.connection, device.study, device.language)
        settings = languages.translated(self.settings_of(device.study), catalogue)
        return wire.Desired(version, device.order, settings, ends_ms, offer, plan, catalogue=catalogue)

    def _update(self, device: Row[Any], **values: Any) -> None:
        self.changed.add(device.id)
        self.connection.execute(schema.devices.update().filter_by(id=device.id).values(values))
