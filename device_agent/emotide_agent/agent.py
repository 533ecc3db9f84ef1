"""The agent's loop: from a source of sound, through the tracker, to the outbox."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from emotide.adaptation import check_classes
from emotide.errors import InputError
from emotide.estimate import Estimate
from emotide.model import Model
from emotide.protocol import wire
from emotide.tracker import Tracker
from emotide_agent import health, permission, voice
from emotide_agent.clock import Clock, SystemClock
from emotide_agent.coverage import LISTENING, Activity, Coverage
from emotide_agent.diary import Diary
from emotide_agent.folder import TRACKER, Folder, claim
from emotide_agent.identity import Identity
from emotide_agent.link import Link
from emotide_agent.outbox import Outbox
from emotide_agent.permission import Hold
from emotide_agent.source import Gap, Sound, Source
from emotide_agent.timekeeper import Timekeeper
from emotide_agent.updates import Updates
from emotide_agent.wearer import Wearer

CHORES = 10.0  # seconds between looks at the disk and the health
LONGEST_SPAN = 300.0  # seconds of coverage in one record
HELD: dict[Hold, Activity] = {
    "consent": Activity("waiting", "consent"),
    "voice": Activity("waiting", "voice set-up"),
    "paused": Activity("paused"),
}


@dataclass(frozen=True)
class View:
    """What a screen, a light or a terminal shows."""

    hold: Hold | None = None
    fault: str | None = None  # the microphone's
    question: str | None = None  # names the open prompt
    recording_voice: bool = False


class Agent:
    """A context manager over an enrolled state folder. `run` it in one thread, and use `Controls` from any.

    A simulation passes its own clock, skips the wait for the disk (`durable`), and may stay offline.
    """

    def __init__(
        self,
        state: Path,
        source: Source,
        *,
        clock: Clock | None = None,
        model: Model | None = None,
        seed: int | None = None,
        durable: bool = True,
        online: bool = True,
    ) -> None:
        self.folder = Folder(state, durable=durable)
        self.source = source
        self.lock = threading.RLock()
        self.view = View()
        self.watchers: list[Callable[[View], None]] = []  # told of each new view, under the lock
        self.chores: list[Callable[[], None]] = []  # called from the loop every CHORES seconds
        self.take: voice.Take | None = None
        self._clock, self._model, self._seed = clock or SystemClock(), model, seed
        self._durable, self._online = durable, online
        self._stopping = threading.Event()
        self._fault: str | None = None
        self._forgotten = False
        self._chores_due = -float("inf")
        self._heard: float | None = None  # the monotonic time that the tracker's stream has reached

    def __enter__(self) -> Self:
        state = self.folder.path
        with ExitStack() as stack:
            Identity.load(state)  # before anything is changed in a folder that is not an agent's
            stack.enter_context(claim(state))
            self.wearer = Wearer(self.folder, self._clock)
            self.outbox = stack.enter_context(Outbox(state, self.wearer, durable=self._durable))
            self.link = Link(state, self.outbox, self.wearer, lambda: self._health)
            self._time = Timekeeper(self.wearer, self.outbox, self.link)
            self.coverage = Coverage(self.outbox)
            self.updates = stack.enter_context(Updates(self, self._model))
            self.adopt(self.updates.load(self._load))
            self._follow_settings()
            self._health = health.measure(self)
            if self._online:
                stack.enter_context(self.link)
            stack.callback(self._close)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *details: Any) -> None:
        self._exit.__exit__(*details)

    @property
    def settings(self) -> wire.Settings:
        return self.link.desired.settings

    def now(self) -> float:
        return self._time.now()

    def hold(self) -> Hold | None:
        needs_voice = self.source.live and self.tracker.voice_seconds < voice.ENOUGH and self.take is None
        return permission.hold(self.link.desired, self.wearer, self.now(), needs_voice=needs_voice)

    def run(self) -> None:
        """Until the source ends, `stop` is called, or the device has been erased."""
        while not self._stopping.is_set() and self.step():
            pass
        with self.lock:
            self._finish()

    def stop(self) -> None:
        """From any thread, or a signal handler."""
        self._stopping.set()

    def step(self) -> bool:
        with self.lock:
            self.updates.poll()
            self._follow_settings()
            self.refresh()
            hold = self.view.hold
        began = self._clock.monotonic()
        if hold is None:
            # The lock is free while the source waits, so the wearer may have paused since.
            if (heard := self.source.read()) is None:
                return False
            with self.lock, self.updates.guard():
                if self.hold() is None:
                    self._hear(heard)
        else:
            gap = self.source.rest()
            if hold == "erased":
                return not self._erase()
            if gap is None:
                return False
            with self.lock, self.updates.guard():
                self._rest(hold, gap)
        if began >= self._chores_due:
            self._chores_due = began + CHORES
            self._do_chores()
        return True

    def refresh(self) -> None:
        """Bring the view up to date. The caller holds the lock, as for the public methods below."""
        if (hold := self.hold()) is not None:
            self.take = self._fault = None
            self.diary.expire()
        self._forget_if_left()
        view = View(hold, self._fault, self.diary.question, self.take is not None)
        if view != self.view:
            self.view, self._chores_due = view, -float("inf")
            for watcher in self.watchers:
                watcher(view)

    def adopt(self, tracker: Tracker) -> None:
        """Go on with another tracker, whose stream starts afresh."""
        self.tracker, self._heard = tracker, None
        self.diary = Diary(tracker, self.wearer, self.outbox, self._seed)

    def learn(self) -> None:
        """After a change of the self-reports or the voice profile."""
        with self.updates.guard():
            self.tracker.adapt()
        self.folder.save(TRACKER, self.tracker.save())
        self.publish()
        self.link.hurry()

    def publish(self) -> None:
        before, self._health = self._health, health.measure(self)
        if (before.disk_full, before.problem) != (self._health.disk_full, self._health.problem):
            self.link.hurry()
        if self.view.hold != "erased":
            health.publish(self, self._health)

    def end_take(self) -> None:
        take, self.take = self.take, None
        if take is not None:
            take.flush()
            if take.label is not None and take.reports:
                self.diary.note_acting(take.label, take.start, take.reports)
            self.learn()

    def _forget_if_left(self) -> None:
        """Once the wearer's part on this device is over, delete their voice profile and features."""
        left = permission.has_left(self.link.desired, self.wearer)
        if left and not self._forgotten:
            self.diary.expire()
            self.updates.cancel()
            self.adopt(Tracker(self.tracker.model, classes=self.tracker.classes))
            self.wearer.choices.answers.clear()
            self.wearer.choices.acted.clear()
            self.folder.remove(TRACKER)
            self.wearer.save()
        self._forgotten = left

    def _load(self, model: Model) -> Tracker:
        # With the model's own classes for now, so that only damage can set the file aside.
        restore = partial(Tracker.restore, model, classes=model.classes)
        return self.folder.load(TRACKER, restore) or Tracker(model)

    def _follow_settings(self) -> None:
        settings, tracker = self.settings, self.tracker
        if settings.classes != tracker.classes and not tracker.speaking:
            # Classes that the model has no room for leave the old ones in use, and show in the health.
            with suppress(InputError):
                classes = check_classes(tracker.model, settings.classes)
                self.diary.expire()
                self.adopt(Tracker.restore(tracker.model, tracker.save(), classes=classes))
        self.diary.policy.settings = settings.prompts

    def _hear(self, heard: Sound | Gap) -> None:
        activity = LISTENING
        self._fault = heard.fault if isinstance(heard, Gap) else None
        if isinstance(heard, Gap):
            activity = Activity("microphone", heard.fault) if heard.fault else LISTENING
            self._store(self._skip_to(heard.end))
        elif self.take is not None:
            activity = HELD["voice"]
            self.take.hear(heard)
            self._skip_to(heard.end)
        else:
            if self._heard is None or heard.start - self._heard > 1:
                self._store(self._skip_to(heard.start))
            self._heard = heard.end
            self._store(self.tracker.feed(heard.samples, heard.rate))
        if self.take is not None and heard.end - self.take.start >= self.take.length:
            self.end_take()
        self._cover(activity, heard.start, heard.end)
        # With a broken microphone there is no telling a lull, and with a stale clock no telling night.
        prompts = self.settings.prompts
        may_ask = activity == LISTENING and (self._time.sure or prompts.quiet_from == prompts.quiet_until)
        if self.source.live and (may_ask or self.diary.question):
            self.diary.poll(self.wearer.local(self.now()))
        self.refresh()

    def _rest(self, hold: Hold, gap: Gap) -> None:
        self._skip_to(gap.end)  # an utterance that was cut short is dropped
        if hold in HELD and self.wearer.choices.consent is not None:
            self._cover(HELD[hold], gap.start, gap.end)
        else:
            self.coverage.close()

    def _skip_to(self, moment: float) -> list[Estimate]:
        seconds = 0.0 if self._heard is None else max(0.0, moment - self._heard)
        self._heard = (moment if self._heard is None else self._heard) + seconds
        return self.tracker.gap(seconds)

    def _store(self, estimates: list[Estimate]) -> None:
        for estimate in estimates:
            assert self._heard is not None
            self.diary.note(estimate, self._heard - (self.tracker.position - estimate.start))
            self.updates.count()

    def _cover(self, activity: Activity, start: float, end: float) -> None:
        longest = min(max(self.settings.sync_seconds, 5), LONGEST_SPAN) if self.source.live else 86_400
        self.coverage.add(activity, start, end, longest=longest)

    def _do_chores(self) -> None:
        with self.lock:
            self.folder.retry()
            self._time.mark()
            self.publish()
        for chore in self.chores:
            chore()

    def _erase(self) -> bool:
        """True once the hub knows."""
        with self.lock:
            self.coverage = Coverage(self.outbox)
            self.adopt(Tracker(self.tracker.model, classes=self.tracker.classes))
            self.wearer.forget()
            self.updates.cancel()
            self.folder.wipe()
        for chore in self.chores:
            chore()
        return self.link.farewell(5)

    def _finish(self) -> None:
        if self.link.desired.order != "erase":
            if self.hold() is None and self.take is None:
                with self.updates.guard():
                    self._store(self.tracker.flush())
            self.diary.expire()
            self.coverage.close()
            self._forget_if_left()

    def _close(self) -> None:
        self.source.close()
        with self.lock:
            self._finish()
            self.folder.retry()
