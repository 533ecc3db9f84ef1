"""The code that lets one device join one hub."""

import base64
import re
import zlib
from typing import Annotated

import msgspec

from emotide.errors import InputError
from emotide.language import _
from emotide.protocol import wire
from emotide.protocol.broker import Broker

PREFIX = "emotide1-"
MAX_CODE = 10_000  # characters
# What mail programs and documents wrap a code in, or break it with.
_PACKAGING = re.compile(r"""[\s"'`<>.\u00ad\u200b-\u200f\u2018-\u201f\u2060\ufeff]""")
_DASHES = re.compile(r"[\u2010-\u2015]")


class Invite(wire.Packed, frozen=True):
    fleet: wire.RunId
    device: wire.RunId
    secret: Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]
    hub_key: wire.Key
    signers: list[wire.Key]
    broker: Broker  # with a login that is good for enrolling only, where the broker has logins

    @property
    def code(self) -> str:
        data = msgspec.msgpack.encode(self)
        return PREFIX + base64.b32encode(data + _checksum(data)).decode().rstrip("=").lower()

    @classmethod
    def parse(cls, code: str) -> "Invite":
        if len(code) > MAX_CODE:
            raise InputError(f"an invite code has at most {MAX_CODE:,} characters")
        # A QR code holds it as a phone's link.
        text = _DASHES.sub("-", _PACKAGING.sub("", code)).lower().rpartition("#")[2]
        if not text.startswith(PREFIX):
            if re.match(r"emotide\d+-", text):
                raise InputError(_("this invite code needs a newer version of emotide"))
            raise InputError(_("this is not an invite code: one starts with 'emotide1-'"))
        text = text.removeprefix(PREFIX)
        try:
            data = base64.b32decode(text + "=" * (-len(text) % 8), casefold=True)
            if _checksum(data[:-4]) == data[-4:]:
                return msgspec.msgpack.decode(data[:-4], type=cls)
        except (ValueError, msgspec.DecodeError, RecursionError):
            pass
        raise InputError(_("the invite code is cut short or mistyped: copy the whole of it again"))


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "big")
