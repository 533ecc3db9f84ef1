"""The stretches in which no device listened, and why."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from emotide_hub.store import plain
from emotide_hub.store.schema import coverage

REASONS = {
    "listening": "Listening",
    "paused": "Paused by the wearer",
    "microphone": "Microphone fault",
    "waiting": "Waiting for the wearer",
    "off": "Device off",
}
UNKNOWN = "No record yet: off, or offline"
LISTED_DAYS = 31
_SHORTEST = 60  # seconds
_UPLOAD_LAG = 1_800


@dataclass
class CoverageGap:
    start: float
    end: float
    utc_offset: int
    reason: str


def between(connection: Connection, participant: int, since: float, before: float) -> list[CoverageGap]:
    """Latest first. Time before the participant's first record is no gap."""
    span = coverage.c
    own = select(span.start, span.end, span.utc_offset, span.state, span.reason)
    own = own.where(span.participant == participant, span.certain)
    earlier = connection.execute(own.where(span.start < since).order_by(span.start.desc()).limit(1)).all()
    rows = [
        *earlier,
        *plain.rows(connection, own.where(span.start >= since, span.start < before).order_by(span.start)),
    ]
    if not rows:
        return []
    found: list[CoverageGap] = []
    reached = max(since, rows[0][0])

    def add(end: float, offset: int, reason: str) -> None:
        if found and found[-1].reason == reason and reached - found[-1].end < _SHORTEST:
            found[-1].end = min(end, before)
        else:
            found.append(CoverageGap(reached, min(end, before), offset, reason))

    for start, end, offset, state, reason in rows:
        if start == reached <= end and state == "listening":  # as nearly all are
            reached = end
            continue
        if start - reached >= _SHORTEST:
            add(start, offset, REASONS["off"])
        reached = max(reached, start)
        if state != "listening" and end > reached:
            add(end, offset, f"{REASONS[state]} ({reason})" if reason else REASONS[state])
        reached = max(reached, end)
    later = connection.execute(own.where(span.start >= before).limit(1)).first()
    if before - reached >= (_SHORTEST if later else _UPLOAD_LAG):
        add(before, rows[-1][2], REASONS["off"] if later else UNKNOWN)
    return [gap for gap in reversed(found) if gap.end - gap.start >= _SHORTEST]
