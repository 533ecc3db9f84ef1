"""What a wearer can do, whether by page, button or terminal."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import msgspec

from emotide.errors import InputError
from emotide.language import _
from emotide.protocol import wire
from emotide.questionnaires.instrument import Choices
from emotide_agent.core.core import Core
from emotide_agent.core.permission import EXPLANATIONS, FINAL


class Request(msgspec.Struct, forbid_unknown_fields=True):
    """A command as a page sends it."""

    action: str
    label: str | None = None
    question: str | None = None
    record: str | None = None
    version: str = ""
    zone: str = ""
    seconds: float | None = None
    erase: bool = False
    low: bool = False
    choices: list[int | None] = []

    @classmethod
    def parse(cls, body: bytes) -> "Request":
        try:
            return msgspec.json.decode(body, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"the request is malformed: {error}") from None


class Commands:
    """Each raises InputError with the reason where it cannot be done.

    A `question` is `View.question` as the wearer saw it, so that a late answer lands on nothing else.
    """

    def __init__(self, turn: Callable[[], AbstractContextManager[Core]]) -> None:
        self._turn = turn

    def consent(self, version: str) -> None:
        """Accept the consent text whose `View.consent_version` this is."""
        with self._acting(before_consent=True) as core:
            if version != core.settings.consent_version:
                raise InputError(_("the consent text has just changed: please read it again"))
            core.device.permission.consent(version)

    def acknowledge_measures(self) -> None:
        """The wearer has read `View.measures_notice`, so their voice may be measured."""
        with self._acting() as core:
            core.measures.acknowledge()

    def answer(self, label: str, question: str | None = None) -> None:
        """Answer the open prompt or, with none, report unprompted."""
        with self._acting(question, label) as core:
            core.end_task()
            core.settle()
            core.reports.answer(label)
            core.learn()

    def skip(self, question: str | None = None) -> None:
        """Leave the open prompt unanswered."""
        with self._acting(question) as core:
            core.reports.skip()

    def not_me(self, question: str | None = None) -> None:
        """The open prompt's utterance, or else the latest, was somebody else's."""
        with self._acting(question) as core:
            core.end_task()
            core.settle()
            if core.reports.disown():
                core.learn()

    def undo(self, record: str | None = None) -> None:
        """Take back a self-report: the last one, unless a record is named."""
        with self._acting() as core:
            core.end_task()
            core.reports.undo(record)
            core.learn()

    def answer_form(self, key: str, version: str, choices: Choices) -> None:
        """Answer the questionnaire in `View.agenda` that has this key and version."""
        with self._acting() as core:
            core.questionnaires.answer(key, version, choices)

    def close_support(self) -> None:
        """The wearer has seen the crisis contact that a high score brought up."""
        with self._turn() as core:
            core.questionnaires.close_support()

    def pause(self, seconds: float | None = 3600) -> None:
        """Stop listening for so long or, with None, until `resume`."""
        with self._acting(before_consent=True) as core:
            core.device.permission.pause(seconds)
            core.end_task()

    def resume(self) -> None:
        """End a pause."""
        with self._acting(before_consent=True) as core:
            core.device.permission.resume()

    def start_voice(self, label: str | None = None, *, low: bool = False) -> None:
        """Begin a task of voice set-up: calm talk, or talk in the emotion that `label` names.

        Calm talk also teaches the wearer's neutral, unless they feel `low` today.
        """
        with self._acting(label=label) as core:
            if core.hold() == "paused":
                raise InputError(_("resume listening first"))
            if core.tracker.model.manifest.speaker is None:
                raise InputError(_("model {id} has no speaker check to set up", id=core.tracker.model.id))
            core.start_task(label, low=low)

    def finish_voice(self) -> None:
        """End the voice task before its time is up."""
        with self._acting() as core:
            core.end_task()

    def cancel_voice(self) -> None:
        """End the voice task, and keep nothing of it."""
        with self._acting() as core:
            core.cancel_task()

    def put_off_voice(self) -> None:
        """The rest of voice set-up is not offered for a day."""
        with self._acting() as core:
            core.guide.put_off()

    def clear_voice(self) -> None:
        """Forget the voice profile, and all that voice set-up taught."""
        with self._acting() as core:
            core.guide.clear()
            core.learn()

    def contribute(self) -> None:
        """Agree to give the study class means for a better model. It is apart from consent."""
        with self._acting() as core:
            core.cohort.agree(core.settings)

    def stop_contributing(self) -> None:
        """Take that back, and have the hub delete them. Possible under any hold."""
        with self._turn() as core:
            core.cohort.take_back()
            core.sync.hurry()

    def set_zone(self, zone: str) -> None:
        """Say where the wearer is, by the time zone's IANA name."""
        with self._acting(before_consent=True) as core:
            core.time.move(zone)

    def withdraw(self, *, erase: bool = False) -> None:
        """For good. Possible after the end too, so that erasure can still be asked for."""
        with self._turn() as core:
            core.device.wearer.choices.withdrawn = True
            core.device.wearer.choices.erasure |= erase
            core.reports.expire()
            core.outbox.add(wire.Withdrawal(erase))
            core.device.wearer.save()
            core.sync.hurry()

    def obey(self, request: Request) -> None:
        """Carry out what a page has sent."""
        actions: dict[str, Callable[[], None]] = {
            "consent": lambda: self.consent(request.version),
            "acknowledge_measures": self.acknowledge_measures,
            "answer": lambda: self.answer(request.label or "", request.question),
            "skip": lambda: self.skip(request.question),
            "not_me": lambda: self.not_me(request.question),
            "undo": lambda: self.undo(request.record),
            "answer_form": lambda: self.answer_form(request.question or "", request.version, request.choices),
            "close_support": self.close_support,
            "pause": lambda: self.pause(request.seconds),
            "resume": self.resume,
            "start_voice": lambda: self.start_voice(request.label, low=request.low),
            "finish_voice": self.finish_voice,
            "cancel_voice": self.cancel_voice,
            "put_off_voice": self.put_off_voice,
            "clear_voice": self.clear_voice,
            "contribute": self.contribute,
            "stop_contributing": self.stop_contributing,
            "zone": lambda: self.set_zone(request.zone),
            "withdraw": lambda: self.withdraw(erase=request.erase),
        }
        if request.action not in actions:
            raise InputError(f"{request.action[:64]!r} is not something that this page can do")
        actions[request.action]()

    @contextmanager
    def _acting(
        self, question: str | None = None, label: str | None = None, *, before_consent: bool = False
    ) -> Iterator[Core]:
        with self._turn() as core:
            hold = core.hold()
            if hold is not None and (hold in FINAL or (hold == "consent" and not before_consent)):
                raise InputError(EXPLANATIONS[hold])
            if question is not None and question != core.reports.question:
                raise InputError(_("that question has expired"))
            if label is not None and label not in core.tracker.classes:
                classes = ", ".join(core.tracker.classes)
                raise InputError(
                    _("{label} is not one of {classes}", label=repr(label[:64]), classes=classes)
                )
            yield core
            core.sync.hurry()
