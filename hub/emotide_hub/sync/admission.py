"""Which of a batch's records may be stored, and at what time."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from emotide.protocol import wire
from emotide.protocol.sealing import Rejected, decode_body

DAY_MS = 86_400_000
MAX_AHEAD_MS = 366 * DAY_MS
MAX_COVERAGE_MS = 800 * DAY_MS  # in one batch; each hour of it is a row to write
# These only ever reduce what is held, or document the wearer's will, so they are never too late.
TIMELESS = (wire.Tombstone, wire.Withdrawal, wire.Consent)


class Admitted(NamedTuple):
    start_ms: int
    utc_offset: int
    certain: bool
    body: wire.Body
    redated: bool


def admit(batch: wire.Batch, device: Any, now: float) -> Iterator[tuple[str, Admitted | str]]:
    """Each record's id, with what to store or the reason to refuse it."""
    now_ms, enrolled_ms = round(now * 1000), round(device.enrolled_at * 1000)
    stopped_ms, ends_ms = (
        math.inf if at is None else at * 1000 for at in (device.stopped_at, device.ends_at)
    )
    covered_ms = 0
    for series in batch.series:
        certain, origin = series.anchored, series.origin_ms
        if not certain and origin < enrolled_ms - MAX_AHEAD_MS:
            origin = enrolled_ms  # a clock that began in 1970
        # A record of unknown time may well have been made after the participant withdrew.
        doubtful = not certain and device.withdrawn_at is not None
        for record in series.records:
            id = wire.record_id(series.run, record.number)
            start_ms = origin + record.monotonic_ms
            if not certain:
                start_ms = min(start_ms, now_ms)
            try:
                body = decode_body(record.body)
            except Rejected:
                yield id, "malformed"
                continue
            if isinstance(body, wire.Coverage):
                covered_ms += body.duration_ms
                if covered_ms > MAX_COVERAGE_MS:
                    yield id, "oversized"
                    continue
            if not 0 <= start_ms <= now_ms + MAX_AHEAD_MS:
                yield id, "clock"
            elif (start_ms > stopped_ms or doubtful) and not isinstance(body, TIMELESS):
                yield id, "stopped"
            elif start_ms > ends_ms and not isinstance(body, TIMELESS):
                yield id, "ended"
            else:
                yield id, Admitted(start_ms, record.utc_offset, certain, body, series.redated)
