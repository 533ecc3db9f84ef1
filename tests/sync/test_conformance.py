"""The protocol's page and its vectors say what the code does."""

import json
import re
import typing
import zlib

import msgspec
import pytest

from emotide.protocol import wire
from emotide.protocol.broker import Broker
from emotide.protocol.invite import Invite
from emotide.protocol.sealing import Envelope, Rejected
from tests.fleet import estimate
from tests.sync import vectors
from tests.sync.wearable import Outbox, World

PAGE = vectors.PATH.with_name("protocol.md").read_text()
PUBLISHED = json.loads(vectors.PATH.read_text())


def test_the_tables_give_each_arrays_tag_and_fields():
    listed = {
        name: (tag, re.findall(r"`(\S+)`", fields))
        for name, tag, fields in re.findall(r"(?m)^\| `([A-Z]\w+)` \| ?(\d*) \|(.*?)\|", PAGE)
    }
    kinds = [kind for union in (wire.Request, wire.Answer, wire.Body) for kind in typing.get_args(union)]
    kinds += [wire.Series, wire.Record, wire.Health, wire.Desired, Invite, Broker]
    for kind in kinds:
        optional = "" if kind is Broker else "?"
        fields = [field.name + ("" if field.required else optional) for field in msgspec.structs.fields(kind)]
        assert listed.pop(kind.__name__) == (str(kind.__struct_config__.tag or ""), fields)
    assert listed == {}


def test_the_published_vectors_are_current():
    def without_deflate(messages):  # whose bytes differ from one zlib to the next
        return [{**each, "plaintext": None, "payload": None} for each in messages]

    built = vectors.build()
    assert without_deflate(PUBLISHED["messages"]) == without_deflate(built["messages"])
    assert all(PUBLISHED[name] == built[name] for name in ("version", "keys", "invite", "anchors"))


def test_the_published_payloads_open_to_their_messages():
    for vector in PUBLISHED["messages"]:
        payload, plaintext, nonce = (
            bytes.fromhex(vector[name]) for name in ("payload", "plaintext", "nonce")
        )
        assert payload.endswith(vectors.BOX.encrypt(plaintext, nonce))
        if vector["from"] == "device":
            message, deflated = vectors.AT_HUB.open_request(Envelope.parse(payload)), plaintext[1:]
        else:
            message, deflated = vectors.AT_DEVICE.open_answer(Envelope.parse(payload))[1], plaintext[25:]
        assert vectors.readable(message) == vector["message"]
        assert zlib.decompress(deflated, wbits=-15).hex() == vector["msgpack"]
    for vector in PUBLISHED["rejected"]:
        with pytest.raises(Rejected):
            vectors.AT_DEVICE.open_answer(Envelope.parse(bytes.fromhex(vector["payload"])))


@pytest.mark.parametrize(("stored", "sent", "received", "now_ms", "origin_ms"), vectors.ANCHORS)
def test_the_outbox_anchors_as_published(tmp_path, stored, sent, received, now_ms, origin_ms):
    world = World()
    with Outbox(tmp_path, world, durable=False) as outbox:
        outbox.add(estimate())
        if stored:
            outbox.settle(wire.Reply(stored, 1, 0, False, [], [], None), world.boot, 0, 0)
        outbox.settle(wire.Reply(now_ms, 1, 0, False, [], [], None), world.boot, sent / 1000, received / 1000)
        assert [series.origin_ms for series in outbox.oldest(1)] == [origin_ms] * bool(origin_ms)
