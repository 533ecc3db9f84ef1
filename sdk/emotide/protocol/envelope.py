"""The envelope that hides a message from the broker, and proves who sent it and which way.

    payload = version | key's length | key (only to enrol) | nonce | box(direction | ... | deflated message)

An answer also holds the nonce of its request, so an old answer cannot pass for a new one.
"""

import zlib
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import msgspec

from emotide.errors import InputError
from emotide.protocol import wire

KEY_SIZE, NONCE_SIZE = 32, 24  # bytes
UP, DOWN = b"U", b"D"
UNASKED = bytes(NONCE_SIZE)
MAX_INFLATED = 1_000_000  # bytes
SLOWEST_LINK = 4_000  # bytes a second
_MAC_SIZE = 16

_requests = msgspec.msgpack.Decoder(wire.Request)
_answers = msgspec.msgpack.Decoder(wire.Answer)
_bodies = msgspec.msgpack.Decoder(wire.Body)


class Rejected(InputError):
    """A payload that is not believed. `reason` is one word, under which a hub counts it."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"the message is {reason}")
        self.reason = reason


class Envelope(NamedTuple):
    sender_key: bytes  # empty unless the sender is enrolling
    nonce: bytes
    ciphertext: bytes

    @classmethod
    def parse(cls, payload: bytes) -> "Envelope":
        if len(payload) > wire.MAX_MESSAGE:
            raise Rejected("oversized")
        if len(payload) < 2 or payload[0] != wire.VERSION or payload[1] not in (0, KEY_SIZE):
            raise Rejected("malformed")
        nonce_at = 2 + payload[1]
        box_at = nonce_at + NONCE_SIZE
        if len(payload) <= box_at + _MAC_SIZE:
            raise Rejected("malformed")
        return cls(payload[2:nonce_at], payload[nonce_at:box_at], payload[box_at:])


class Sealer(ABC):
    """Puts messages into envelopes and takes them out. A host provides NaCl's box, as `sealing.Seal` does."""

    public_key: bytes

    @abstractmethod
    def encrypt(self, plain: bytes, nonce: bytes | None) -> bytes:
        """The nonce, random unless it is given, and then the box."""

    @abstractmethod
    def decrypt(self, box: bytes, nonce: bytes) -> bytes:
        """Raises Rejected("forged")."""

    def request(self, message: wire.Request, *, nonce: bytes | None = None) -> bytes:
        key = self.public_key if isinstance(message, wire.Enrol) else b""
        return self._close(key, UP, message, nonce)

    def answer(self, message: wire.Answer, to: bytes = UNASKED, *, nonce: bytes | None = None) -> bytes:
        return self._close(b"", DOWN + to, message, nonce)

    def open_request(self, envelope: Envelope) -> wire.Request:
        return _decode(_requests, _inflate(self._open(envelope, UP)))

    def open_answer(self, envelope: Envelope) -> tuple[bytes, wire.Answer]:
        """The nonce of the request that is answered, and the answer."""
        plain = self._open(envelope, DOWN)
        return plain[:NONCE_SIZE], _decode(_answers, _inflate(plain[NONCE_SIZE:]))

    def _close(self, key: bytes, head: bytes, message: wire.Packed, nonce: bytes | None) -> bytes:
        encoded = msgspec.msgpack.encode(message)
        sealed = self.encrypt(head + zlib.compress(encoded, wbits=-15), nonce)
        payload = bytes([wire.VERSION, len(key)]) + key + sealed
        if len(encoded) > MAX_INFLATED or len(payload) > wire.MAX_MESSAGE:
            raise Rejected("oversized")
        return payload

    def _open(self, envelope: Envelope, direction: bytes) -> bytes:
        plain = self.decrypt(envelope.ciphertext, envelope.nonce)
        if plain[:1] != direction:  # a box also opens its sender's own message
            raise Rejected("forged")
        return plain[1:]


def allowance(request: wire.Request, payload: bytes) -> float:
    """The seconds that a sealed request and its answer may take on a slow link."""
    return (len(payload) + (wire.MAX_CHUNK if isinstance(request, wire.ChunkRequest) else 0)) / SLOWEST_LINK


def decode_body(data: bytes | msgspec.Raw) -> wire.Body:
    return _decode(_bodies, data)


def _inflate(data: bytes) -> bytes:
    inflater = zlib.decompressobj(wbits=-15)
    try:
        plain = inflater.decompress(data, MAX_INFLATED + 1)
    except zlib.error:
        raise Rejected("malformed") from None
    if len(plain) > MAX_INFLATED:
        raise Rejected("oversized")
    return plain


def _decode(decoder: msgspec.msgpack.Decoder[Any], data: bytes | msgspec.Raw) -> Any:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise Rejected("malformed") from error
