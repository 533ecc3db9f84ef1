"""Signatures, against bytes that nobody meant."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nacl.signing import SigningKey

from emotide.errors import InputError
from emotide.protocol import signing, wire

FLEET = "0123456789abcdef"
KEYS = [SigningKey(bytes([index]) * 32) for index in range(4)]
PUBLIC = [bytes(key.verify_key) for key in KEYS]
RELEASE = signing.Release(fleet=FLEET, number=3, parts={"weights.f32": signing.Part(4, "ab" * 32)})
SIGNED = signing.sign(RELEASE, KEYS[0])
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def test_every_flipped_bit_is_caught():
    assert signing.verify(SIGNED, signing.Release, PUBLIC, FLEET) == RELEASE
    for field in wire.Signed.__struct_fields__:
        data = getattr(SIGNED, field)
        for bit in range(8 * len(data)):
            flipped = (int.from_bytes(data) ^ 1 << bit).to_bytes(len(data))
            with pytest.raises(InputError):
                signing.verify(
                    msgspec.structs.replace(SIGNED, **{field: flipped}), signing.Release, PUBLIC, FLEET
                )


@seeded
@given(st.integers(0, len(SIGNED.body)), st.integers(0, 8), st.binary(max_size=8) | st.just(b"[" * 3000))
def test_a_well_signed_statement_of_any_bytes_is_read_or_refused(at, cut, noise):
    body = SIGNED.body[:at] + noise + SIGNED.body[at + cut :]
    try:
        release = signing.verify(signing.countersign(body, KEYS[0]), signing.Release, PUBLIC, FLEET)
    except InputError:
        assert body != SIGNED.body
    else:
        assert release.fleet == FLEET and release.number > 0


@seeded
@given(st.lists(st.integers(0, 2), max_size=8))
def test_rotations_replayed_in_any_order_never_bring_a_retired_key_back(order):
    chain = [signing.sign(signing.Rotation(fleet=FLEET, successor=PUBLIC[i + 1]), KEYS[i]) for i in range(3)]
    assert signing.trust([PUBLIC[2]], FLEET).follow([chain[index] for index in order]).signers == [
        PUBLIC[3 if 2 in order else 2]
    ]
    assert signing.trust([PUBLIC[0]], FLEET).follow(chain).signers == [PUBLIC[3]]
    assert signing.trust([PUBLIC[0]], "f" * 16).follow(chain).signers == [PUBLIC[0]]


def test_neither_a_key_nor_another_file_is_overwritten(tmp_path):
    key = signing.new_key(tmp_path / "key")
    with pytest.raises(FileExistsError):
        signing.new_key(tmp_path / "key")
    with pytest.raises(InputError, match="not a signature"):
        signing.write_signature(tmp_path / "key", SIGNED)
    assert signing.read_key(tmp_path / "key") == key


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_signature_survives_a_text_editor(tmp_path, encoding):
    signing.write_signature(path := tmp_path / "signature.json", SIGNED)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert signing.read_signature(path) == SIGNED
