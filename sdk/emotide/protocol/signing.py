"""What a release key signs: that a fleet may run a bundle, or that another key takes over."""

import hashlib
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from emotide.bundle.archive import Bundle
from emotide.errors import InputError
from emotide.protocol import wire

LONGEST_BODY = 4_096  # bytes
PROBATION = 50  # estimates
_DOMAIN = b"emotide signed\0"  # so that no signature made for another purpose passes for one of these
_SEED = 32  # bytes

Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]  # SHA-256


class Part(msgspec.Struct, frozen=True):
    size: wire.Serial  # bytes
    sha256: Digest


class _Body(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind"):
    format: Literal[1] = 1
    fleet: wire.RunId


class Release(_Body, frozen=True, kw_only=True, tag="release"):
    number: Annotated[int, msgspec.Meta(ge=1, lt=2**31)]
    parts: dict[str, Part]  # by file name; none means the model that came with the agent
    rollback: bool = False  # taken at once, whatever that costs in personalisation
    probation: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = PROBATION


class Rotation(_Body, frozen=True, kw_only=True, tag="rotation"):
    successor: wire.Key


B = TypeVar("B", bound=_Body)


def parts_of(bundle: Bundle) -> dict[str, Part]:
    return {name: Part(len(data), hashlib.sha256(data).hexdigest()) for name, data in bundle.parts.items()}


def sign(statement: Release | Rotation, key: SigningKey) -> wire.Signed:
    body = msgspec.json.encode(statement, order="deterministic")
    _parse(body, type(statement))  # values are only checked as they are read
    return countersign(body, key)


def countersign(body: bytes, key: SigningKey) -> wire.Signed:
    return wire.Signed(body, bytes(key.verify_key), key.sign(_DOMAIN + body).signature)


def verify(signed: wire.Signed, kind: type[B], signers: Collection[bytes], fleet: str) -> B:
    """Size, signature and fleet, in that order. Raises InputError with the reason."""
    if len(signed.body) > LONGEST_BODY:
        raise InputError(f"its statement is over {LONGEST_BODY} bytes")
    if signed.signer not in signers:
        raise InputError(f"it is signed by key {signed.signer.hex()[:16]}, which this fleet does not trust")
    try:
        VerifyKey(signed.signer).verify(_DOMAIN + signed.body, signed.signature)
    except CryptoError:
        raise InputError("its signature does not match") from None
    statement = _parse(signed.body, kind)
    if statement.fleet != fleet:
        raise InputError(f"it is signed for fleet {statement.fleet}, and this is {fleet}")
    return statement


def follow(rotations: list[wire.Signed], signers: list[bytes], fleet: str) -> list[bytes]:
    """The keys that are trusted after these rotations. One by a retired or unknown key changes nothing."""
    for signed in rotations:
        try:
            signers = [verify(signed, Rotation, signers, fleet).successor]
        except InputError:
            continue
    return signers


def new_key(path: Path) -> SigningKey:
    """Never overwrites: a lost key can neither sign nor hand over."""
    key = SigningKey.generate()
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        stream.write(bytes(key))
        stream.flush()
        os.fsync(stream.fileno())
    return key


def read_key(path: Path) -> SigningKey:
    with path.open("rb") as stream:
        seed = stream.read(_SEED + 1)
    if len(seed) != _SEED:
        raise InputError(f"{path} is not a signing key: 'emotide release key FILE' makes one")
    return SigningKey(seed)


def write_signature(path: Path, signed: wire.Signed) -> None:
    if path.exists():
        read_signature(path)  # nothing but an older signature is overwritten
    path.write_bytes(msgspec.json.encode(signed) + b"\n")


def read_signature(path: Path) -> wire.Signed:
    with path.open("rb") as stream:
        data = stream.read(4 * LONGEST_BODY)
    try:
        return msgspec.convert(json.loads(data), wire.Signed)  # json takes whatever encoding an editor saved
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} is not a signature from 'emotide release sign' ({error})") from None


def _parse(body: bytes, kind: type[B]) -> B:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"its statement is invalid, or needs a newer emotide: {error}") from None
