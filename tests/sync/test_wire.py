import base64
import random
import zlib
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotide.errors import InputError
from emotide.protocol import wire
from emotide.protocol.broker import Broker
from emotide.protocol.envelope import MAX_INFLATED, Envelope, Rejected, decode_body
from emotide.protocol.invite import PREFIX, Invite
from tests.fleet import estimate
from tests.sync.strategies import bodies, packed_values
from tests.sync.vectors import AT_DEVICE, AT_HUB, BOX, INVITE

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=80)


def batch_of(bodies):
    records = [
        wire.Record(n, n, 0, msgspec.Raw(msgspec.msgpack.encode(each))) for n, each in enumerate(bodies)
    ]
    return wire.Batch(1, 2, "a" * 16, 3, wire.Health(), 0, [wire.Series("a" * 16, 0, True, records)])


def opened(payload):
    return AT_HUB.open_request(Envelope.parse(payload))


def sealed(plain):
    return bytes([wire.VERSION, 0]) + BOX.encrypt(plain)


def reason(payload):
    with pytest.raises(Rejected) as caught:
        opened(payload)
    return caught.value.reason


@seeded
@given(st.lists(bodies, max_size=5))
def test_any_records_come_out_as_they_went_in(sent):
    (series,) = opened(AT_DEVICE.request(batch_of(sent))).series
    assert [decode_body(record.body) for record in series.records] == sent


@pytest.mark.parametrize("weights", [[100], [50, 50, 50, 50], [10**6, -(10**6), 0, 100]])
def test_weights_that_make_no_shares_are_malformed(weights):
    fields = msgspec.to_builtins(estimate())
    assert decode_body(msgspec.msgpack.encode(fields[:-2])) == estimate()  # as the first release sends it
    with pytest.raises(Rejected, match="malformed"):
        decode_body(msgspec.msgpack.encode([*fields[:-2], weights]))


def test_no_changed_or_missing_byte_goes_unnoticed():
    payload = AT_DEVICE.request(batch_of([wire.SelfReport("sadness", "prompt")]))
    for place in range(len(payload)):
        changed = payload[:place] + bytes([payload[place] ^ 1]) + payload[place + 1 :]
        assert {reason(changed), reason(payload[:place])} <= {"forged", "malformed"}


def test_a_message_sent_back_to_its_sender_is_forged():
    assert reason(AT_HUB.answer(wire.Nudge(1))) == "forged"
    with pytest.raises(Rejected, match="forged"):
        AT_DEVICE.open_answer(Envelope.parse(AT_DEVICE.request(wire.Hello(1))))


def test_a_small_message_that_inflates_hugely_is_refused():
    assert reason(sealed(b"U" + zlib.compress(bytes(20 * MAX_INFLATED), wbits=-15))) == "oversized"


def test_endless_nesting_is_malformed():
    assert reason(sealed(b"U" + zlib.compress(b"\x93\x0c\x01" + b"\x91" * 500_000, wbits=-15))) == "malformed"


def test_the_largest_chunk_fits_a_message():
    assert len(AT_HUB.answer(wire.Chunk(random.Random(0).randbytes(wire.MAX_CHUNK)))) <= wire.MAX_MESSAGE


@seeded
@given(st.binary(max_size=200) | packed_values)
def test_authentic_nonsense_is_read_or_rejected_but_never_crashes(data):
    for plain in (data, zlib.compress(data, wbits=-15)):
        with suppress(Rejected):
            assert isinstance(opened(sealed(b"U" + plain)), wire.Request)
    with suppress(Rejected):
        assert isinstance(decode_body(data), wire.Body)


@pytest.mark.parametrize(
    "mangle",
    [
        str,
        str.upper,
        lambda code: f'\ufeff "{code}"\r\n',
        lambda code: f"“{code}”.",
        lambda code: "\r\n> ".join(code[at : at + 60] for at in range(0, len(code), 60)),
        lambda code: f"{code[:30]}\u00ad\u200b{code[30:]}\u00a0",
        lambda code: code.replace("-", "\u2011"),
    ],
)
def test_an_invite_survives_mail_and_documents(mangle):
    assert Invite.parse(mangle(INVITE.code)) == INVITE


def test_every_cut_or_typo_in_an_invite_is_noticed():
    code = INVITE.code
    for place in range(len(PREFIX), len(code) - 1):  # the last letter has spare bits
        for wrong in (code[:place], code[:place] + ("b" if code[place] == "a" else "a") + code[place + 1 :]):
            with pytest.raises(InputError, match="cut short or mistyped"):
                Invite.parse(wrong)


@pytest.mark.parametrize(
    ("code", "cause"),
    [("", "not an invite"), ("emotide2-aaaa", "newer"), (PREFIX + "a" * 10**6, "at most")],
    ids=len,
)
def test_what_is_no_invite_is_named(code, cause):
    with pytest.raises(InputError, match=cause):
        Invite.parse(code)


@seeded
@given(st.text(), st.integers(0, 200), st.binary(max_size=4))
def test_a_fuzzed_invite_is_read_or_refused_but_never_crashes(text, place, splice):
    data = msgspec.msgpack.encode(INVITE)
    data = data[:place] + splice + data[place + len(splice) :]
    checked = base64.b32encode(data + zlib.crc32(data).to_bytes(4)).decode().rstrip("=")
    for code in (text, PREFIX + text, PREFIX + checked):
        with suppress(InputError):
            assert isinstance(Invite.parse(code), Invite)


def test_a_brokers_address_is_read_and_shown_without_its_password():
    broker = Broker.parse("mqtts://hub:p%40ss@[::1]")
    assert (broker.port, broker.password, broker.loopback, str(broker)) == (
        8883,
        "p@ss",
        True,
        "mqtts://[::1]:8883",
    )
    for wrong in ("localhost:1883", "http://x", "mqtt://", "mqtt://hub:hidden@x:99999", "mqtt://a..b"):
        with pytest.raises(InputError, match="mqtt://HOST:PORT") as caught:
            Broker.parse(wrong)
        assert "hidden" not in str(caught.value)
