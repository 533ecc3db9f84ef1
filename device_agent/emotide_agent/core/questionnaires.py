"""Which questionnaires are open, when the wearer is called to one, and what their answers lead to."""

from collections.abc import Iterator

from msgspec import Struct

from emotide.errors import InputError
from emotide.language import _
from emotide.protocol import wire
from emotide.questionnaires.instrument import Choices, Instrument
from emotide.questionnaires.schedule import DAY, LONGEST_WINDOW, Form, Window
from emotide_agent.core.device import Device
from emotide_agent.core.permission import Hold
from emotide_agent.core.wearer import Asked

# Seconds.
LOOK = 5  # between looks at the schedule
GRACE = 3600  # after a window has closed, for whoever had begun
SUPPORT = DAY  # for which the crisis contact comes first after a high score


class Open(Struct, frozen=True):
    key: str  # names the form and its study day
    version: str
    instrument: Instrument
    closes: float  # on the wearer's wall clock


class Agenda(Struct, frozen=True):
    open: tuple[Open, ...] = ()  # and unanswered; the first to close comes first
    support: bool = False  # a score was high: show the crisis contact before all else


class Questionnaires:
    def __init__(self, device: Device) -> None:
        self._device, self._time, self._choices = device, device.time, device.wearer.choices
        self._agenda, self._until = Agenda(), 0.0
        self._seen: object = None
        self._call: str | None = None
        self._question: str | None = None

    def agenda(self, hold: Hold | None, *, live: bool) -> Agenda:
        """A host that is not `live` works through a recording, and has nobody to call."""
        seen = hold, self._device.sync.desired.version
        if seen != self._seen or self._time.monotonic >= self._until:
            self._seen, self._until = seen, self._time.monotonic + LOOK
            self._agenda = self._look(hold) if live else Agenda()
        return self._agenda

    def call(self, question: str | None) -> str | None:
        """Names the latest call to a questionnaire, or to this prompt, for as long as either waits."""
        if question not in (None, self._question):
            self._call = question
        elif not (question or self._agenda.open):
            self._call = None
        self._question = question
        return self._call

    def answer(self, key: str, version: str, choices: Choices) -> None:
        form, window = next((each for each in self._windows(GRACE) if _key(*each) == key), (None, None))
        if form is None or window is None:
            raise InputError(_("that questionnaire has closed"))
        if version != form.version:
            raise InputError(_("that questionnaire has just changed: please answer it again"))
        result = form.instrument.result(choices, form.high_from)
        if all(choice is None for choice in choices):
            raise InputError(_("no question has been answered"))
        asked = self._choices.asked.setdefault(key, Asked(window.day))
        if result.high:
            self._choices.support_until = self._time.now() + SUPPORT
        self._seen = None
        if asked.answered:
            raise InputError(_("that questionnaire has been answered already"))
        days, now_ms = (window.day, window.study_day), round(self._time.now() * 1000)
        self._device.outbox.add(
            wire.Answers(form.name, version, *days, tuple(choices), form.high_from, now_ms)
        )
        asked.answered = True
        self._save()

    def close_support(self) -> None:
        self._choices.support_until, self._seen = 0, None
        self._save()

    def _look(self, hold: Hold | None) -> Agenda:
        asked = self._choices.asked
        waiting = {
            key: (form, window)
            for form, window in (self._windows(0) if hold in (None, "paused", "voice") else ())
            if (key := _key(form, window)) not in asked or not asked[key].answered
        }
        if waiting and hold != "paused" and not self._quiet():
            self._call_to(waiting)
        forms = (Open(key, form.version, form.instrument, at.closes) for key, (form, at) in waiting.items())
        return Agenda(
            tuple(sorted(forms, key=lambda each: each.closes)),
            self._time.now() < self._choices.support_until,
        )

    def _call_to(self, waiting: dict[str, tuple[Form, Window]]) -> None:
        """Once when a form opens, and once to remind. What quiet hours or a pause held back comes later."""
        now = self._time.now()
        for key, (form, window) in waiting.items():
            asked, remind = self._choices.asked.setdefault(key, Asked(window.day)), 60 * form.schedule.remind
            if asked.calls == 0 or (asked.calls == 1 and remind and now >= asked.called_at + remind):
                asked.calls, asked.called_at = asked.calls + 1, now
                self._call = f"{key}:{asked.calls}"
                self._save()

    def _quiet(self) -> bool:
        """With a stale clock there is no telling night."""
        hours = self._device.sync.desired.settings.prompts
        if hours.quiet_from == hours.quiet_until:
            return False
        return not self._time.sure or hours.is_quiet(self._time.local(self._time.now()).hour)

    def _windows(self, grace: float) -> Iterator[tuple[Form, Window]]:
        if (plan := self._device.sync.desired.plan) is not None:
            first_day, now = int(self._wall(plan.enrolled_ms / 1000) // DAY), self._wall(self._time.now())
            for form in plan.forms:
                yield from ((form, window) for window in form.schedule.windows(first_day, now - grace, now))

    def _wall(self, at: float) -> float:
        return at + 60 * self._time.utc_offset(at)

    def _save(self) -> None:
        oldest = (self._time.now() - 60 * LONGEST_WINDOW) // DAY - 3  # whatever the zone
        self._choices.asked = {key: each for key, each in self._choices.asked.items() if each.day >= oldest}
        self._device.wearer.save()


def _key(form: Form, window: Window) -> str:
    # Not the date, which travel can move.
    return f"{form.name}:{window.study_day}"
