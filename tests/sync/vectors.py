"""Writes docs/protocol-vectors.json: python -m tests.sync.vectors

Bytes are in hexadecimal, and within a `message` they are written {"hex": ...}. By key, a host must:

- keys: derive both public keys and the shared key (crypto_box_beforenm) from the private keys.
- invite: read `code` as `message`.
- messages: seal `plaintext` under `nonce` to exactly `payload`, and open `payload` to `message`. Its own
  DEFLATE and MessagePack may give other bytes than `plaintext` and `msgpack`.
- rejected: drop each `payload`, which comes to the device.
- anchors: go from `stored` (null: not anchored) to `origin_ms`.
"""

import json
from pathlib import Path

import msgspec
from nacl.public import Box, PrivateKey

from emotide.protocol import wire
from emotide.protocol.broker import Broker
from emotide.protocol.envelope import UNASKED, Envelope
from emotide.protocol.invite import Invite
from emotide.protocol.sealing import Seal
from emotide.questionnaires.mood import DAILY_MOOD
from emotide.questionnaires.schedule import Plan
from tests.fleet import estimate

PATH = Path(__file__).parents[2] / "docs" / "protocol-vectors.json"
DEVICE, HUB = PrivateKey(bytes(range(32))), PrivateKey(bytes(range(32, 64)))
AT_DEVICE, AT_HUB = Seal(DEVICE, bytes(HUB.public_key)), Seal(HUB, bytes(DEVICE.public_key))
BOX = Box(DEVICE, HUB.public_key)
RUN, NOW_MS = "00112233aabbccdd", 1_800_000_000_000
BROKER = Broker("mqtt.example.org", 8883, True, "invite-0123456789abcdef", "password")
INVITE = Invite("f" * 16, "0123456789abcdef", bytes(range(16)), bytes(HUB.public_key), [bytes(32)], BROKER)

BODIES = [
    wire.Consent(wire.Settings().consent_version),
    estimate("sadness", weights=(-15, 0, 140, -25), error=25),
    wire.SelfReport("anger", "prompt", f"{RUN}-1"),
    wire.Prompt(True, "answered", f"{RUN}-1", "sadness", "anger", f"{RUN}-2"),
    wire.Tombstone(f"{RUN}-2"),
    wire.Coverage("microphone", 300_000, "unplugged"),
    wire.Bridge("model-1", 0, "model-1", 1, {"neutral": 90, "anger": 10}, {"neutral": 80, "anger": 20}),
    wire.Withdrawal(erase=True),
    wire.Coverage("listening", 300_000, None, 41_000, 62_000, 3_000),
    wire.Measures(31, 94_000, -58, "1", (182_400, 6_250, 3_870, 174, 7_310, 12_050)),
    wire.Answers(DAILY_MOOD.name, DAILY_MOOD.version, 20_833, 3, (1,), 4.0),
]
_PLAN = Plan(NOW_MS - 2 * 86_400_000, (DAILY_MOOD,))
_RECORDS = [wire.Record(number, 60_000 * number, -300, body) for number, body in enumerate(BODIES)]
_SERIES = wire.Series(RUN, NOW_MS - 500_000, True, _RECORDS)
_IDS = [wire.record_id(RUN, record.number) for record in _RECORDS]
EXCHANGES = [
    (wire.Enrol(INVITE.secret), wire.Welcome("own password", wire.Desired(1, "run", wire.Settings()))),
    (wire.Hello(1), wire.Reply(NOW_MS, 7, 0, False, [], [], None)),
    (
        wire.Batch(7, 0, RUN, 1, wire.Health("model-1", 80), 0, [_SERIES]),
        wire.Reply(
            NOW_MS, 7, 1, True, _IDS, [], wire.Desired(2, "stop", wire.Settings(), NOW_MS, None, _PLAN)
        ),
    ),
    (wire.ChunkRequest(bytes(32), 0), wire.Chunk(b"part")),
    (wire.Farewell(), None),
    (wire.Enrol(bytes(16)), wire.Refusal("this invite has expired; ask for a new one")),
    (None, wire.Nudge(3)),
]
# stored origin, sent, received, the hub's time, and the origin afterwards
ANCHORS = [
    (None, 5_000, 5_200, NOW_MS, NOW_MS - 5_100),
    (NOW_MS - 5_900, 5_000, 5_200, NOW_MS, NOW_MS - 5_900),
    (NOW_MS - 9_000, 5_000, 5_200, NOW_MS, NOW_MS - 5_100),
    (None, 5_000, 66_000, NOW_MS, None),
]


def readable(value):
    """A message, as JSON can show it."""

    def convert(item):
        if isinstance(item, dict):
            return {key: convert(each) for key, each in item.items()}
        if isinstance(item, list):
            return list(map(convert, item))
        return {"hex": item.hex()} if isinstance(item, bytes) else item

    return convert(msgspec.msgpack.decode(msgspec.msgpack.encode(value)))


def _vector(message, payload):
    envelope = Envelope.parse(payload)
    return {
        "name": type(message).__name__.lower(),
        "from": "device" if isinstance(message, wire.Request) else "hub",
        "message": readable(message),
        "msgpack": msgspec.msgpack.encode(message).hex(),
        "plaintext": BOX.decrypt(envelope.ciphertext, envelope.nonce).hex(),
        "nonce": envelope.nonce.hex(),
        "payload": payload.hex(),
    }


def build():
    messages = []
    for number, (request, answer) in enumerate(EXCHANGES, 1):
        nonce = bytes([number]) * 24 if request else UNASKED
        if request:
            messages.append(_vector(request, AT_DEVICE.request(request, nonce=nonce)))
        if answer:
            messages.append(_vector(answer, AT_HUB.answer(answer, nonce, nonce=bytes([128 + number]) * 24)))
    good = AT_HUB.answer(wire.Nudge(3), nonce=bytes([255]) * 24)
    rejected = {
        "a changed byte": good[:-1] + bytes([good[-1] ^ 1]),
        "cut short": good[:30],
        "another version": b"\2" + good[1:],
        "the device's own request": AT_DEVICE.request(wire.Hello(1), nonce=bytes([254]) * 24),
    }
    keys = {
        "device_private": DEVICE,
        "device_public": DEVICE.public_key,
        "hub_private": HUB,
        "hub_public": HUB.public_key,
        "shared": BOX,
    }
    return {
        "version": wire.VERSION,
        "keys": {name: bytes(key).hex() for name, key in keys.items()},
        "invite": {"code": INVITE.code, "message": readable(INVITE)},
        "messages": messages,
        "rejected": [{"name": name, "payload": payload.hex()} for name, payload in rejected.items()],
        "anchors": [
            dict(zip(("stored", "sent", "received", "now_ms", "origin_ms"), each, strict=True))
            for each in ANCHORS
        ],
    }


if __name__ == "__main__":
    # One vector a line.
    sections = (
        f'"{name}": '
        + (
            "[\n  " + ",\n  ".join(map(json.dumps, part)) + "\n]"
            if isinstance(part, list)
            else json.dumps(part)
        )
        for name, part in build().items()
    )
    PATH.write_text("{\n" + ",\n".join(sections) + "\n}\n")
