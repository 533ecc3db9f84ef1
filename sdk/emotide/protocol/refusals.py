"""Why a hub refuses records, as a device and the pages both put it."""

REASONS = {
    "ended": "made after the participant's last day",
    "stopped": "made, or perhaps made, after a withdrawal or the device's replacement",
    "clock": "dated too far from the hub's clock",
    "malformed": "unreadable to the hub",
    "oversized": "past the hub's limits",
}


def explain_refusals(refused: dict[str, int]) -> str:
    """Counts of refused records by reason, in words."""
    return "; ".join(f"{count:,} {REASONS.get(reason, reason)}" for reason, count in sorted(refused.items()))
