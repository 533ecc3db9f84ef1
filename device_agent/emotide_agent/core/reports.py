"""Prompts and self-reports: from the wearer's answer to the tracker, the disk and the outbox."""

from collections import deque
from collections.abc import Container

from emotide.errors import InputError
from emotide.estimate import Estimate
from emotide.language import _
from emotide.prompts import Outcome, Prompt, PromptPolicy
from emotide.protocol import wire
from emotide.state import Report
from emotide.tracker import Tracker
from emotide.yardstick import Yardstick
from emotide_agent.core import measures
from emotide_agent.core.device import Device
from emotide_agent.core.wearer import Answer

UNDOABLE = 20  # self-reports


class SelfReports:
    """The caller runs a round after any method that changes the reports."""

    def __init__(self, tracker: Tracker, device: Device, seed: int | None) -> None:
        self.policy = PromptPolicy(tracker, history=device.wearer.choices.prompts, seed=seed)
        self._tracker, self._wearer, self._outbox = tracker, device.wearer, device.outbox
        self._time = device.time
        self._records: deque[tuple[Estimate, str]] = deque(maxlen=200)
        self._yardstick = Yardstick()
        self._about, self._asked, self._spoken = "", 0.0, 0.0  # the last prompt's record and monotonic times

    @property
    def question(self) -> str | None:
        """The record of the open prompt's estimate, which names the prompt."""
        return self._about if self.policy.prompt else None

    @property
    def spoken_at(self) -> float | None:
        return self._spoken if self.policy.prompt else None

    def note(self, estimate: Estimate, start: float) -> None:
        record = self._outbox.add(wire.Estimate.of(estimate), start, measures.note(estimate, self._tracker))
        self._records.append((estimate, record))
        self.policy.observe(estimate)
        if bridge := self._yardstick.add(estimate, self._tracker):
            self._outbox.add(bridge, start)

    def poll(self) -> None:
        event = self.policy.poll(self._time.local(self._time.now()))
        if isinstance(event, Outcome):
            self._close(event)
        elif isinstance(event, Prompt):
            self._about, self._asked = self._record(event.estimate), self._time.monotonic
            self._spoken = self._asked - (event.asked - event.estimate.end)
            self._wearer.choices.prompts = self.policy.history
            self._wearer.save()

    def answer(self, label: str) -> None:
        """Answers the open prompt, or else reports on what the wearer has just said, if anything."""
        if (record := self.question) is not None:
            outcome = self.policy.answer(label)
            self._close(outcome, self._keep(wire.SelfReport(label, "prompt", record), outcome.report))
        elif (estimate := self.policy.latest()) is not None:
            report = self._tracker.report(estimate, label)
            self._keep(wire.SelfReport(label, "unprompted", self._record(estimate)), report)
        else:
            self._keep(wire.SelfReport(label, "unprompted"), None)

    def skip(self) -> None:
        self._close(self.policy.dismiss("skipped"))

    def expire(self) -> None:
        if self.question is not None:
            self._close(self.policy.dismiss("expired"))

    def disown(self) -> bool:
        """The open prompt's utterance, or else the latest, was somebody else's. True if it had a report."""
        if (record := self.question) is not None:
            self._close(self.policy.dismiss("not_me"))
        elif (estimate := self.policy.latest()) is not None:
            record = self._record(estimate)
            self.policy.drop(estimate)
        else:
            raise InputError(_("nothing has been heard in the last minute or so"))
        self._outbox.drop_note(record)
        self._outbox.add(wire.Tombstone(record))
        answers = [answer for answer in self._wearer.choices.answers if answer.estimate == record]
        for answer in answers:
            self.undo(answer.record)
        return bool(answers)

    def undo(self, record: str | None) -> None:
        answer = next((a for a in reversed(self._wearer.choices.answers) if record in (None, a.record)), None)
        if answer is None:
            raise InputError(_("there is no such answer to undo"))
        self._unlearn([answer.report])
        self._retract(answer)
        self._wearer.save()

    def note_task(self, label: str, start: float, reports: list[str], *, replace: bool) -> None:
        """A task of voice set-up gave the tracker these reports, which may replace its earlier ones."""
        acted, space = self._wearer.choices.acted, self._tracker.model.space
        if replace:
            alike = {each.id for each in self._tracker.reports if (each.label, each.space) == (label, space)}
            self._unlearn(alike & {name for names in acted.values() for name in names})
        acted[self._outbox.add(wire.SelfReport(label, "setup"), start)] = reports

    def undo_tasks(self) -> None:
        while self._wearer.choices.acted:
            record, reports = self._wearer.choices.acted.popitem()
            self._outbox.add(wire.Tombstone(record))
            self._unlearn(reports)
        self._wearer.save()

    def _unlearn(self, reports: Container[str | None]) -> None:
        for report in self._tracker.reports:
            if report.id in reports:
                self._tracker.undo(report.id)

    def _record(self, estimate: Estimate) -> str:
        return next(record for other, record in reversed(self._records) if other is estimate)

    def _close(self, outcome: Outcome, report: str | None = None) -> None:
        label = outcome.report.label if outcome.report else None
        random = outcome.prompt.kind == "random"
        guess = None if outcome.ending == "not_me" else outcome.guess  # it is of another person
        body = wire.Prompt(random, outcome.ending, self._about, guess, label, report)
        self._outbox.add(body, self._asked)

    def _keep(self, body: wire.SelfReport, report: Report | None) -> str:
        answers, replaced = self._wearer.choices.answers, None
        for earlier in [a for a in answers if body.estimate and a.estimate == body.estimate]:
            self._retract(earlier)
            replaced = earlier.replaced if earlier.label == body.label else earlier.label
        record, now = self._outbox.add(body), self._time.date()
        answers.append(
            Answer(record, body.label, now, body.estimate, report.id if report else None, replaced)
        )
        del answers[:-UNDOABLE]
        self._wearer.save()
        return record

    def _retract(self, answer: Answer) -> None:
        self._outbox.add(wire.Tombstone(answer.record))
        self._wearer.choices.answers.remove(answer)
