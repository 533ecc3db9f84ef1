"""Checks on text that people type into the pages."""

import unicodedata

from emotide.errors import InputError


def text(value: str, what: str, limit: int, *, lines: bool = False) -> str:
    """The value, trimmed, if it is neither empty nor too long and holds no control characters."""
    value = unicodedata.normalize("NFC", value.replace("\r\n", "\n").strip())
    if not value:
        raise InputError(f"the {what} is empty")
    if len(value) > limit:
        raise InputError(f"the {what} has {len(value):,} characters; the limit is {limit:,}")
    if any(unicodedata.category(c) in ("Cc", "Cs") and not (lines and c in "\n\t") for c in value):
        raise InputError(f"the {what} holds a control character")
    return value
