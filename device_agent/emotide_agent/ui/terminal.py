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

COMMANDS = "skip, not me, undo, pause (an hour), stop (until you resume), resume, voice, withdraw"


def printable(text: str) -> str:
    """A study's text, without the control codes that would drive a terminal."""
    return "".join(c for c in text if c.isprintable() or c in "\n\t")


class Terminal:
    def __init__(self, controls: Controls, lines: TextIO, screen: TextIO) -> None:
        self._controls, self._agent, self._screen = controls, controls.agent, screen
        self._shown: View | None = None
        self._version = ""  # of the consent text on the screen
        with self._agent.turn():
            self._show(self._agent.view)
            self._agent.watchers.append(self._show)
        # A reader of its own, since Python cannot exit cleanly while a thread waits on sys.stdin.
        own = os.fdopen(os.dup(lines.fileno()), errors="replace")
        threading.Thread(target=self._read, args=(own,), name="terminal", daemon=True).start()

    def _say(self, text: str) -> None:
        print(printable(text), file=self._screen, flush=True)

    def _menu(self) -> str:
        return ", ".join(f"{number} {name}" for number, name in enumerate(self._agent.view.classes, 1))

    def _show(self, view: View) -> None:
        before, self._shown = self._shown, view
        if view.question not in (None, before and before.question):
            self._say(f"\nHow did you feel when you spoke a moment ago? {self._menu()}; skip; not me")
        if before and (before.hold, not before.task) == (view.hold, not view.task):
            return
        if view.task:
            self._say("Talk as you usually do, alone, for up to two minutes. Then press Enter.")
        elif view.hold == "consent":
            self._version = view.consent_version
            self._say(f"{view.settings.consent_text}\n\nType 'agree' to take part.")
        elif view.hold is not None:
            hint = {"voice": " Type 'voice' to start it.", "paused": " Type 'resume' to go on."}
            self._say(f"Not listening: {EXPLANATIONS[view.hold]}.{hint.get(view.hold, '')}")
        else:
            self._say(f"Listening. To say how you feel, type {self._menu()}.\nAlso: {COMMANDS}.")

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
            labels[str(number)] = labels[name.casefold()] = name
        actions: dict[str, Callable[[], None]] = {
            "agree": lambda: controls.consent(self._version),
            "skip": lambda: controls.skip(question),
            "not me": lambda: controls.not_me(question),
            "undo": controls.undo,
            "pause": controls.pause,
            "stop": lambda: controls.pause(None),
            "resume": controls.resume,
            "voice": controls.start_voice,
            "withdraw for good": controls.withdraw,
        }
        if word in labels or word in actions:
            controls.answer(labels[word], question) if word in labels else actions[word]()
            self._say(f"Noted: {labels.get(word, word)}.")
        elif word == "withdraw":
            self._say("This cannot be taken back. To go ahead, type 'withdraw for good'.")
        elif word:
            self._say(f"Type {self._menu()}, or one of: {COMMANDS}.")
        elif self._agent.view.task:
            controls.finish_voice()
