"""Probation in a new feature space, where old reports compare nothing: both models face the next answers."""

import logging
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from emotide.audio import RATE
from emotide.errors import EmotideError
from emotide.estimate import Estimate
from emotide.listening.segmenter import Utterance
from emotide.model import Model
from emotide.tracker import Tracker

log = logging.getLogger(__name__)
LONGEST = 60 * RATE  # samples held: 2 MB

Guesses = dict[str, tuple[str, str]]  # by report, the old model's class and the new one's


class Recent:
    """The wearer's turns that an answer may yet be about, in memory only.

    They cost far less than keeping the old model loaded, which so hears only those that get an answer.
    """

    def __init__(self) -> None:
        self._turns: list[tuple[Estimate, NDArray[np.float16]]] = []

    def add(self, estimate: Estimate, utterance: Utterance) -> None:
        self._turns.append((estimate, utterance.clean.astype(np.float16)))

    def clear(self) -> None:
        self._turns = []

    def keep(self, since: float, asked: Estimate | None = None) -> None:
        """Those that ended after this time on the stream, and the one that a prompt is about."""
        room, kept = LONGEST, []
        for estimate, samples in reversed(self._turns):
            room -= len(samples)
            if estimate is asked or (estimate.end >= since and room >= 0):
                kept.append((estimate, samples))
        self._turns = kept[::-1]

    def guesses(self, tracker: Tracker, known: Guesses, old: Callable[[], Model]) -> Guesses:
        """For the turns that have just been reported on. Neither model has learned from that report."""
        fresh = {report.packed: report.id for report in tracker.reports if report.id not in known}
        found = {}
        for estimate, samples in self._turns:
            if estimate.model == tracker.model.id and (report := fresh.get(estimate.features.tobytes())):
                try:
                    rival = Tracker.restore(old(), tracker.save(), classes=tracker.classes)
                    (chances,) = rival.predict([rival.model.features(samples.astype(np.float32))])
                except EmotideError as error:  # which says nothing against the new one
                    log.warning("the previous model cannot be compared with: %s", error)
                    continue
                new = max(estimate.probabilities, key=estimate.probabilities.__getitem__)
                found[report] = rival.classes[chances.argmax()], new
        return found
