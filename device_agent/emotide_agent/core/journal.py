"""What a device knows of releases. It is one file, so replacing that file is the swap."""

from typing import Literal

import msgspec

from emotide.protocol import wire
from emotide.protocol.statements import Release


class Journal(msgspec.Struct):
    format: Literal[1] = 1
    signers: list[bytes] | None = None  # None until a rotation replaces those of the invite
    highest: Release | None = None  # of those seen with a good signature
    pending: bool = False  # `highest` is neither swapped in nor refused yet
    current: Release | None = None  # None: the model that came with the agent
    previous: Release | None = None  # the last before it that passed probation
    installed: wire.Outcome | None = None
    offered: wire.Outcome | None = None
    probation: int = 0  # estimates that `current` still has to make
    exposed: bool = False  # the agent is running an unproven model or its checks, and has not stopped cleanly
    crashes: int = 0  # starts that found it so
    rival: str | None = None  # the feature space of `previous`, while `current` has to be compared with it
    guesses: dict[str, tuple[str, str]] = {}  # see comparison.Guesses

    @property
    def status(self) -> wire.ReleaseStatus:
        numbers = (release.number if release else 0 for release in (self.current, self.highest))
        return wire.ReleaseStatus(next(numbers), next(numbers), self.installed, self.offered)

    @property
    def checking(self) -> bool:
        return self.offered is not None and self.offered.state == "checking"

    @property
    def digests(self) -> set[str]:
        """Of the parts that must stay on the disk."""
        kept = self.current, self.previous, self.highest if self.pending else None
        return {part.sha256 for release in kept if release for part in release.parts.values()}
