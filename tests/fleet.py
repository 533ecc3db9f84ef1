"""Devices without a microphone or a broker, for tests and benchmarks of the hub."""

import itertools
import secrets

import msgspec
from nacl.public import PrivateKey
from sqlalchemy import select

from emotide.protocol import wire
from emotide.protocol.invite import Invite
from emotide.protocol.sealing import Envelope, Seal
from emotide_hub.enrolment import participants
from emotide_hub.store import schema
from emotide_hub.sync import ingest
from emotide_hub.sync.records import Records

CLASSES = wire.Settings().classes


def estimate(label="neutral", **changes):
    shares = {name: 7000 if name == (label or "neutral") else 1000 for name in CLASSES}
    plain = wire.Estimate(3000, 2500, shares, label, None if label else "unsure", -55, True, "model-1", 0)
    return msgspec.structs.replace(plain, **changes)


def lifelike(draw, model):
    """A simulated estimate that compresses no better than a real one."""
    weights = [draw.random() * (4 if name == "neutral" else 1) for name in CLASSES]
    shares = {
        name: round(wire.WHOLE * weight / sum(weights)) for name, weight in zip(CLASSES, weights, strict=True)
    }
    label = max(shares, key=shares.get) if draw.random() < 0.8 else None
    duration = draw.randrange(800, 8000)
    measures = {"speech_ms": round(duration * draw.uniform(0.6, 1)), "noise_db": draw.randrange(-65, -45)}
    shown = [round(draw.gauss(2 * share / wire.WHOLE - 0.25, 0.4) * wire.UNIT) for share in shares.values()]
    measures |= {"weights": (wire.UNIT - sum(shown[1:]), *shown[1:]), "error": 25}
    return estimate(label, duration_ms=duration, probabilities=shares, model=model, **measures)


class Device:
    """Speaks the protocol straight to `ingest.handle`. Its monotonic clock reads Unix time."""

    def __init__(self, hub, participant="P001", *, code=None, **options):
        self.hub = hub
        self.invite = Invite.parse(code or participants.invite(hub, participant, **options).code)
        self.name = self.invite.device
        self.key = PrivateKey.generate()
        self.seal = Seal(self.key, self.invite.hub_key)
        self.run, self.numbers = secrets.token_hex(8), itertools.count()
        self.reply = self.desired = None

    def ask(self, request):
        return self.deliver(self.seal.request(request))

    def deliver(self, payload):
        answers = ingest.handle(self.hub, [(self.name, payload)])
        return self.hear(answers[0][1]) if answers else None

    def hear(self, payload):
        answer = self.seal.open_answer(Envelope.parse(payload))[1]
        if isinstance(answer, wire.Reply):
            self.reply = answer
        self.desired = getattr(answer, "desired", None) or self.desired
        return answer

    def enrol(self):
        assert isinstance(self.ask(wire.Enrol(self.invite.secret)), wire.Welcome)
        self.hello()
        return self

    def hello(self):
        return self.ask(wire.Hello(self.desired.version))

    def record(self, start, body, utc_offset=0):
        encoded = msgspec.Raw(msgspec.msgpack.encode(body))
        return wire.Record(next(self.numbers), round(start * 1000), utc_offset, encoded)

    def id_of(self, record):
        return wire.record_id(self.run, record.number)

    def batch(self, records=(), *, anchored=True, health=None):
        series = [wire.Series(self.run, 0, anchored, list(records))]
        state = (self.reply.epoch, self.reply.turn, self.run, self.desired.version)
        return wire.Batch(*state, health or wire.Health(), 0, series)

    def send(self, *records, **options):
        return self.ask(self.batch(records, **options))

    def give(self, contribution):
        batch = self.batch(health=wire.Health(contributes=contribution is not None))
        return self.ask(msgspec.structs.replace(batch, contribution=contribution))

    def row(self):
        with self.hub.read() as connection:
            return connection.execute(select(schema.devices).filter_by(name=self.name)).one()


def store(hub, participant, records, utc_offset=0, certain=True):
    """Store (Unix start, body) pairs from the participant's latest device, enrolling one if need be."""
    query = (
        select(schema.devices)
        .join(schema.participants)
        .where(schema.participants.c.code == participant, schema.devices.c.public_key.is_not(None))
        .order_by(schema.devices.c.id.desc())
    )
    with hub.read() as connection:
        device = connection.execute(query).first()
    device = device or Device(hub, participant).enrol().row()
    gathered, run, ids = Records(), secrets.token_hex(8), []
    for number, (start, body) in enumerate(records):
        ids.append(wire.record_id(run, number))
        gathered.add(device.participant, device.id, ids[-1], round(start * 1000), utc_offset, certain, body)
    with hub.write() as connection:
        gathered.store(connection)
    return ids


def rows(hub, table, *order):
    with hub.read() as connection:
        return connection.execute(select(table).order_by(*order)).all()


def refusals(hub):
    counts = {}
    for row in rows(hub, schema.refusals):
        counts[row.reason] = counts.get(row.reason, 0) + row._mapping["count"]
    return counts
