"""The wearer's choices, which hold across restarts and without the hub."""

from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from emotide.errors import InputError
from emotide.protocol.zones import by_name
from emotide_agent.core.storage import WEARER, Store


class Pause(msgspec.Struct, frozen=True):
    seconds: float | None  # None: until resumed
    since: float  # Unix time
    boot: str
    monotonic: float


class Answer(msgspec.Struct, frozen=True):
    """A self-report that can still be undone."""

    record: str
    label: str
    time: float  # Unix time
    estimate: str | None = None  # the record of the utterance that it is about
    report: str | None = None  # the tracker's id for it
    replaced: str | None = None  # the label of the answer about that utterance that it changed


class Asked(msgspec.Struct):
    """A questionnaire on one study day."""

    day: int  # local, since 1970
    calls: int = 0
    called_at: float = 0  # Unix time of the last
    answered: bool = False


class Choices(msgspec.Struct):
    version: Literal[1]
    consent: str | None = None  # the version of the text that was accepted
    consented_at: float | None = None  # Unix time; None where that was earlier, and elsewhere
    pause: Pause | None = None
    paused: list[tuple[float, float]] = []  # the Unix times of past pauses, which no recording may overlap
    withdrawn: bool = False
    erasure: bool = False  # has been asked for
    zone: str | None = None  # from the wearer's phone, where it differs from the device's
    latest: float = 0  # Unix time that has certainly come, whatever the clock says later
    boot: str = ""  # the last one seen
    stale_until: float | None = None  # a clock that dates that boot before this Unix time is not believed
    prompts: list[datetime] = []
    answers: list[Answer] = []
    acted: dict[str, list[str]] = {}  # for the record of each task of voice set-up, the tracker's reports
    recording: str | None = None  # the task that was begun and has not ended: a class, or "" for calm talk
    voice_unfinished: bool = False  # set-up was begun, and has not heard enough
    put_off: tuple[str, float] | None = None  # under which model the rest was, and the Unix time
    asked: dict[str, Asked] = {}
    support_until: float = 0  # Unix time; see `Agenda.support`
    told_of_measures: bool = False

    def __post_init__(self) -> None:
        if self.zone is not None:
            known_zone(self.zone)


def known_zone(name: str) -> ZoneInfo:
    if (zone := by_name(name)) is None:
        raise InputError(f"unknown time zone {name[:64]!r}")
    return zone


class Wearer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.choices = store.load(WEARER, msgspec.json.Decoder(Choices).decode) or Choices(1)

    def save(self) -> None:
        saved = self._store.save(WEARER, msgspec.json.encode(self.choices))
        if not saved and (self.choices.pause or self.choices.withdrawn):
            # On a full disk the old file would have a restart listen again. With none, it asks for consent.
            self._store.discard(WEARER)
