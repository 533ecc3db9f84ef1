"""What a release key signs: that a fleet may run a bundle, or that another key takes over."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal, NamedTuple, TypeVar

import msgspec

from emotide.errors import InputError
from emotide.protocol import wire

LONGEST_BODY = 4_096  # bytes
PROBATION = 50  # estimates
DOMAIN = b"emotide signed\0"  # so that no signature made for another purpose passes for one of these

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


class Trust(NamedTuple):
    """The keys whose word a fleet takes."""

    signers: list[bytes]
    fleet: str
    authentic: Callable[[bytes, bytes, bytes], bool]  # Ed25519, of a key, a message and a signature

    def verify(self, signed: wire.Signed, kind: type[B]) -> B:
        """Size, signature and fleet, in that order. Raises InputError with the reason."""
        if len(signed.body) > LONGEST_BODY:
            raise InputError(f"its statement is over {LONGEST_BODY} bytes")
        if signed.signer not in self.signers:
            raise InputError(
                f"it is signed by key {signed.signer.hex()[:16]}, which this fleet does not trust"
            )
        if not self.authentic(signed.signer, DOMAIN + signed.body, signed.signature):
            raise InputError("its signature does not match")
        statement = parse(signed.body, kind)
        if statement.fleet != self.fleet:
            raise InputError(f"it is signed for fleet {statement.fleet}, and this is {self.fleet}")
        return statement

    def follow(self, rotations: list[wire.Signed]) -> "Trust":
        """After these rotations. One by a retired or unknown key changes nothing."""
        for signed in rotations:
            with suppress(InputError):
                self = self._replace(signers=[self.verify(signed, Rotation).successor])
        return self


def parse(body: bytes, kind: type[B]) -> B:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"its statement is invalid, or needs a newer emotide: {error}") from None
