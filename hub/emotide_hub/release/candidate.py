"""A model refitted to a study's contributions. It is made when asked for and never stored, so that one
which is taken back is in no later candidate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, func

from emotide.bundle.archive import Bundle
from emotide.bundle.manifest import Manifest
from emotide.errors import InputError
from emotide.population import Summary, width_of
from emotide.population.refit import refit
from emotide.protocol import wire
from emotide_hub.enrolment import studies
from emotide_hub.release import classes, contributions, models
from emotide_hub.store.schema import releases
from emotide_hub.wording import counted

NAME = "cohort"
FEWEST = 10  # contributors
FEWEST_OF_CLASS = 5  # or the model would show one wearer's means to all the others


@dataclass(frozen=True)
class Makings:
    study: Row[Any]
    base: int  # the release that is refitted; 0 for the default model
    summaries: dict[str, Summary]  # by participant's code
    simulated: bool

    @property
    def enough(self) -> bool:
        return len(self.summaries) >= FEWEST


def makings(connection: Connection, study: Row[Any]) -> Makings:
    """Simulated wearers count only in a study to which no real one contributes."""
    # From the last model that no cohort made, or the same wearers would count twice.
    base = classes.coming(connection, study.id, ~func.coalesce(releases.c.model, "").startswith(f"{NAME}-"))
    manifest = models.of_release(connection, base).manifest
    real = contributions.of_study(connection, study.id, simulated=False)
    given = real or contributions.of_study(connection, study.id, simulated=True)
    names = studies.settings(study.settings).classes
    summaries = _summaries(given, manifest, names)
    if len(summaries) >= FEWEST:
        had = Counter(name for each in summaries.values() for name in each.counts)
        summaries = _summaries(given, manifest, [name for name in names if had[name] >= FEWEST_OF_CLASS])
    return Makings(study, base, summaries, bool(given) and not real)


def build(connection: Connection, found: Makings) -> Bundle:
    """The same contributions give the same bytes."""
    name = found.study.name
    if not studies.settings(found.study.settings).cohort:
        raise InputError(f"study {name} does not learn from its wearers: turn that on in its settings")
    if not found.enough:
        raise InputError(
            f"a candidate takes {FEWEST} contributors, and study {name} has {len(found.summaries)}"
        )
    wearers = counted(len(found.summaries), "simulated wearer" if found.simulated else "wearer")
    base = models.whole(connection, found.base)
    return refit(base, list(found.summaries.values()), name=NAME, source=f"{wearers} of one study")


def _summaries(
    given: dict[str, wire.Contribution], manifest: Manifest, names: Sequence[str]
) -> dict[str, Summary]:
    """Of these classes. What does not fit the model is left out, so that no device can hold up the rest."""
    found = {}
    for code, each in given.items():
        if each.views != manifest.views:
            continue
        counts = {
            name: count
            for name, (count, mean) in each.means.items()
            if name in names and count and len(mean) == width_of(manifest)
        }
        means = {name: np.frombuffer(each.means[name][1], "i1") * np.float32(wire.STEP) for name in counts}
        if len(counts) > 1:
            found[code] = Summary(each.views, counts, means)
    return found
