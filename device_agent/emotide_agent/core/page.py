"""What the wearer's page reads, on any host: the present state, and today hour by hour."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from emotide.protocol import wire
from emotide.share import Sums
from emotide_agent.core.core import Core

HOUR = 3600


@dataclass
class Hour:
    hour: int  # local
    speech: dict[str, float] = field(default_factory=dict)  # milliseconds by class; "" where not judged
    coverage: Counter[str] = field(default_factory=Counter)  # seconds by state, "off" among them


def state(core: Core) -> dict[str, Any]:
    """The view, with the present and whatever else changes too often to be in it."""
    present = {"monotonic": core.time.monotonic, "now": core.time.now(), "unsent": core.outbox.unsent}
    view = msgspec.structs.asdict(core.view) | {"catalogue": core.view.catalogue.version}
    return view | present | {"withdrawal": _withdrawal(core), "contributing": core.cohort.agreed}


def _withdrawal(core: Core) -> dict[str, bool] | None:
    choices = core.device.wearer.choices
    if core.view.hold != "withdrawn":
        return None
    waiting = any(core.outbox.awaits(wire.Withdrawal(erase)) for erase in (False, True))
    return {"erase": choices.erasure, "sent": not waiting}


def today(core: Core) -> list[Hour]:
    """From the first hour in which the agent ran. Speech that may yet be asked about is left out."""
    if core.settings.hide_timeline:
        return []
    now, prompts = core.time.date(), core.settings.prompts
    shown_until = now - prompts.recent_seconds - (60 * prompts.expiry_minutes if core.view.question else 0)
    midnight = core.time.local(now).replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    kept = [(record.start, record.body) for record in core.outbox.since(midnight - HOUR)]
    if (span := core.coverage.open) is not None:
        kept.append((now - span.duration_ms / 1000, span))
    day = [Hour(hour) for hour in range(int(now - midnight) // HOUR + 1)]
    sums = [Sums() for _ in day]
    for start, body in kept:
        if isinstance(body, wire.Estimate) and midnight <= start < shown_until - body.duration_ms / 1000:
            if body.verified or core.settings.allow_unverified:
                sums[int(start - midnight) // HOUR].add(_weights(body), 0, 1)
        elif isinstance(body, wire.Coverage):
            for hour in day:
                since = start - midnight - hour.hour * HOUR
                if (seconds := round(min(since + body.duration_ms / 1000, HOUR) - max(since, 0))) > 0:
                    hour.coverage[body.state] += seconds
    for hour, summed in zip(day, sums, strict=True):
        unjudged = summed.weights.pop("", 0)
        speech = {name: share * summed.seconds for name, share in summed.shares().items()} | {"": unjudged}
        hour.speech = {name: milliseconds for name, milliseconds in speech.items() if milliseconds}
    while day and not (day[0].coverage or day[0].speech):
        del day[0]
    for hour in day:
        hour.coverage["off"] += max(
            0, min(int(now - midnight) - hour.hour * HOUR, HOUR) - hour.coverage.total()
        )
    return day


def _weights(body: wire.Estimate) -> dict[str, float]:
    """Times its milliseconds of speech."""
    if not body.weights:
        return {body.label or "": body.speech_ms}
    parts = zip(body.probabilities, body.weights, strict=True)
    return {name: body.speech_ms * weight / wire.UNIT for name, weight in parts}


READS: dict[str, Callable[[Core], object]] = {
    "state": state,
    "today": today,
    "catalogue": lambda core: core.view.catalogue,
}
