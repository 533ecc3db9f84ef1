"""The reasons for which a release is refused."""

import math

from emotide.bundle import archive
from emotide.errors import InputError
from emotide.protocol import wire
from emotide.protocol.statements import Release, Trust
from emotide_agent.core.journal import Journal

CHANCE = 0.01  # below which a loss on the wearer's reports is not put down to luck
LONGEST_REASON = 200  # characters; it travels in every heartbeat


def verify(signed: wire.Signed, trust: Trust, journal: Journal) -> Release:
    release, highest = trust.verify(signed, Release), journal.status.highest
    # The one in use is no replay: a hub offers it again when it halts the next.
    if release not in (journal.highest, journal.current) and release.number <= highest:
        raise InputError(f"its number is not above {highest}, the highest seen")
    return release


def oddity(release: Release) -> str | None:
    """What is known before a byte is fetched."""
    if sum(part.size for part in release.parts.values()) > archive.LARGEST:
        return f"it is over {archive.LARGEST >> 20} MB"
    strange = sorted(release.parts.keys() - archive.PARTS)
    return f"it holds an unexpected part, {strange[0][:80]!r}" if strange else None


def worse(old: list[bool], new: list[bool]) -> str | None:
    """A sign test on the reports that just one of the two models gets right."""
    lost = sum(a and not b for a, b in zip(old, new, strict=True))
    gained = lost + sum(new) - sum(old)
    if sum(math.comb(lost + gained, count) for count in range(gained + 1)) / 2 ** (lost + gained) >= CHANCE:
        return None
    return f"it is worse for this wearer: {sum(new)} of {len(old)} self-reports right, against {sum(old)}"


def brief(reason: object | None) -> str | None:
    printable = "".join(c if c.isprintable() else " " for c in str(reason or ""))
    return " ".join(printable.split())[:LONGEST_REASON] or None
