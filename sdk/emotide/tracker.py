"""One wearer: a stream in, estimates out, and what they have taught the model."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from emotide import adaptation, audio
from emotide.adaptation import Adapted
from emotide.audio import RATE, Floats
from emotide.doubt import Quality, doubt
from emotide.errors import InputError
from emotide.estimate import Estimate
from emotide.listening import voice
from emotide.listening.segmenter import Segmenter, Utterance, trim, utterances
from emotide.model import Model
from emotide.state import Report, State, Voice, latest

LONGEST_GAP = 10**9  # seconds


class Tracker:
    """Uses no disk, network or threads. `classes` may hold names that the model was never trained on.

    >>> from emotide import load_model
    >>> Tracker(load_model()).feed([0.0] * 16_000, 16_000)
    []
    """

    def __init__(self, model: Model, *, classes: Sequence[str] | None = None) -> None:
        self.model = model
        self.classes = adaptation.check_classes(model, classes)
        self.last_speech: float | None = None  # stream time at which anyone's last utterance ended
        self._state = State(classes=None if classes is None else self.classes)
        self._adapted = self._replay(model, self.classes, {})
        self._converter = audio.Converter()
        self._segmenter = Segmenter(model)

    def feed(self, samples: ArrayLike, rate: float) -> list[Estimate]:
        """Continue the stream with a block of any size; returns the wearer's utterances that ended in it."""
        return self._hear(self._segmenter.feed(self._converter.convert(samples, rate)))

    def flush(self) -> list[Estimate]:
        """The estimates still pending at the end of a stream."""
        return self.gap(0)

    def gap(self, seconds: float) -> list[Estimate]:
        """Audio was lost or not captured: end the open utterance, and move the stream's clock on."""
        if not 0 <= seconds <= LONGEST_GAP:
            raise InputError(f"a gap lasts from 0 to {LONGEST_GAP:,} seconds, not {seconds}")
        ended = self._segmenter
        pending = [*ended.feed(self._converter.flush()), *ended.finish()]
        self._segmenter = Segmenter(self.model, ended.position + round(seconds * RATE))
        return self._hear(pending)

    @property
    def position(self) -> float:
        """Seconds since the stream began."""
        return self._segmenter.position / RATE

    @property
    def speaking(self) -> bool:
        """Someone is in the middle of an utterance."""
        return self._segmenter.speaking

    def classify(self, samples: ArrayLike, rate: float) -> Estimate:
        """One clip that is known to be the wearer's. Changes no state."""
        return self.estimate(trim(self.model, audio.clip(samples, rate)))

    def estimate(self, utterance: Utterance, *, verified: bool = False) -> Estimate:
        """For a host that segments by itself. Changes no state, so threads may call it together."""
        features = self.model.features(utterance.samples)
        scores = self.predict(features[None])[0].astype(float)
        scores /= scores.sum()
        quality = Quality.of(utterance.samples)
        reason = doubt(self._adapted.limits(scores), quality, utterance.speech, scores.max())
        return Estimate(
            start=utterance.start / RATE,
            end=utterance.end / RATE,
            speech=utterance.speech,
            probabilities=dict(zip(self.classes, scores.tolist(), strict=True)),
            label=None if reason else self.classes[scores.argmax()],
            doubt=reason,
            noise_db=quality.noise_db,
            verified=verified,
            model=self.model.id,
            round=self.round,
            space=self.model.space,
            features=features,
        )

    def predict(self, features: ArrayLike) -> Floats:
        """Probabilities [N, classes] for the features of earlier estimates, as the model stands now."""
        return self._adapted.predict(features)

    def labels(self, probabilities: ArrayLike) -> list[str | None]:
        """Those that go with what `predict` gave, where the sound itself leaves no doubt."""
        rows, limits = np.asarray(probabilities), self._adapted.limits
        if rows.shape[1:] != (len(self.classes),):
            raise InputError(f"probabilities must be shaped [N, {len(self.classes)}], not {rows.shape}")
        return [self.classes[row.argmax()] if row.max() >= limits(row).confidence else None for row in rows]

    def report(self, estimate: Estimate, label: str) -> Report:
        """Keep a self-report for the next round. A second one on the same estimate replaces the first."""
        if not isinstance(estimate, Estimate):
            raise InputError(f"a report is made on an Estimate, not on {type(estimate).__name__}")
        packed = estimate.features.astype("<f4").tobytes()
        name = hashlib.blake2b(estimate.space.encode() + packed, digest_size=8).hexdigest()
        report = Report(name, estimate.space, adaptation.check_label(label, self.classes), packed)
        self._state.reports[name] = report
        return report

    def undo(self, report_id: str) -> None:
        """Forget a report, and at once whatever was learned from it."""
        if self._state.reports.pop(report_id, None) is None:
            raise InputError(f"there is no report {report_id!r}")
        if report_id in self._state.learned:
            self._learn({name: label for name, label in self._state.learned.items() if name != report_id})

    @property
    def reports(self) -> list[Report]:
        """Oldest first. Those of another feature space or class list are kept, but unused."""
        return list(self._state.reports.values())

    def adapt(self) -> None:
        """One ASPF round over the reports so far. Without new ones, nothing changes."""
        kept = latest(self.reports)
        labels = {report.id: report.label for report in kept}
        if labels != self._state.learned:
            self._learn(labels)
        self._state.reports = {report.id: report for report in kept}

    @property
    def round(self) -> int:
        """How often the personalisation has changed."""
        return self._state.round

    def add_voice(self, samples: ArrayLike, rate: float, label: str | None = None) -> float:
        """Learn the wearer's voice from a recording of them alone; returns the seconds of speech found.

        With a label, each utterance is a self-report too.
        """
        if label is not None:
            adaptation.check_label(label, self.classes)
        space, before = voice.check_of(self.model).space, self.voice_seconds
        for utterance in utterances(self.model, audio.clip(samples, rate)):
            self._state.voices[space] = voice.extend(self.model, self._voice or Voice(), utterance)
            if label is not None:
                self.report(self.estimate(utterance, verified=True), label)
        return self.voice_seconds - before

    def clear_voice(self) -> None:
        self._state.voices.clear()

    @property
    def has_voice(self) -> bool:
        """`feed` drops other speakers, and marks its estimates as verified."""
        return self._voice is not None

    @property
    def voice_seconds(self) -> float:
        return self._voice.seconds if self._voice else 0.0

    def switch(self, model: Model) -> None:
        """Go on with another model, losing no audio, and replay the reports onto it."""
        classes = adaptation.check_classes(model, self._state.classes)
        graph, adapted = model.graph("speech"), self._replay(model, classes, self._state.learned)
        self.model, self.classes, self._adapted = model, classes, adapted
        self._segmenter.detector.graph = graph

    def save(self) -> bytes:
        """The personal state. It holds features of the wearer's voice, but no audio."""
        return self._state.to_bytes()

    @classmethod
    def restore(cls, model: Model, data: bytes, *, classes: Sequence[str] | None = None) -> "Tracker":
        """What `save` gave, on any model, with a new stream. The classes stay as saved unless given."""
        state = State.read(data)
        tracker = cls(model, classes=state.classes if classes is None else classes)
        state.classes, tracker._state = tracker._state.classes, state
        tracker._adapted = tracker._replay(model, tracker.classes, state.learned)
        return tracker

    @property
    def _voice(self) -> Voice | None:
        check = self.model.manifest.speaker
        return self._state.voices.get(check.space) if check else None

    def _learn(self, labels: dict[str, str]) -> None:
        self._adapted = self._replay(self.model, self.classes, labels)
        self._state.learned = labels
        self._state.round += 1

    def _replay(self, model: Model, classes: Sequence[str], labels: dict[str, str]) -> Adapted:
        reports = self._state.reports
        usable = [
            name for name, label in labels.items() if reports[name].space == model.space and label in classes
        ]
        features = [reports[name].features for name in usable]
        return adaptation.adapt(model, features, [labels[name] for name in usable], classes=classes)

    def _hear(self, found: Iterable[Utterance]) -> list[Estimate]:
        estimates = []
        for utterance in found:
            self.last_speech = utterance.end / RATE
            profile = self._voice
            if profile is None or voice.matches(self.model, profile, utterance.samples):
                estimates.append(self.estimate(utterance, verified=profile is not None))
        return estimates
