"""A participant's questionnaire scores, outside scores and voice measures, as one kind of series by day."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, Row

from emotide_hub.datasets import measures
from emotide_hub.flags.shifts import Floats, Integers
from emotide_hub.outcomes import stored
from emotide_hub.questionnaires import results

SCORE, OUTCOME = "score_", "outcome_"  # before a questionnaire's name, and an outside score's


class Points(NamedTuple):
    days: Integers  # a day may come twice
    values: Floats
    weights: Floats | None = None  # in a mean; equal if None


def load(
    connection: Connection, person: Row[Any], first: int = 0, last: int = 2**31 - 1
) -> dict[str, Points]:
    """By the name of its column in the analysis table, each series that has a value on these days."""
    asked = results.scores(connection, [person.id], first, last)
    found = _grouped(SCORE, ((one.day, one.instrument, one.score) for one in asked))
    found |= _grouped(OUTCOME, stored.scores(connection, person.id, first, last))
    days, seconds, measured = measures.daily(connection, person.id, first, last)
    found |= {name: Points(days, values, seconds) for name, values in measured.items() if len(days)}
    return found


def _grouped(prefix: str, scores: Iterable[tuple[int, str, float | None]]) -> dict[str, Points]:
    found: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for day, name, score in scores:
        if score is not None:
            found[name].append((day, score))
    return {prefix + name: Points(*map(np.array, zip(*found[name], strict=True))) for name in sorted(found)}
