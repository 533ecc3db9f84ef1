"""Whether the agent may capture: consent, pauses, withdrawal and the study's orders. Needs no network."""

import math
from typing import Literal

from emotide.errors import InputError
from emotide.language import _
from emotide.protocol import wire
from emotide_agent.core.outbox import Outbox
from emotide_agent.core.time import Time
from emotide_agent.core.wearer import Pause, Wearer

Hold = Literal["erased", "withdrawn", "stopped", "ended", "consent", "paused", "voice"]

LONGEST_PAUSE = 7 * 86_400  # seconds; a longer one is "until resumed"
FINAL: tuple[Hold, ...] = ("erased", "withdrawn", "stopped", "ended")
EXPLANATIONS: dict[Hold, str] = {
    "erased": _("the study has ordered this device erased"),
    "withdrawn": _("the wearer has withdrawn"),
    "stopped": _("the study has stopped this device"),
    "ended": _("the participant's end date has passed"),
    "consent": _("the wearer has not accepted the current consent text"),
    "paused": _("the wearer has paused"),
    "voice": _("voice set-up has not been done"),
}


class Permission:
    def __init__(self, wearer: Wearer, time: Time, outbox: Outbox) -> None:
        self._wearer, self._time, self._outbox = wearer, time, outbox

    def hold(self, desired: wire.Desired, *, needs_voice: bool) -> Hold | None:
        """The first reason against capturing."""
        choices, now = self._wearer.choices, self._time.now()
        if desired.order == "erase":
            return "erased"
        if choices.withdrawn:
            return "withdrawn"
        if desired.order == "stop":
            return "stopped"
        if desired.ends_ms is not None and now * 1000 >= desired.ends_ms:
            return "ended"
        if choices.consent != desired.settings.consent_version:
            return "consent"
        if self.paused_until() is not None:
            return "paused"
        return "voice" if needs_voice and not desired.settings.allow_unverified else None

    def has_left(self, desired: wire.Desired) -> bool:
        """By withdrawal, or the hub's order. Version 0 is no order: it stands in for lost settings."""
        return self._wearer.choices.withdrawn or (desired.order != "run" and desired.version > 0)

    def objection(self, start: float, end: float) -> str | None:
        """Why a recording between these Unix times may not be taken, even if one could be now."""

        def when(at: float) -> str:
            return self._time.local(at).isoformat(timespec="seconds")

        consented_at = self._wearer.choices.consented_at
        if consented_at is not None and start < consented_at:
            return f"it would start at {when(start)}, before the wearer consented at {when(consented_at)}"
        for since, until in self._wearer.choices.paused:
            if start < until and since < end:
                pause = f"the wearer's pause from {when(since)} to {when(until)}"
                return f"from {when(start)}, it would overlap {pause}"
        return None

    def consent(self, version: str, *, elsewhere: bool = False) -> None:
        choices = self._wearer.choices
        if choices.consent != version:
            self._outbox.add(wire.Consent(version))
            choices.consent, choices.consented_at = version, self._time.date()
        if elsewhere:
            choices.consented_at = None
        self._wearer.save()

    def pause(self, seconds: float | None) -> None:
        if seconds is not None and not 0 < seconds <= LONGEST_PAUSE:
            raise InputError(
                _("a pause lasts up to 7 days, or until resumed; not {seconds} s", seconds=seconds)
            )
        self._replace(Pause(seconds, self._time.now(), self._time.reading.boot, self._time.monotonic))

    def resume(self) -> None:
        self._replace(None)

    def paused_until(self) -> float | None:
        """Monotonic seconds: infinite until resumed, and None when not paused."""
        pause, time = self._wearer.choices.pause, self._time
        if pause is None or pause.seconds is None:
            return None if pause is None else math.inf
        if pause.boot != time.reading.boot:
            # The wall clock is consulted this once, so that no later step of it cuts the pause short.
            left = pause.seconds - max(0, time.now() - pause.since)
            self._replace(Pause(left, time.now(), time.reading.boot, time.monotonic))
            return self.paused_until()
        if (until := pause.monotonic + pause.seconds) > time.monotonic:
            return until
        self.resume()
        return None

    def _replace(self, pause: Pause | None) -> None:
        choices, now = self._wearer.choices, self._time.now()
        if (old := choices.pause) is not None:
            until = now if old.seconds is None else min(now, old.since + old.seconds)
            if until > old.since:
                choices.paused.append((old.since, until))
        choices.pause = pause
        self._wearer.save()
