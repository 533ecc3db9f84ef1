"""What a wearer reads: marked with `_` in the source, and translated by a study's gettext catalogue."""

import unicodedata
from typing import Annotated

from msgspec import Meta, Struct

from emotide.errors import EmotideError

PLURALS = 200  # counts whose plural form is listed; beyond them the last hundred repeat


class Message(str):
    """English text that remembers the template and the values that it was made from."""

    template: str
    values: dict[str, object]


def _(template: str, /, **values: object) -> str:
    """Mark text for translation, and give it in English. `Catalogue.say` translates the result."""
    if not values:
        return template
    message = Message(template.format_map(values))
    message.template, message.values = template, values
    return message


def plain(typed: str) -> str:
    """Typed text as it is compared: without regard to case, spacing or the keyboard's way with accents."""
    return " ".join(unicodedata.normalize("NFKC", typed).casefold().split())


class Catalogue(Struct, frozen=True, array_like=True):
    """A compiled .po file. The default one is English. The page's words.js reads it as `say` does."""

    language: Annotated[str, Meta(max_length=35)] = "en"  # a BCP 47 tag
    right_to_left: bool = False
    plurals: tuple[int, ...] = ()  # by count; a table, so that no device has to evaluate a formula
    messages: dict[str, tuple[str, ...]] = {}  # by the English singular: the translation's forms
    version: str = ""  # changes with the content

    def say(self, text: object) -> str:
        """Marked text, or an error's message, in this language. So too each marked value in it."""
        if isinstance(text, EmotideError):
            text = text.args[0]
        template, values = (text.template, text.values) if isinstance(text, Message) else (str(text), {})
        translated = self.messages.get(template, (template,))[0]
        if not values:
            return translated
        return translated.format_map({name: self.say(value) for name, value in values.items()})


ENGLISH = Catalogue()
