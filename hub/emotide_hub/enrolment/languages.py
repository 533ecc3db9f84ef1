"""The language in which a participant reads. None means English, with the study's texts as it wrote them."""

import re
from typing import Any

import msgspec
from babel import Locale, UnknownLocaleError
from sqlalchemy import Connection, Row, select

from emotide.errors import InputError
from emotide.language import ENGLISH, Catalogue
from emotide.protocol import wire
from emotide_hub.enrolment import devices
from emotide_hub.store import schema
from emotide_hub.store.schema import participants, translations

KINDS = {"consent text": wire.Text, "crisis contact": wire.Line, "class name": wire.Name}
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|[0-9]{3}))?", re.I | re.A)


def tag(text: str) -> str:
    """A language's BCP 47 tag, however it is spelled."""
    if not (parts := _TAG.fullmatch(text.strip())):
        raise InputError(f"{text[:40]!r} is not a language's code, such as es, pt-BR or zh-Hant")
    language, script, region = parts.groups("")
    return "-".join(filter(None, (language.lower(), script.title(), region.upper())))


def name(tag: str) -> str:
    try:
        return f"{Locale.parse(tag, sep='-').english_name} [{tag}]"
    except UnknownLocaleError:
        return tag


def offered(connection: Connection, study: int | None = None) -> dict[str, str]:
    """The names, by tag, of those that a study has a translation in, or any study."""
    query = select(translations.c.language).order_by(translations.c.language)
    return {tag: name(tag) for tag in connection.scalars(query.filter_by(study=study) if study else query)}


def check(connection: Connection, study: int, text: str) -> str | None:
    """The tag of a language that this study offers, or None for no text."""
    if (language := tag(text) if text.strip() else None) and language not in offered(connection, study):
        raise InputError(f"the study has no translation in {name(language)}: upload one on its page first")
    return language


def choose(connection: Connection, participant: Row[Any], text: str) -> None:
    language = check(connection, participant.study, text)
    connection.execute(participants.update().filter_by(id=participant.id).values(language=language))
    devices.touch(connection, schema.devices.c.participant == participant.id)


def address(study: int, language: str) -> str:
    """Under which the phone app finds a translation before it has joined."""
    return f"{study}-{language}"


def catalogue(connection: Connection, study: int, language: str | None) -> Catalogue:
    query = select(translations.c.catalogue).filter_by(study=study, language=language)
    stored = connection.scalar(query) if language else None
    return ENGLISH if stored is None else msgspec.convert(stored, Catalogue)


def fits(text: str, what: str) -> bool:
    """Whether the wire can carry it as one of `KINDS`."""
    try:
        return msgspec.convert(text, KINDS[what]) == text
    except msgspec.ValidationError:
        return False


def translated(settings: wire.Settings, catalogue: Catalogue) -> wire.Settings:
    """As the wearer gets them. A text that has changed since its translation stays as the study wrote it."""

    def say(text: str, what: str) -> str:
        return said if fits(said := catalogue.say(text), what) else text

    names = {label: say(settings.class_names.get(label, label), "class name") for label in settings.classes}
    return msgspec.structs.replace(
        settings,
        consent_text=say(settings.consent_text, "consent text"),
        crisis_contact=say(settings.crisis_contact, "crisis contact"),
        class_names=names if catalogue.messages else settings.class_names,
    )
