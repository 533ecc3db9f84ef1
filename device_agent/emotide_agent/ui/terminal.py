"""Prompts and controls in a terminal, one typed line at a time."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from emotide.errors import InputError
from emotide_agent.controls import Controls
from emotide_agent.core.permission import EXPLANATIONS
from emotide_agent.core.view import View
from emotide_agent.core.voice import ENOUGH, Setup

COMMANDS = "skip, not me, undo, pause (an hour), stop (until you resume), resume, voice, withdraw"


def printable(text: str) -> str:
    """A study's text, without the control codes that would drive a terminal."""
    return "".join(c for c in text if c.isprintable() or c in "\n\t")


class Terminal:
    def __init__(self, controls: Controls, lines: TextIO, screen: TextIO) -> None:
        self._controls, self._agent, self._screen = controls, controls.agent, screen
        self._shown = ""
        self._question: str | None = None
        self._version = ""  # of the consent text on the screen
        with self._agent.turn():
            self._show(self._agent.view)
            self._agent.watchers.append(self._show)
        # A reader of its own, since Python cannot exit cleanly while a thread waits on sys.stdin.
        own = os.fdopen(os.dup(lines.fileno()), errors="replace")
        threading.Thread(target=self._read, args=(own,), name="terminal", daemon=True).start()

    def _say(self, text: str) -> None:
        print(printable(text), file=self._screen, flush=True)

    def _name(self, label: str | None) -> str:
        return self._agent.view.settings.class_names.get(label, label) if label else "calm talk"

    def _menu(self) -> str:
        return ", ".join(f"{n} {self._name(label)}" for n, label in enumerate(self._agent.view.classes, 1))

    def _show(self, view: View) -> None:
        if view.question not in (None, self._question):
            self._say(f"\nHow did you feel when you spoke a moment ago? {self._menu()}; skip; not me")
        before, self._shown, self._question = self._shown, self._situation(view), view.question
        if self._shown != before:
            self._say(self._shown)

    def _situation(self, view: View) -> str:
        if view.task:
            ending = "Press Enter to end early, or type 'cancel'."
            return f"Recording {self._name(view.task.label)}. {view.task.cue} {ending}"
        if view.hold == "consent":
            self._version = view.consent_version
            return f"{view.settings.consent_text}\n\nType 'agree' to take part."
        if view.hold is None:
            text = f"Listening. To say how you feel, type {self._menu()}.\nAlso: {COMMANDS}."
        else:
            text = f"Not listening: {EXPLANATIONS[view.hold]}."
        if view.hold == "paused":
            return f"{text} Type 'resume' to go on."
        return text + self._offer(view.setup, view.hold) if view.hold in (None, "voice") else text

    def _offer(self, setup: Setup, hold: str | None) -> str:
        lines = [""]
        if last := setup.last:
            lines.append(f"Heard {last.speech:.0f} s of speech: {'enough' if last.enough else 'too little'}.")
        if setup.lost:
            lines.append("Your last recording was cut short: please do it again.")
        if setup.again:
            lines.append("The model is new, and needs to hear you again.")
        if setup.offered or hold:
            lines.append(
                f"Next in voice set-up: {self._name(setup.todo[0])}. {setup.cue}" if setup.todo else ""
            )
            low = ", on a day when you feel about as usual" if setup.todo[:1] == (None,) else ""
            low += ", or else 'voice low'" if setup.seconds < ENOUGH else ""
            later = "" if hold else " Type 'later' to put it off."
            lines.append(f"Go somewhere alone, and type 'voice'{low}.{later}")
        return "\n".join(lines)

    def _read(self, lines: TextIO) -> None:
        with lines, suppress(OSError):  # a background job may not read the terminal
            for line in lines:
                try:
                    self._obey(" ".join(line.casefold().split()))
                except InputError as error:
                    self._say(f"Not done: {error}.")

    def _obey(self, word: str) -> None:
        controls, question = self._controls, self._agent.view.question
        labels = {}
        for number, name in enumerate(self._agent.view.classes, 1):
            labels[str(number)] = labels[name.casefold()] = labels[self._name(name).casefold()] = name
        actions: dict[str, Callable[[], None]] = {
            "agree": lambda: controls.consent(self._version),
            "skip": lambda: controls.skip(question),
            "not me": lambda: controls.not_me(question),
            "undo": controls.undo,
            "pause": controls.pause,
            "stop": lambda: controls.pause(None),
            "resume": controls.resume,
            "voice": lambda: controls.start_voice(next(iter(self._agent.view.setup.todo), None)),
            "voice low": lambda: controls.start_voice(low=True),
            "cancel": controls.cancel_voice,
            "later": controls.put_off_voice,
            "withdraw for good": controls.withdraw,
        }
        if word in labels or word in actions:
            controls.answer(labels[word], question) if word in labels else actions[word]()
            replaced = self._agent.view.answers[0].replaced if word in labels else None
            change = f", in place of {self._name(replaced)}" if replaced else ""
            self._say(f"Noted: {self._name(labels.get(word, word))}{change}.")
        elif word == "withdraw":
            self._say("This cannot be taken back. To go ahead, type 'withdraw for good'.")
        elif word:
            self._say(f"Type {self._menu()}, or one of: {COMMANDS}.")
        elif self._agent.view.task:
            controls.finish_voice()
