"""Forms that were opened before someone else changed things, and forms that need a second thought.

A form carries, as `was`, a digest of each value that its page showed.
"""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from fastapi import HTTPException

from emotide_hub.validation import FieldError

Values = Mapping[str, Any]


class SecondThought(FieldError):
    """Shown beside a field with its choices. The form comes again with the answer under `key`."""

    def __init__(self, field: str, text: str, choices: tuple[str, ...]) -> None:
        super().__init__(field, text)
        self.choices = choices
        self.key = f"answer:{_digest(text)}"  # so that an answer holds for these words alone


def ask(fields: Mapping[str, str], field: str, text: str, *choices: str) -> str:
    question = SecondThought(field, text, choices)
    if fields.get(question.key) not in choices:
        raise question
    return fields[question.key]


def stamp(shown: Values) -> str:
    return msgspec.json.encode({name: _digest(value) for name, value in shown.items()}).decode()


def changes(
    fields: Mapping[str, str], typed: Values, current: Values, spoken: Callable[[Any], str] = str
) -> dict[str, Any]:
    """The values that this person changed. Where someone else has changed one too, they are asked."""
    was, changed = _was(fields), {}
    for name, value in typed.items():
        now = _digest(current[name])
        before = was.get(name, _digest(False)) if was else now  # a box that was not there was not ticked
        if _digest(value) in (before, now):
            continue
        if before != now:
            text = f"someone has changed this since you opened the page, to “{spoken(current[name])}”"
            if ask(fields, name, text, "Keep theirs", "Use mine") == "Keep theirs":
                continue
        changed[name] = value
    return changed


def check_unchanged(fields: Mapping[str, str], what: str, state: Any) -> None:
    """For a button whose meaning rests on a `state` that its page showed."""
    if _was(fields).get("state", _digest(state)) != _digest(state):
        raise HTTPException(409, f"nothing was done, because {what} has changed: refresh the page")


def _was(fields: Mapping[str, str]) -> dict[str, str]:
    try:
        return msgspec.json.decode(fields.get("was", "{}"), type=dict[str, str])
    except msgspec.DecodeError:
        raise HTTPException(400, "this form is damaged: refresh the page") from None


def _digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]
