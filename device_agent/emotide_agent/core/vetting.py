"""The reasons for which a release is refused, or given up."""

import math
from collections import Counter
from collections.abc import Sequence

from emotide.bundle import archive
from emotide.errors import InputError
from emotide.protocol import wire
from emotide.protocol.statements import Release, Trust
from emotide_agent.core.journal import Journal

CHANCE = 0.01  # below which a loss on the wearer's reports is not put down to luck
LAST_CHANCE = 0.05  # the same, for one that still trails when the answers run out
FEWEST_ANSWERS, MOST_ANSWERS = 20, 60  # on which a model of a new feature space passes
BEHIND = 0.1  # share of those answers by which it may trail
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


def worse(old: list[bool], new: list[bool], chance: float = CHANCE, kind: str = "self-reports") -> str | None:
    """A sign test on the reports that just one of the two models gets right."""
    lost = sum(a and not b for a, b in zip(old, new, strict=True))
    gained = lost + sum(new) - sum(old)
    if sum(math.comb(lost + gained, count) for count in range(gained + 1)) / 2 ** (lost + gained) >= chance:
        return None
    return f"it is worse for this wearer: {sum(new)} of {len(old)} {kind} right, against {sum(old)}"


def verdict(labels: Sequence[str], old: list[bool], new: list[bool]) -> tuple[bool, str | None]:
    """On the wearer's answers so far, and which each model got right: is it decided, and why against it?"""
    # A model that always names the usual answer is at chance, however often it is right.
    usual = [label for label, _ in Counter(labels).most_common(1)]
    rare = [at for at, label in enumerate(labels) if label not in usual]
    tests = {
        "answers": (old, new),
        "less usual answers": ([old[at] for at in rare], [new[at] for at in rare]),
    }
    trailing = [(kind, a, b) for kind, (a, b) in tests.items() if sum(a) - sum(b) > BEHIND * len(a)]
    last = len(labels) >= MOST_ANSWERS
    for kind, a, b in trailing:
        if reason := worse(a, b, LAST_CHANCE if last else CHANCE, kind):
            return True, reason
    return last or (len(labels) >= FEWEST_ANSWERS and not trailing), None


def brief(reason: object | None) -> str | None:
    printable = "".join(c if c.isprintable() else " " for c in str(reason or ""))
    return " ".join(printable.split())[:LONGEST_REASON] or None
