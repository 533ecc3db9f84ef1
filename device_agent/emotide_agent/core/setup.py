"""Guides the wearer through voice set-up, and says what is left of it."""

from emotide.audio import RATE, Floats
from emotide.tracker import Tracker
from emotide_agent.core import voice
from emotide_agent.core.device import Device
from emotide_agent.core.reports import SelfReports
from emotide_agent.core.updates import Updates
from emotide_agent.core.voice import CALM, ENOUGH, Progress, Setup, VoiceTask


class Guide:
    """The caller runs a round after `end` and `clear`."""

    def __init__(self, tracker: Tracker, reports: SelfReports, updates: Updates, device: Device) -> None:
        self.task: VoiceTask | None = None
        self._tracker, self._reports, self._updates = tracker, reports, updates
        self._wearer, self._time = device.wearer, device.time
        self._last: Progress | None = None

    def start(self, label: str | None, *, low: bool) -> None:
        # Talk in a low mood must not become the wearer's neutral, or it would hide that mood from then on.
        calm = CALM if CALM in self._tracker.classes and not low else None
        self.task, self._last = VoiceTask(label, label or calm, self._time.monotonic, self._learn), None
        self._wearer.choices.recording = label or ""
        self._wearer.choices.voice_unfinished |= self._tracker.voice_seconds < ENOUGH
        self._wearer.save()

    def end(self) -> bool:
        """False where no task was under way."""
        task, self.task = self.task, None
        if task is not None:
            task.flush()
            self._last = task.progress
            if task.teaches is not None and task.reports:
                self._reports.note_task(task.teaches, task.start, task.reports, replace=self._last.enough)
            self._wearer.choices.voice_unfinished &= self._tracker.voice_seconds < ENOUGH
            self.drop()
        return task is not None

    def drop(self) -> None:
        """No task is under way, or to be taken up again."""
        self.task = self._wearer.choices.recording = None
        self._wearer.save()

    @property
    def lost(self) -> list[str | None]:
        """The task that was cut short, if one was."""
        label = self._wearer.choices.recording
        return [label or None] if self.task is None and label in ("", *self._tracker.classes) else []

    def put_off(self) -> None:
        self._last, self._wearer.choices.put_off = None, (self._tracker.model.id, self._time.now())
        if self.task is None:
            self._wearer.choices.recording = None
        self._wearer.save()

    def clear(self) -> None:
        self._last = self._wearer.choices.put_off = None
        self.drop()
        self._tracker.clear_voice()
        self._reports.undo_tasks()

    def view(self, taught: dict[str, int], outdated: bool) -> Setup:
        tracker, last, (model, at) = self._tracker, self._last, self._wearer.choices.put_off or ("", 0)
        todo: list[str | None] = [None] if tracker.voice_seconds < ENOUGH else []
        todo += self.lost
        todo += [last.label] if last and not last.enough and last.label in taught else []
        todo += [*self._updates.wanted, *(name for name in taught if not taught[name] and name != CALM)]
        todo += [None] if taught.get(CALM) == 0 else []  # last, as it may have to wait for a better day
        todo = list(dict.fromkeys(todo)) if tracker.model.manifest.speaker else []
        due = bool(self.lost) or model != tracker.model.id or abs(self._time.now() - at) > voice.PUT_OFF
        cue, again = voice.cue(todo[0]) if todo else None, outdated or bool(self._updates.wanted)
        lost = bool(todo) and todo[:1] == self.lost
        return Setup(tracker.voice_seconds, tuple(todo), cue, bool(todo) and due, again, last, lost)

    def _learn(self, samples: Floats, label: str | None) -> tuple[float, list[str]]:
        tracker, speech = self._tracker, 0.0
        before = {report.id for report in tracker.reports}
        with self._updates.guard(tracker):
            speech = tracker.add_voice(samples, RATE, label)
        self._updates.teach(tracker, samples, label)
        return speech, [report.id for report in tracker.reports if report.id not in before]
