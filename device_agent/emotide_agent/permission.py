"""Whether the agent may capture now. Needs no network."""

from typing import Literal

from emotide.protocol import wire
from emotide_agent.wearer import Wearer

Hold = Literal["erased", "withdrawn", "stopped", "ended", "consent", "paused", "voice"]

FINAL: tuple[Hold, ...] = ("erased", "withdrawn", "stopped", "ended")
EXPLANATIONS: dict[Hold, str] = {
    "erased": "the study has ordered this device erased",
    "withdrawn": "the wearer has withdrawn",
    "stopped": "the study has stopped this device",
    "ended": "the participant's end date has passed",
    "consent": "the wearer has not accepted the current consent text",
    "paused": "the wearer has paused",
    "voice": "voice set-up has not been done",
}


def has_left(desired: wire.Desired, wearer: Wearer) -> bool:
    """By their own withdrawal, or the hub's order. Version 0 is no order: it stands in for lost settings."""
    return desired.order != "erase" and (
        wearer.choices.withdrawn or (desired.order == "stop" and desired.version > 0)
    )


def objection(wearer: Wearer, start: float, end: float) -> str | None:
    """Why a recording between these Unix times may not be taken, even if one could be now."""

    def when(at: float) -> str:
        return wearer.local(at).isoformat(timespec="seconds")

    consented_at = wearer.choices.consented_at
    if consented_at is not None and start < consented_at:
        return f"it would start at {when(start)}, before the wearer consented at {when(consented_at)}"
    for since, until in wearer.choices.paused:
        if start < until and since < end:
            return (
                f"from {when(start)}, it would overlap the wearer's pause from {when(since)} to {when(until)}"
            )
    return None


def hold(desired: wire.Desired, wearer: Wearer, now: float, *, needs_voice: bool) -> Hold | None:
    """The first reason against capturing."""
    if desired.order == "erase":
        return "erased"
    if wearer.choices.withdrawn:
        return "withdrawn"
    if desired.order == "stop":
        return "stopped"
    if desired.ends_ms is not None and now * 1000 >= desired.ends_ms:
        return "ended"
    if wearer.choices.consent != desired.settings.consent_version:
        return "consent"
    if wearer.pause_left(now):
        return "paused"
    return "voice" if needs_voice and not desired.settings.allow_unverified else None
