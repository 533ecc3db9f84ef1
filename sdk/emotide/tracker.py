"""One wearer: a stream in, estimates out, and what they have taught the model."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emotide import adaptation, audio
from emotide.adaptation import Adapted
from emotide.audio import RATE, Floats
from emotide.doubt import Quality, sound_doubt
from emotide.errors import InputError
from emotide.estimate import Estimate
from emotide.listening import voice
from emotide.listening.conversation import Conversation, Talk, Tally, Turn
from emotide.listening.segmenter import Segmenter, Utterance, trim, utterances
from emotide.model import Model
from emotide.state import Report, State, Voice, latest

LONGEST_GAP = 10**9  # seconds
RECENT = 40  # turns whose voice a report or `not_me` can still learn from


class Tracker:
    """Uses no disk, network or threads. `classes` may hold names that the model was never trained on.

    >>> from emotide import load_model
    >>> Tracker(load_model()).feed([0.0] * 16_000, 16_000)
    []
    """

    def __init__(self, model: Model, *, classes: Sequence[str] | None = None) -> None:
        self.model = model
        self.classes = adaptation.check_classes(model, classes)
        self.measuring = False  # set it, and estimates carry the voice measures
        self.last_speech: float | None = None  # stream time at which anyone's last utterance ended
        # Called with each of the wearer's turns that `feed` finds, for a host that compares two models.
        self.overhear: Callable[[Estimate, Utterance], None] = lambda estimate, utterance: None
        self._state = State(classes=None if classes is None else self.classes)
        self._adapted = self._replay(model, self.classes, {})
        self._converter = audio.Converter()
        self._segmenter = Segmenter(model)
        self._conversation = Conversation()
        self._recent: dict[str, tuple[Talk, NDArray[np.bool_]]] = {}  # by the id that a report would have

    def feed(self, samples: ArrayLike, rate: float) -> list[Estimate]:
        """Continue the stream with a block of any size; returns the wearer's turns that it settles, in order.

        With a voice profile, a doubtful turn waits up to 30 s for more of the conversation.
        """
        return self._hear(self._segmenter.feed(self._converter.convert(samples, rate)))

    def flush(self) -> list[Estimate]:
        """The estimates still pending at the end of a stream."""
        return self.gap(0)

    def gap(self, seconds: float) -> list[Estimate]:
        """Audio was lost or not captured: settle all that is pending, and move the stream's clock on."""
        if not 0 <= seconds <= LONGEST_GAP:
            raise InputError(f"a gap lasts from 0 to {LONGEST_GAP:,} seconds, not {seconds}")
        ended = self._segmenter
        pending = [*ended.feed(self._converter.flush()), *ended.finish()]
        self._segmenter = Segmenter(self.model, ended.position + round(seconds * RATE))
        return self._hear(pending, ended=True)

    @property
    def position(self) -> float:
        """Seconds since the stream began."""
        return self._segmenter.position / RATE

    @property
    def speaking(self) -> bool:
        """Someone is in the middle of an utterance."""
        return self._segmenter.speaking

    @property
    def waiting(self) -> bool:
        """Some turns have ended, and whose they are is not yet settled."""
        return self._conversation.waiting

    @property
    def tally(self) -> Tally:
        """Seconds of the speech that was checked against a voice profile, by whose it was found to be."""
        return self._conversation.tally

    def classify(self, samples: ArrayLike, rate: float) -> Estimate:
        """One clip that is known to be the wearer's. Changes no state."""
        return self.estimate(trim(self.model, audio.clip(samples, rate)))

    def estimate(self, utterance: Utterance, *, verified: bool = False, pause: float = 0.0) -> Estimate:
        """For a host that segments by itself. Changes no state, so threads may call it together."""
        features, quality = self.model.features(utterance.clean), Quality.of(utterance)
        (scores,), (weights,), error = self._adapted.classify(features[None])
        scores = scores / scores.sum(dtype=float)
        reason = sound_doubt(self.model.manifest.abstention, quality, utterance.speech)
        reason = reason or self._adapted.condition(features)
        label = None if reason else self._adapted.labels(scores[None])[0]
        counts = not reason and weights.any()
        return Estimate(
            start=utterance.start / RATE,
            end=utterance.end / RATE,
            speech=utterance.speech,
            probabilities=dict(zip(self.classes, scores.tolist(), strict=True)),
            label=label,
            doubt=None if label else reason or "unsure",
            noise_db=quality.noise_db,
            verified=verified,
            model=self.model.id,
            round=self.round,
            space=self.model.space,
            features=features,
            weights=dict(zip(self.classes, weights.tolist(), strict=True)) if counts else {},
            error=error,
            measures=self.model.measures(utterance.clean) if self.measuring else {},
            pause=pause,
        )

    def predict(self, features: ArrayLike) -> Floats:
        """Probabilities [N, classes] for the features of earlier estimates, as the model stands now."""
        return self._adapted.predict(features)

    def weigh(self, features: ArrayLike) -> Floats:
        """As `predict`, but the weights in each class's share."""
        return self._adapted.classify(features).weights

    def labels(self, probabilities: ArrayLike) -> list[str | None]:
        """Those that go with what `predict` gave, where the sound itself leaves no doubt."""
        rows = np.asarray(probabilities)
        if rows.shape[1:] != (len(self.classes),):
            raise InputError(f"probabilities must be shaped [N, {len(self.classes)}], not {rows.shape}")
        return self._adapted.labels(rows)

    def report(self, estimate: Estimate, label: str) -> Report:
        """Keep a self-report for the next round. A second one on the same estimate replaces the first.

        On a recent turn from `feed`, it also teaches the voice profile that room and mood.
        """
        name, packed = _name(estimate), estimate.features.astype("<f4").tobytes()
        report = Report(name, estimate.space, adaptation.check_label(label, self.classes), packed)
        self._state.reports[name] = report
        if (profile := self._voice) and name in self._recent:
            prints = self._conversation.vouch(self.model, profile, *self._recent[name])
            self._state.voices[voice.check_of(self.model).space] = voice.answered(profile, name, prints)
        return report

    def not_me(self, estimate: Estimate) -> None:
        """That turn was someone else's: forget any report on it, and keep that voice out while running."""
        if (name := _name(estimate)) in self._state.reports:
            self.undo(name)
        if name in self._recent:
            talk, own = self._recent.pop(name)
            self._conversation.disown(talk.prints[own])

    def undo(self, report_id: str) -> None:
        """Forget a report, and at once whatever was learned from it."""
        if self._state.reports.pop(report_id, None) is None:
            raise InputError(f"there is no report {report_id!r}")
        self._state.voices = {
            space: voice.answered(v, report_id, None) for space, v in self._state.voices.items()
        }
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

    @property
    def taught(self) -> dict[str, int]:
        """How many reports of each class the running model has learned from."""
        counts = Counter(self._usable(self.model, self.classes, self._state.learned).values())
        return {name: counts[name] for name in self.classes}

    @property
    def outdated(self) -> frozenset[str]:
        """Which of "voice" and "reports" the wearer gave only to other models, and must give again."""
        spaces = {report.space for report in self._state.reports.values()}
        lost = {
            "voice": self._state.voices and not self._voice,
            "reports": spaces and self.model.space not in spaces,
        }
        return frozenset(name for name, gone in lost.items() if gone)

    def add_voice(self, samples: ArrayLike, rate: float, label: str | None = None) -> float:
        """Learn the wearer's voice from a recording of them alone; returns the seconds of speech found.

        With a label, each utterance is a self-report too.
        """
        if label is not None:
            adaptation.check_label(label, self.classes)
        space, before = voice.check_of(self.model).space, self.voice_seconds
        for utterance in utterances(self.model, audio.clip(samples, rate)):
            self._state.voices[space] = voice.set_up(self.model, self._voice or Voice(), utterance)
            if label is not None:
                self.report(self.estimate(utterance, verified=True), label)
        return self.voice_seconds - before

    def clear_voice(self) -> None:
        """Forget the voice profile, and all that is held of other voices."""
        self._state.voices.clear()
        self._forget_voices()

    @property
    def has_voice(self) -> bool:
        """`feed` drops other speakers, and marks its estimates as verified."""
        return self._voice is not None

    @property
    def voice_seconds(self) -> float:
        """Of the speech that set-up has taught the profile."""
        return self._voice.seconds if self._voice else 0.0

    def switch(self, model: Model) -> None:
        """Go on with another model, losing no audio, and replay the reports onto it."""
        classes = adaptation.check_classes(model, self._state.classes)
        adapted = self._replay(model, classes, self._state.learned)
        self._segmenter.switch(model)
        if model.manifest.speaker != self.model.manifest.speaker:
            self._forget_voices()
        self.model, self.classes, self._adapted = model, classes, adapted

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

    def _usable(self, model: Model, classes: Sequence[str], labels: dict[str, str]) -> dict[str, str]:
        reports = self._state.reports
        return {
            name: label
            for name, label in labels.items()
            if reports[name].space == model.space and label in classes
        }

    def _replay(self, model: Model, classes: Sequence[str], labels: dict[str, str]) -> Adapted:
        usable = self._usable(model, classes, labels)
        features = [self._state.reports[name].features for name in usable]
        return adaptation.adapt(model, features, list(usable.values()), classes=classes)

    def _forget_voices(self) -> None:
        self._conversation.forget_voices()
        self._recent.clear()

    def _hear(self, found: Iterable[Utterance], *, ended: bool = False) -> list[Estimate]:
        estimates: list[Estimate] = []
        for utterance in found:
            self.last_speech = utterance.end / RATE
            if profile := self._voice:
                estimates += map(self._own, self._conversation.hear(self.model, profile, utterance))
            else:
                estimates += map(self._own, self._conversation.settle(math.inf))
                estimates.append(self._heard(utterance, verified=False))
        estimates += map(
            self._own, self._conversation.settle(math.inf if ended else self._segmenter.position)
        )
        return estimates

    def _heard(self, utterance: Utterance, *, verified: bool, pause: float = 0.0) -> Estimate:
        estimate = self.estimate(utterance, verified=verified, pause=pause)
        self.overhear(estimate, utterance)
        return estimate

    def _own(self, turn: Turn) -> Estimate:
        estimate = self._heard(turn.utterance, verified=True, pause=turn.pause)
        if turn.talk:
            self._recent[_name(estimate)] = (
                turn.talk,
                turn.talk.within(turn.utterance.start, turn.utterance.end),
            )
            self._recent = dict(list(self._recent.items())[-RECENT:])
        return estimate


def _name(estimate: Estimate) -> str:
    if not isinstance(estimate, Estimate):
        raise InputError(f"a report is made on an Estimate, not on {type(estimate).__name__}")
    packed = estimate.features.astype("<f4").tobytes()
    return hashlib.blake2b(estimate.space.encode() + packed, digest_size=8).hexdigest()
