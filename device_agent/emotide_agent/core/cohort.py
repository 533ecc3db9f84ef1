"""What a wearer gives toward a better model for their study, if they agree to: a mean for each class.

It is never a record, so the outbox holds no copy that could be sent after a change of mind.
"""

from collections import defaultdict
from contextlib import suppress
from typing import Literal

import msgspec
import numpy as np

from emotide.errors import InputError, ModelError
from emotide.language import _
from emotide.population import summarise
from emotide.protocol import wire
from emotide.state import Report
from emotide.tracker import Tracker
from emotide_agent.core.storage import COHORT, Store

# Reports join and leave a mean in fixed groups, or the difference of two means would be one utterance.
GROUP = 3
MOST_GROUPS = 4  # of a class, the latest; the fit counts no more reports than that


class _Saved(msgspec.Struct):
    format: Literal[1] = 1
    agreed: str | None = None  # under which version of the consent text
    groups: list[tuple[str, list[str]]] = []  # a class, and its reports' ids


class Cohort:
    """Only `agree` gives the agreement, and only the wearer's own command calls that."""

    def __init__(self, store: Store) -> None:
        self.contribution: wire.Contribution | None = None
        self._store = store
        self._saved = store.load(COHORT, msgspec.json.Decoder(_Saved).decode) or _Saved()
        self._made_from: object = None

    @property
    def agreed(self) -> bool:
        return self._saved.agreed is not None

    def agree(self, settings: wire.Settings) -> None:
        if not settings.cohort:
            raise InputError(_("this study does not learn from its wearers"))
        self._saved.agreed = settings.consent_version
        self._save()

    def take_back(self) -> None:
        self._saved.agreed = None
        if not self._save():
            self._store.discard(COHORT)  # on a full disk the old file would have a restart agree again

    def follow(self, tracker: Tracker, settings: wire.Settings, *, left: bool) -> None:
        """After each event. The agreement lapses with the study's switch, its consent text, or the wearer."""
        if left and self._saved != _Saved():
            self._saved = _Saved()
            self._store.remove(COHORT)
        if self.agreed and not (settings.cohort and settings.consent_version == self._saved.agreed):
            self.take_back()
        if self._made_from != (now := (self.agreed, tracker.model.id, tracker.round, tracker.classes)):
            self.contribution = self._summarise(tracker) if self.agreed else None
            self._made_from = now

    def _summarise(self, tracker: Tracker) -> wire.Contribution | None:
        if tracker.model.manifest.views is None:
            return None
        reports = {report.id: report for report in tracker.reports}
        # The groups must outlast a restart before anything made of them is sent.
        if not self._regroup(reports):
            return None
        usable: defaultdict[str, list[Report]] = defaultdict(list)
        for label, ids in self._saved.groups:
            group = [reports[name] for name in ids if name in reports]
            whole = [(each.label, each.space) for each in group] == [(label, tracker.model.space)] * GROUP
            if whole and label in tracker.classes:
                usable[label] += group
        chosen = [report for own in usable.values() for report in own[-GROUP * MOST_GROUPS :]]
        if len(usable) < 2:  # one class alone shows the voice, and nothing of the emotions
            return None
        features, labels = [each.features for each in chosen], [each.label for each in chosen]
        with suppress(ModelError):  # which the next estimate will deal with
            summary = summarise(tracker.model, features, labels)
            steps = {name: np.rint(mean / wire.STEP).clip(-127, 127) for name, mean in summary.means.items()}
            means = {
                name: (summary.counts[name], each.astype("i1").tobytes()) for name, each in steps.items()
            }
            return wire.Contribution(summary.views, means)
        return None

    def _regroup(self, reports: dict[str, Report]) -> bool:
        """A group that loses a report to an undo is spent: its others never join another."""
        groups = [(label, ids) for label, ids in self._saved.groups if not reports.keys().isdisjoint(ids)]
        grouped, free = {name for _label, ids in groups for name in ids}, defaultdict(list)
        for report in reports.values():
            if report.id not in grouped:
                free[report.space, report.label].append(report.id)
        for (_space, label), ids in free.items():
            groups += [(label, ids[at : at + GROUP]) for at in range(0, len(ids) - GROUP + 1, GROUP)]
        self._saved.groups = groups
        return self._save()

    def _save(self) -> bool:
        return self._store.save(COHORT, msgspec.json.encode(self._saved))
