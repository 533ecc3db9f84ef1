"""Simulated time."""

import secrets
import time


class FastClock:
    """Stands still until `seconds` is moved on."""

    def __init__(self, start: float, utc_offset: int = 0) -> None:
        self.boot = secrets.token_hex(8)
        self.start = start  # Unix time
        self.offset = utc_offset  # minutes
        self.seconds = 0.0
        self._real = False

    def monotonic(self) -> float:
        return time.time() - self.start if self._real else self.seconds

    def wall(self) -> float:
        return self.start + self.monotonic()

    def utc_offset(self) -> int:
        return self.offset

    def catch_up(self) -> None:
        """Jump to the present and run at its pace, so that a real hub dates the records rightly."""
        self._real = True
