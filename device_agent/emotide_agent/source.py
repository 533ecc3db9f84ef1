"""What the agent listens to: a microphone, a recording or a simulated life."""

from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray


@dataclass(frozen=True)
class Sound:
    samples: NDArray[Any]  # frames, or frames by channels
    rate: int  # Hz
    end: float  # monotonic seconds on the agent's clock

    @property
    def start(self) -> float:
        return self.end - len(self.samples) / self.rate


@dataclass(frozen=True)
class Gap:
    """No audio came. Without a fault it is a quiet room that a simulation skips."""

    start: float  # monotonic seconds on the agent's clock
    end: float
    fault: str | None


class Source(Protocol):
    """Where an `Agent` gets its sound."""

    live: bool  # it is happening now: the wearer can be asked, and anybody may be speaking

    def read(self) -> Sound | Gap | None:
        """What came next, within about a second; None at the end. Starts capturing if need be."""

    def rest(self) -> Gap | None:
        """Capture nothing, and let a moment pass. None at the end."""

    def close(self) -> None:
        """Stop capturing, and free what that held."""
