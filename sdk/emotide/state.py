"""A wearer's personal state: self-reports and the voice profile. Adapted weights follow from these."""

import zlib
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from emotide.audio import Floats
from emotide.errors import InputError

FORMAT = 1
MOST_REPORTS = 150  # of one class; learning levels off long before, and memory must not grow for years


class Report(msgspec.Struct, frozen=True):
    """What a wearer said that they felt in one utterance."""

    id: str
    space: str
    label: str
    packed: bytes  # the features, as little-endian float32

    @property
    def features(self) -> Floats:
        return np.frombuffer(self.packed, "<f4")

    def __repr__(self) -> str:
        return f"Report(id={self.id!r}, space={self.space!r}, label={self.label!r})"


def latest(reports: Sequence[Report]) -> list[Report]:
    """Without those that MOST_REPORTS newer ones of the same class and feature space follow."""
    left = Counter((report.space, report.label) for report in reports)
    kept = []
    for report in reports:
        if left[report.space, report.label] <= MOST_REPORTS:
            kept.append(report)
        left[report.space, report.label] -= 1
    return kept


class Voice(msgspec.Struct, frozen=True):
    seconds: float = 0.0  # of speech heard in set-up
    packed: bytes = b""  # one vector a stretch of it, as little-endian float32
    answered: dict[str, bytes] = {}  # the same for the turns that the wearer has reported on, by report


class State(msgspec.Struct):
    classes: tuple[str, ...] | None = None  # None follows the model
    round: int = 0
    reports: dict[str, Report] = {}
    learned: dict[str, str] = {}  # the label of each report as the last round saw it
    voices: dict[str, Voice] = {}  # by the speaker check's space

    def to_bytes(self) -> bytes:
        body = msgspec.msgpack.encode(self)
        return msgspec.msgpack.encode((FORMAT, zlib.crc32(body), body))

    @classmethod
    def read(cls, data: bytes) -> "State":
        try:
            found, checksum, body = msgspec.msgpack.decode(data, type=tuple[int, int, bytes])
            if found != FORMAT:
                raise InputError(f"the saved tracker has format {found}, and this emotide reads {FORMAT}")
            if zlib.crc32(body) != checksum:
                raise InputError("the saved tracker is damaged: its checksum differs")
            return msgspec.msgpack.decode(body, type=cls)
        except (msgspec.DecodeError, TypeError) as error:
            raise InputError(f"not a saved tracker, or a damaged one: {error}") from error
