"""The new voice set-up for which a model of another feature space waits."""

from collections.abc import Callable

from emotide.audio import RATE, Floats
from emotide.bundle.manifest import Manifest
from emotide.listening.segmenter import utterances
from emotide.model import Model
from emotide.state import State
from emotide.tracker import Tracker
from emotide_agent.core.voice import CALM, ENOUGH


class Relearning:
    """The waiting model is in memory only during a voice task, since the wait may last for days."""

    def __init__(self, manifest: Manifest, load: Callable[[], Model]) -> None:
        self._manifest, self._load = manifest, load
        self._model: Model | None = None
        self._wanted: list[str | None] = []
        self._judged: tuple[int, float] | None = None

    def wanted(self, tracker: Tracker) -> list[str | None]:
        """Tasks that would teach it what the model in use knows: None for calm talk, or a class."""
        if self._judged != (progress := (tracker.round, tracker.voice_seconds)):
            self._judged = progress
            old, new = (
                {report.label for report in tracker.reports if report.space == space}
                for space in (tracker.model.space, self._manifest.space)
            )
            self._wanted = [name for name in tracker.classes if name in old - new]
            if (space := self._new_voice_space(tracker)) and tracker.has_voice:
                known = State.read(tracker.save()).voices.get(space)
                if known is None or known.seconds < ENOUGH:
                    self._wanted = [None, *(name for name in self._wanted if name != CALM)]
        return self._wanted

    def teach(self, tracker: Tracker, samples: Floats, label: str | None) -> None:
        """A piece of a task, as the model in use hears it: audio is not kept, so it is now or never."""
        current, self._judged = tracker.model, None
        model = self._model = self._model or self._load()
        if label is not None and model.space != current.space:
            listener = Tracker(model, classes=tracker.classes)
            for utterance in utterances(model, samples):
                tracker.report(listener.estimate(utterance), label)
        if self._new_voice_space(tracker):
            tracker.switch(model)
            try:
                tracker.add_voice(samples, RATE)
            finally:
                tracker.switch(current)

    def rest(self) -> None:
        self._model = None

    def _new_voice_space(self, tracker: Tracker) -> str | None:
        old, new = tracker.model.manifest.speaker, self._manifest.speaker
        return new.space if new and (old is None or old.space != new.space) else None
