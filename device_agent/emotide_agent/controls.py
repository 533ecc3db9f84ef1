"""What a wearer can do, whether by page, button or terminal. Safe from any thread."""

from collections.abc import Iterator
from contextlib import contextmanager

from emotide.audio import RATE, Floats
from emotide.errors import InputError
from emotide.protocol import wire
from emotide_agent.agent import Agent
from emotide_agent.permission import EXPLANATIONS, FINAL
from emotide_agent.voice import Take


class Controls:
    """A `question` is `View.question` as the wearer saw it, so that a late answer lands on nothing else."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def consent(self, version: str) -> None:
        with self._acting(before_consent=True) as agent:
            if version != agent.settings.consent_version:
                raise InputError("the consent text has just changed: please read it again")
            agent.wearer.consent(version, agent.outbox)

    def answer(self, label: str, question: str | None = None) -> None:
        """With no prompt open, an unprompted report."""
        with self._acting(question) as agent:
            self._check_label(label)
            agent.diary.answer(label)
            agent.learn()

    def skip(self, question: str | None = None) -> None:
        with self._acting(question) as agent:
            agent.diary.skip()

    def not_me(self, question: str | None = None) -> None:
        with self._acting(question) as agent:
            if agent.diary.disown():
                agent.learn()

    def undo(self, record: str | None = None) -> None:
        with self._acting() as agent:
            agent.diary.undo(record)
            agent.learn()

    def pause(self, seconds: float | None = 3600) -> None:
        """None pauses until `resume`."""
        with self._acting(before_consent=True) as agent:
            agent.wearer.pause(seconds, agent.now())
            agent.end_take()

    def resume(self) -> None:
        with self._acting(before_consent=True) as agent:
            agent.wearer.resume(agent.now())

    def start_voice(self, label: str | None = None) -> None:
        with self._acting() as agent:
            if agent.hold() == "paused":
                raise InputError("resume listening first")
            if agent.tracker.model.manifest.speaker is None:
                raise InputError(f"model {agent.tracker.model.id} has no speaker check to set up")
            if label is not None:
                self._check_label(label)
            agent.end_take()
            agent.diary.expire()
            agent.take = Take(label, agent.wearer.monotonic(), self._learn_voice)

    def finish_voice(self) -> None:
        with self._acting() as agent:
            agent.end_take()

    def clear_voice(self) -> None:
        with self._acting() as agent:
            agent.take = None
            agent.tracker.clear_voice()
            agent.diary.undo_acting()
            agent.learn()

    def set_zone(self, zone: str) -> None:
        with self._acting(before_consent=True) as agent:
            agent.wearer.move(zone)

    def withdraw(self, *, erase: bool = False) -> None:
        """For good. Possible after the end too, so that erasure can still be asked for."""
        agent = self.agent
        with agent.lock:
            if agent.hold() == "erased":
                return
            agent.wearer.choices.withdrawn = True
            agent.diary.expire()
            agent.outbox.add(wire.Withdrawal(erase))
            agent.wearer.save()
            agent.refresh()
            agent.link.hurry()

    def _learn_voice(self, samples: Floats, label: str | None) -> list[str]:
        tracker = self.agent.tracker
        before = len(tracker.reports)
        with self.agent.updates.guard():
            tracker.add_voice(samples, RATE, label)
        self.agent.updates.teach(samples, label)
        return [report.id for report in tracker.reports[before:]]

    def _check_label(self, label: str) -> None:
        if label not in self.agent.tracker.classes:
            raise InputError(f"{label[:64]!r} is not one of {', '.join(self.agent.tracker.classes)}")

    @contextmanager
    def _acting(self, question: str | None = None, *, before_consent: bool = False) -> Iterator[Agent]:
        agent = self.agent
        with agent.lock:
            hold = agent.hold()
            if hold is not None and (hold in FINAL or (hold == "consent" and not before_consent)):
                raise InputError(EXPLANATIONS[hold])
            if question is not None and question != agent.diary.question:
                raise InputError("that question has expired")
            yield agent
            agent.refresh()
            agent.link.hurry()
