"""Checks on text that people type into the pages."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from emotide.errors import InputError


class FieldError(InputError):
    """A page shows it beside the form's field of this name."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(reason)
        self.field = field


@contextmanager
def field(name: str) -> Iterator[None]:
    """What is refused inside is this field's fault."""
    try:
        yield
    except InputError as error:
        if type(error) is not InputError:  # it has a field already, or a status of its own
            raise
        raise FieldError(name, str(error)) from None


@contextmanager
def at(place: str) -> Iterator[None]:
    """What is refused inside is told after these words, such as "row 4"."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def tidy(value: str) -> str:
    return unicodedata.normalize("NFC", value.replace("\r\n", "\n").strip())


def text(value: str, what: str, limit: int, *, lines: bool = False) -> str:
    """The value, trimmed, if it is neither empty nor too long and holds no control characters."""
    value = tidy(value)
    if not value:
        raise InputError(f"the {what} is empty")
    if len(value) > limit:
        raise InputError(f"the {what} has {len(value):,} characters; the limit is {limit:,}")
    if any(unicodedata.category(c) in ("Cc", "Cs") and not (lines and c in "\n\t") for c in value):
        raise InputError(f"the {what} holds a control character")
    return value
