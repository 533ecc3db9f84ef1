"""Voice measures. Each turn's stay on the device, as a note on its record, until its hour is summarised."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta

from emotide.errors import InputError
from emotide.estimate import Estimate
from emotide.language import _
from emotide.measures import MEASURES, TurnMeasures, summary
from emotide.protocol import wire
from emotide.tracker import Tracker
from emotide_agent.core.device import Device
from emotide_agent.core.outbox import Noted

NOTICE = _(
    "This study also measures your voice: its pitch, speed, pauses, loudness and clearness. "
    "The study team gets a summary of each hour, and never sound or words."
)
HOUR = 3600
LEAST_TURNS = 3  # a summary of fewer would be little more than one turn's measures
MOST_SPEECH = 300.0  # seconds that are measured in an hour: enough for a summary, and it bounds the CPU
LOOK = 300.0  # seconds between looks for an hour that has ended
SETTLING = 60.0  # seconds by which a turn's estimate may follow its start


class _Turn(msgspec.Struct, array_like=True):
    """Within the wire's limits, so that a note that has rotted on the disk spoils no summary."""

    method: wire.Name
    seconds: Annotated[float, Meta(gt=0, le=60)]
    pause: Annotated[float, Meta(ge=0)]
    speech: Annotated[float, Meta(ge=0.001, le=60)]
    noise_db: Annotated[float, Meta(ge=-200, le=50)]
    values: Annotated[list[Annotated[float, Meta(ge=-100, le=1000)]], Meta(min_length=6, max_length=6)]


def note(estimate: Estimate, tracker: Tracker) -> bytes | None:
    """What is kept of a turn, if it is the wearer's and has measures."""
    method, (seconds, pause, measures) = tracker.model.manifest.measures, TurnMeasures.of(estimate)
    if not (method and measures and estimate.verified):
        return None
    values = [measures[name] for name in MEASURES]
    return msgspec.msgpack.encode(_Turn(method, seconds, pause, estimate.speech, estimate.noise_db, values))


class HourlyMeasures:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._was_allowed: bool | None = None
        self._look_due = self._hour = -float("inf")
        self._left = 0.0  # seconds of speech that may yet be measured

    @property
    def wanted(self) -> bool:
        desired = self._device.sync.desired
        return desired.settings.voice_measures and not self._device.permission.has_left(desired)

    @property
    def allowed(self) -> bool:
        return self.wanted and self._device.wearer.choices.told_of_measures

    @property
    def notice(self) -> str | None:
        """What the wearer has yet to be told."""
        return NOTICE if self.wanted and not self.allowed else None

    def acknowledge(self) -> None:
        if not self.wanted:
            raise InputError(_("this study does not measure your voice"))
        self._tell(True)

    def count(self, estimate: Estimate) -> None:
        self._left -= estimate.speech * bool(estimate.measures)

    def follow(self, tracker: Tracker, heard: float) -> None:
        """Have it measure only the wearer, and only while that is allowed. What waits goes when it is not.

        `heard` is the monotonic time that its stream has reached.
        """
        allowed = self.allowed
        if not allowed and self._was_allowed is not False:
            self._device.outbox.drop_notes()
            self._tell(False)  # so that they are told again, if the study starts again
        if heard // HOUR != self._hour:
            self._hour, self._left = heard // HOUR, MOST_SPEECH
        self._was_allowed = allowed
        tracker.measuring = allowed and tracker.has_voice and self._left > 0

    def keep_up(self) -> None:
        """Only while no prompt is open, since the wearer may yet disown its turn."""
        time, prompts = self._device.time, self._device.sync.desired.settings.prompts
        if time.monotonic >= self._look_due:
            self._look_due = time.monotonic + LOOK
            self.summarise(open_at=time.date(), grace=SETTLING + prompts.recent_seconds)

    def summarise(self, open_at: float = float("inf"), grace: float = 0) -> None:
        """Every hour but those that go on at a Unix time, or ended within `grace` seconds of it."""
        hours: dict[tuple[float, str | None, str], list[tuple[Noted, _Turn]]] = defaultdict(list)
        for record in self._device.outbox.noted() if self.allowed else ():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # rotten on the disk
                turn = msgspec.msgpack.decode(record.note, type=_Turn)
                start = record.start - (record.start + 60 * record.utc_offset) % HOUR
                hours[round(start), record.guessed_by, turn.method].append((record, turn))
        for (start, *_rest), hour in hours.items():
            if not start - SETTLING <= open_at < start + HOUR + grace:
                records, turns = zip(*hour, strict=True)
                self._device.outbox.replace_notes(list(records), _summary(turns))

    def _tell(self, told: bool) -> None:
        if self._device.wearer.choices.told_of_measures != told:
            self._device.wearer.choices.told_of_measures = told
            self._device.wearer.save()


def _summary(turns: Sequence[_Turn]) -> wire.Measures | None:
    if len(turns) < LEAST_TURNS:
        return None
    found = summary(
        TurnMeasures(one.seconds, one.pause, dict(zip(MEASURES, one.values, strict=True))) for one in turns
    )
    return wire.Measures(
        turns=len(turns),
        speech_ms=round(1000 * sum(turn.speech for turn in turns)),
        noise_db=round(sorted(turn.noise_db for turn in turns)[len(turns) // 2]),
        method=turns[0].method,
        values=tuple(round(found[name] * wire.THOUSAND) for name in MEASURES),
    )
