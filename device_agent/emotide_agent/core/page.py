"""What the wearer's page reads, on any host: the present state, and today hour by hour."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import msgspec

from emotide.protocol import wire
from emotide_agent.core import voice
from emotide_agent.core.core import Core

HOUR = 3600


@dataclass
class Hour:
    hour: int  # local
    speech: Counter[str] = field(default_factory=Counter)  # milliseconds by label; "" where unsure
    coverage: Counter[str] = field(default_factory=Counter)  # seconds by state, "off" among them


def state(core: Core) -> dict[str, Any]:
    """The view, with the present and whatever else changes too often to be in it."""
    present = {"monotonic": core.time.monotonic, "now": core.time.now(), "unsent": core.outbox.unsent}
    return msgspec.structs.asdict(core.view) | present | {"voice_needed": voice.ENOUGH}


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
    for start, body in kept:
        if isinstance(body, wire.Estimate) and midnight <= start < shown_until - body.duration_ms / 1000:
            day[int(start - midnight) // HOUR].speech[body.label or ""] += body.speech_ms
        elif isinstance(body, wire.Coverage):
            for hour in day:
                since = start - midnight - hour.hour * HOUR
                if (seconds := round(min(since + body.duration_ms / 1000, HOUR) - max(since, 0))) > 0:
                    hour.coverage[body.state] += seconds
    while day and not (day[0].coverage or day[0].speech):
        del day[0]
    for hour in day:
        hour.coverage["off"] = max(
            0, min(int(now - midnight) - hour.hour * HOUR, HOUR) - hour.coverage.total()
        )
    return day
