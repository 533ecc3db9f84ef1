"""Sound, commands, the hub's replies and ticks go in. Records, state, messages and a view come out."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Self

from emotide.adaptation import check_classes
from emotide.errors import InputError
from emotide.estimate import Estimate
from emotide.model import Model
from emotide.protocol import wire
from emotide.protocol.statements import Trust
from emotide.tracker import Tracker
from emotide_agent.core import voice
from emotide_agent.core.cohort import Cohort
from emotide_agent.core.coverage import LISTENING, Activity, CoverageLog
from emotide_agent.core.device import Device
from emotide_agent.core.measures import HourlyMeasures
from emotide_agent.core.permission import Hold
from emotide_agent.core.questionnaires import Questionnaires
from emotide_agent.core.reports import SelfReports
from emotide_agent.core.setup import Guide
from emotide_agent.core.storage import TRACKER
from emotide_agent.core.time import Reading
from emotide_agent.core.updates import Models, Updates
from emotide_agent.core.view import View
from emotide_agent.source import Gap, Sound

log = logging.getLogger(__name__)
OUTDATED = "this model cannot use the earlier voice set-up or answers: please do voice set-up again"
UPKEEP = 10.0  # seconds between looks at the store
LONGEST_SPAN = 300.0  # seconds of coverage in one record
HELD: dict[Hold | None, Activity] = {
    "consent": Activity("waiting", "consent"),
    "voice": Activity("waiting", "voice set-up"),
    "paused": Activity("paused"),
}


class Core:
    """Give it one event at a time, each within `at`. `live`: the sound is happening now."""

    def __init__(self, device: Device, models: Models, trust: Trust, *, live: bool, seed: int | None = None):
        self.device, self.time, self.outbox, self.sync = device, device.time, device.outbox, device.sync
        self.battery: int | None = None  # percent, for the host to set
        self.estimates: deque[Estimate] = deque(maxlen=1_000)  # those stored, for a host to take
        self.coverage = CoverageLog(self.outbox)
        self.questionnaires = Questionnaires(device)
        self.measures = HourlyMeasures(device)
        self.cohort = Cohort(device.store)
        self.updates = Updates(device.store, models, trust)
        self._live, self._seed = live, seed
        self._fault: str | None = None
        self._told: object = None
        self._left = self._capturing = False
        self._adopt(self.updates.load(self._load))
        self.sync.health = self._health
        self._keep_up()
        self._refresh()

    @contextmanager
    def at(self, reading: Reading) -> Iterator[Self]:
        """Events at this time. Afterwards `view`, `sync.due` and `updates.job` say what to do."""
        self.time.set(reading)
        yield self
        self._refresh()

    @property
    def settings(self) -> wire.Settings:
        return self.sync.desired.settings

    def hold(self) -> Hold | None:
        needs_voice = self._live and self.tracker.voice_seconds < voice.ENOUGH and self.guide.task is None
        return self.device.permission.hold(self.sync.desired, needs_voice=needs_voice)

    def tick(self) -> None:
        """Before each block of sound, or about once a second."""
        left = self.device.permission.has_left(self.sync.desired)
        self.updates.tick(
            None if left else self.sync.desired.offer, self.tracker, in_task=bool(self.guide.task)
        )
        prompt, recent = self.reports.policy.prompt, self.settings.prompts.recent_seconds
        self.updates.recent.keep(self.tracker.position - recent, prompt.estimate if prompt else None)
        if self.time.monotonic >= self._upkeep_due or self.settings is not self._settings:
            self._keep_up()

    def hear(self, heard: Sound | Gap) -> None:
        """What the source gave. Under a hold, which may have begun while it waited, that is dropped."""
        if self.hold() is None:
            with self.updates.guard(self.tracker):
                self._hear(heard)

    def rest(self, gap: Gap) -> None:
        """Time that passed with the source closed, because of the view's hold."""
        with self.updates.guard(self.tracker):
            self._skip_to(gap.end)
        if self.view.hold in HELD and self.view.consented:
            self._cover(HELD[self.view.hold], gap)
        else:
            self.coverage.close()

    def finish(self) -> None:
        """The sound has ended, or the host is stopping."""
        if self.hold() is None:
            with self.updates.guard(self.tracker):
                self._keep(self.tracker.flush())
        self.reports.expire()
        self.coverage.close()
        self.device.store.retry()

    def learn(self) -> None:
        """After a change of the self-reports or the voice profile."""
        with self.updates.guard(self.tracker):
            self.tracker.adapt()
            self.updates.compare(self.tracker)
        self.device.store.save(TRACKER, self.tracker.save())
        self._count_teaching()

    def start_task(self, label: str | None, *, low: bool) -> None:
        self.end_task()
        self._interrupt()
        self._untaught = self.tracker.save()
        self.guide.start(label, low=low)

    def cancel_task(self) -> None:
        """Go back to before the task, whose first pieces may have been learned already."""
        if (task := self.guide.task) is not None:
            self.guide.drop()
            if task.progress.speech:
                self._adopt(Tracker.restore(self.tracker.model, self._untaught))

    def end_task(self) -> None:
        if self.guide.end():
            self.learn()

    def settle(self) -> None:
        """Decide whose the waiting turns were, as the wearer is about to speak of the latest."""
        if self.tracker.waiting:
            with self.updates.guard(self.tracker):
                self._keep(self.tracker.flush())

    def _load(self, model: Model) -> Tracker:
        # With the model's own classes for now, so that only damage can set the file aside.
        restore = partial(Tracker.restore, model, classes=model.classes)
        return self.device.store.load(TRACKER, restore) or Tracker(model)

    def _adopt(self, tracker: Tracker) -> None:
        self.tracker, tracker.overhear = tracker, self.updates.overhear
        self.updates.recent.clear()
        self.reports = SelfReports(tracker, self.device, self._seed)
        self.guide = Guide(tracker, self.reports, self.updates, self.device)
        self._untaught = b""  # the tracker as it was before the task of voice set-up
        self.coverage.follow(tracker)
        self._count_teaching()
        self._heard: float | None = None  # the monotonic time that the tracker's stream has reached

    def _count_teaching(self) -> None:
        """Not for each block of sound, as it goes through every report."""
        self._taught, self._outdated = self.tracker.taught, tuple(sorted(self.tracker.outdated))
        self._counted_on = self.tracker.model.id

    def _keep_up(self) -> None:
        store, tracker = self.device.store, self.tracker
        self._upkeep_due, self._settings = self.time.monotonic + UPKEEP, self.settings
        store.retry()
        self.time.mark()
        self._damaged = store.damaged()
        if self.settings.classes != tracker.classes and not (
            tracker.speaking or tracker.waiting or self.guide.task
        ):
            # Classes that the model has no room for leave the old ones in use, and show in the health.
            with suppress(InputError):
                classes = check_classes(tracker.model, self.settings.classes)
                self.reports.expire()
                self._adopt(Tracker.restore(tracker.model, tracker.save(), classes=classes))
        self.reports.policy.settings = self.settings.prompts
        if self.reports.question is None:
            self.measures.keep_up()

    def _hear(self, heard: Sound | Gap) -> None:
        activity = LISTENING
        self._fault = heard.fault if isinstance(heard, Gap) else None
        if isinstance(heard, Gap):
            activity = Activity("microphone", heard.fault) if heard.fault else LISTENING
            self._skip_to(heard.end)
        elif self.guide.task is not None:
            activity = HELD["voice"]
            self.guide.task.hear(heard)
            self._skip_to(heard.end)
        else:
            if self._heard is None or heard.start - self._heard > 1:
                self._skip_to(heard.start)
            self._heard = heard.end
            self._keep(self.tracker.feed(heard.samples, heard.rate))
        if self.guide.task is not None and heard.end >= self.guide.task.end:
            self.end_task()
        self._cover(activity, heard)
        # With a broken microphone there is no telling a lull, and with a stale clock no telling night.
        prompts = self.settings.prompts
        may_ask = activity == LISTENING and (self.time.sure or prompts.quiet_from == prompts.quiet_until)
        if self._live and (may_ask or self.reports.question):
            self.reports.poll()

    def _skip_to(self, moment: float) -> None:
        reached = moment if self._heard is None else self._heard
        self._heard = max(reached, moment)
        self._keep(self.tracker.gap(self._heard - reached))

    def _interrupt(self) -> None:
        """Stop listening: the utterances that had ended are stored, and one that is cut short is dropped."""
        ended = self.tracker.last_speech or 0
        with self.updates.guard(self.tracker):
            self._keep([estimate for estimate in self.tracker.flush() if estimate.end <= ended])
        self.updates.recent.clear()
        self.reports.expire()

    def _keep(self, estimates: list[Estimate]) -> None:
        for estimate in estimates:
            assert self._heard is not None
            self.reports.note(estimate, self._heard - (self.tracker.position - estimate.start))
            self.estimates.append(estimate)
            self.updates.count()
            self.measures.count(estimate)

    def _cover(self, activity: Activity, span: Sound | Gap) -> None:
        longest = min(max(self.settings.sync_seconds, 5), LONGEST_SPAN) if self._live else 86_400
        self.coverage.add(activity, span.start, span.end, longest=longest)

    def _refresh(self) -> None:
        wearer, permission, desired = self.device.wearer, self.device.permission, self.sync.desired
        if (hold := self.hold()) is not None:
            self.guide.task = self._fault = None
            if self._capturing:
                self._interrupt()
        self._capturing = hold is None
        if (left := permission.has_left(desired)) and not self._left:
            self._adopt(Tracker(self.tracker.model, classes=self.tracker.classes))
            wearer.choices.answers, wearer.choices.acted, wearer.choices.recording = [], {}, None
            wearer.choices.asked, wearer.choices.support_until = {}, 0
            self.device.store.remove(TRACKER)
            wearer.save()
        self._left = left
        self.measures.follow(self.tracker, self._heard or 0)
        self.cohort.follow(self.tracker, self.settings, left=left)
        self.sync.contribution = self.cohort.contribution
        if hold == "erased" and not self.sync.leaving:
            self.updates.cancel()
            self.sync.leave()
        health = self._health()
        if self._told != (news := (health.disk_full, health.problem, health.release, health.outdated)):
            self._told = news
            self.sync.hurry()
            if health.outdated:
                log.warning(OUTDATED)
        self.view = View(
            hold=hold,
            fault=self._fault,
            paused_until=permission.paused_until(),
            question=self.reports.question,
            spoken_at=self.reports.spoken_at,
            agenda=self.questionnaires.agenda(hold, live=self._live),
            call=self.questionnaires.call(self.reports.question),
            answers=tuple(wearer.choices.answers[:-4:-1]),
            classes=self.tracker.classes,
            settings=self.settings,
            catalogue=desired.catalogue,
            consent_version=self.settings.consent_version,
            consented=wearer.choices.consent is not None,
            measures_notice=self.measures.notice,
            ends_ms=desired.ends_ms,
            setup=self.guide.view(health.taught or {}, bool(health.outdated)),
            task=self.guide.task.progress if self.guide.task else None,
            reports=len(self.tracker.reports),
            health=health,
        )

    def _health(self) -> wire.Health:
        if self._counted_on != self.tracker.model.id:
            self._count_teaching()
        problems = [] if self._fault in (None, "starting") else [f"microphone {self._fault}"]
        try:
            check_classes(self.tracker.model, self.settings.classes)
        except InputError as error:
            problems.append(f"the study's classes are not in use: {error}")  # a hub looks for these words
        problems += [f"damaged state was set aside as {name}" for name in self._damaged]
        return wire.Health(
            model=self.tracker.model.id,
            battery=self.battery,
            disk_full=self.device.store.full or self.device.database.full,
            has_voice=self.tracker.has_voice,
            problem="; ".join(problems)[:500] or None,
            release=self.updates.status,
            taught=self._taught,
            outdated=self._outdated,
            voice_unfinished=self.device.wearer.choices.voice_unfinished or bool(self.guide.lost),
            measuring=self.measures.allowed and self.tracker.model.manifest.measures is not None,
        )
