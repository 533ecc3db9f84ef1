"""Prompts and controls in a terminal, one typed line at a time."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TextIO

from emotide.errors import InputError
from emotide.language import _, plain
from emotide_agent.controls import Controls
from emotide_agent.core.permission import EXPLANATIONS
from emotide_agent.core.view import View
from emotide_agent.core.voice import ENOUGH, Setup

_typed = _  # marks a command, so that the hub can check that no two are translated alike
AGREE, SKIP, NOT_ME, UNDO = _typed("agree"), _typed("skip"), _typed("not me"), _typed("undo")
PAUSE, STOP, RESUME = _typed("pause"), _typed("stop"), _typed("resume")
VOICE, VOICE_LOW, CANCEL, LATER = _typed("voice"), _typed("voice low"), _typed("cancel"), _typed("later")
WITHDRAW, FOR_GOOD = _typed("withdraw"), _typed("withdraw for good")
UNDERSTOOD = _typed("understood")
COMMANDS = _(
    "{skip}, {not_me}, {undo}, {pause} (an hour), {stop} (until you resume), {resume}, {voice}, {withdraw}",
    **{word.replace(" ", "_"): word for word in (SKIP, NOT_ME, UNDO, PAUSE, STOP, RESUME, VOICE, WITHDRAW)},
)
JOINERS = "\u200c\u200d\u200e\u200f"  # invisible, and part of the spelling or the order of some scripts


def printable(text: str) -> str:
    """A study's text, without the control codes that would drive a terminal."""
    return "".join(c for c in text if c.isprintable() or c in "\n\t" + JOINERS)


class Terminal:
    def __init__(self, controls: Controls, lines: TextIO, screen: TextIO) -> None:
        self._controls, self._agent, self._screen = controls, controls.agent, screen
        self._shown = ""
        self._call: str | None = None
        self._version = ""  # of the consent text on the screen
        with self._agent.turn():
            self._show(self._agent.view)
            self._agent.watchers.append(self._show)
        # A reader of its own, since Python cannot exit cleanly while a thread waits on sys.stdin.
        own = os.fdopen(os.dup(lines.fileno()), errors="replace")
        threading.Thread(target=self._read, args=(own,), name="terminal", daemon=True).start()

    def _in_words(self, text: str) -> str:
        return self._agent.view.catalogue.say(text)

    def _say(self, *sentences: str) -> None:
        print(printable(" ".join(map(self._in_words, sentences))), file=self._screen, flush=True)

    def _name(self, label: str | None) -> str:
        return self._agent.view.settings.class_names.get(label, label) if label else _("calm talk")

    def _menu(self) -> str:
        return ", ".join(f"{n} {self._name(label)}" for n, label in enumerate(self._agent.view.classes, 1))

    def _show(self, view: View) -> None:
        if view.call not in (None, self._call, view.question):
            self._say(_("A questionnaire is waiting on your page."))
        elif view.call not in (None, self._call):
            choices = "; ".join([self._menu(), self._in_words(SKIP), self._in_words(NOT_ME)])
            self._say("")
            self._say(_("How did you feel when you spoke a moment ago?"), choices)
        situation = "\n".join(" ".join(map(self._in_words, line)) for line in self._situation(view))
        before, self._shown, self._call = self._shown, situation, view.call
        if self._shown != before:
            self._say(self._shown)

    def _situation(self, view: View) -> Iterator[list[str]]:
        """Lines, of sentences."""
        if view.task:
            ending = _("Press Enter to end early, or type '{cancel}'.", cancel=CANCEL)
            yield [_("Recording {task}.", task=self._name(view.task.label)), view.task.cue, ending]
        elif view.hold == "consent":
            self._version = view.consent_version
            yield from ([view.settings.consent_text], [], [_("Type '{agree}' to take part.", agree=AGREE)])
        elif view.hold is None:
            yield [_("Listening. To say how you feel, type {classes}.", classes=self._menu())]
            yield [_("Also: {commands}.", commands=COMMANDS)]
        else:
            way_on = [_("Type '{resume}' to go on.", resume=RESUME)] if view.hold == "paused" else []
            yield [_("Not listening: {reason}.", reason=EXPLANATIONS[view.hold]), *way_on]
        if view.hold in (None, "voice") and not view.task:
            if view.measures_notice:
                yield [view.measures_notice, _("Type '{understood}' to let it start.", understood=UNDERSTOOD)]
            yield from self._offer(view.setup, view.hold)

    def _offer(self, setup: Setup, hold: str | None) -> Iterator[list[str]]:
        if (last := setup.last) and last.enough:
            yield [_("Heard {seconds} s of speech: enough.", seconds=round(last.speech))]
        elif last:
            yield [_("Heard {seconds} s of speech: too little.", seconds=round(last.speech))]
        if setup.lost:
            yield [_("Your last recording was cut short. Please do it again.")]
        if setup.again:
            yield [_("The model is new, and needs to hear you again.")]
        if setup.offered or hold:
            if setup.cue:
                yield [_("Next in voice set-up: {task}.", task=self._name(setup.todo[0])), setup.cue]
            steps = [_("Go somewhere alone, and type '{voice}'.", voice=VOICE)]
            if setup.todo[:1] == (None,):
                steps.append(_("Only on a day when you feel about as usual."))
            if setup.seconds < ENOUGH:
                steps.append(_("If you feel low or upset today, type '{low}'.", low=VOICE_LOW))
            yield steps if hold else [*steps, _("Type '{later}' to put it off.", later=LATER)]

    def _read(self, lines: TextIO) -> None:
        with lines, suppress(OSError):  # a background job may not read the terminal
            for line in lines:
                try:
                    self._obey(plain(line))
                except InputError as error:
                    self._say(_("Not done: {reason}.", reason=error))

    def _obey(self, typed: str) -> None:
        controls, question = self._controls, self._agent.view.question
        labels = {}
        for number, name in enumerate(self._agent.view.classes, 1):
            labels[str(number)] = labels[plain(name)] = labels[plain(self._name(name))] = name
        actions: dict[str, Callable[[], None]] = {
            AGREE: lambda: controls.consent(self._version),
            UNDERSTOOD: controls.acknowledge_measures,
            SKIP: lambda: controls.skip(question),
            NOT_ME: lambda: controls.not_me(question),
            UNDO: controls.undo,
            PAUSE: controls.pause,
            STOP: lambda: controls.pause(None),
            RESUME: controls.resume,
            VOICE: lambda: controls.start_voice(next(iter(self._agent.view.setup.todo), None)),
            VOICE_LOW: lambda: controls.start_voice(low=True),
            CANCEL: controls.cancel_voice,
            LATER: controls.put_off_voice,
            FOR_GOOD: controls.withdraw,
        }
        word = {plain(self._in_words(word)): word for word in (*actions, WITHDRAW)}.get(typed, typed)
        if typed in labels:
            controls.answer(labels[typed], question)
            answer = self._name(labels[typed])
            if replaced := self._agent.view.answers[0].replaced:
                answer = _("{answer}, in place of {earlier}", answer=answer, earlier=self._name(replaced))
            self._say(_("Noted: {answer}.", answer=answer))
        elif word in actions:
            actions[word]()
            self._say(_("Noted: {answer}.", answer=word))
        elif word == WITHDRAW:
            self._say(_("This cannot be taken back. To go ahead, type '{command}'.", command=FOR_GOOD))
        elif word:
            self._say(_("Type {classes}, or one of: {commands}.", classes=self._menu(), commands=COMMANDS))
        elif self._agent.view.task:
            controls.finish_voice()
