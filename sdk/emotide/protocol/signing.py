"""Release keys: making them, and signing and checking statements with PyNaCl."""

import hashlib
import json
import os
from collections.abc import Collection
from pathlib import Path

import msgspec
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from emotide.bundle.archive import Bundle
from emotide.errors import InputError
from emotide.protocol import wire
from emotide.protocol.statements import DOMAIN, LONGEST_BODY, B, Part, Release, Rotation, Trust, parse

__all__ = ["Part", "Release", "Rotation"]

_SEED = 32  # bytes


def parts_of(bundle: Bundle) -> dict[str, Part]:
    return {name: Part(len(data), hashlib.sha256(data).hexdigest()) for name, data in bundle.parts.items()}


def sign(statement: Release | Rotation, key: SigningKey) -> wire.Signed:
    body = msgspec.json.encode(statement, order="deterministic")
    parse(body, type(statement))  # values are only checked as they are read
    return countersign(body, key)


def countersign(body: bytes, key: SigningKey) -> wire.Signed:
    return wire.Signed(body, bytes(key.verify_key), key.sign(DOMAIN + body).signature)


def trust(signers: Collection[bytes], fleet: str) -> Trust:
    return Trust(list(signers), fleet, _authentic)


def verify(signed: wire.Signed, kind: type[B], signers: Collection[bytes], fleet: str) -> B:
    return trust(signers, fleet).verify(signed, kind)


def _authentic(key: bytes, message: bytes, signature: bytes) -> bool:
    try:
        return VerifyKey(key).verify(message, signature) == message
    except CryptoError:
        return False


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
