"""A study's translations: what there is to translate, and taking or removing a file."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, func, select

from emotide.errors import InputError
from emotide.language import Catalogue, plain
from emotide_hub.enrolment import consents, devices, languages, studies
from emotide_hub.questionnaires import plans
from emotide_hub.store import schema
from emotide_hub.store.database import insert
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import participants, translations
from emotide_hub.translation import po, source
from emotide_hub.translation.source import Text

MAX_DEFLATED = 36_000  # bytes; one message holds it, its consent text again, the questionnaires and an offer
LIMITS = "a consent text has up to 20,000 characters, a crisis contact 500, and a class name 64 on one line"


class Completeness(NamedTuple):
    language: str
    name: str
    uploaded_at: float
    readers: int
    texts: int
    lacking: list[Text]  # the study's own first


def texts(connection: Connection, study: int) -> list[Text]:
    """The study's own, then the agent's. Each has its place as a translator should know it."""
    settings = studies.settings_of(connection, study)
    own = [(settings.consent_text, "consent text"), (settings.crisis_contact, "crisis contact")]
    own += [(settings.class_names.get(label, label), "class name") for label in settings.classes]
    own += [(text, "questionnaire") for text in plans.texts(connection, study)]
    return [Text(text, what, (f"The study's {what}.",), False) for text, what in own if text] + source.texts()


def template(connection: Connection, study: int, language: str) -> bytes:
    earlier = connection.scalar(select(translations.c.file).filter_by(study=study, language=language))
    return po.template(texts(connection, study), language, earlier)


def upload(hub: Hub, study: int, data: bytes) -> Catalogue:
    """It takes the place of the study's translation in the language that the file names."""
    file = po.decode(data)
    with hub.read() as connection:
        wanted = texts(connection, study)
    catalogue = po.compile(file, wanted)
    for text in wanted:
        if text.place in languages.KINDS and not languages.fits(catalogue.say(text.key), text.place):
            raise InputError(f"the translation of the {text.place} {text.key[:40]!r} does not fit: {LIMITS}")
    if len(zlib.compress(msgspec.msgpack.encode(catalogue))) > MAX_DEFLATED:
        raise InputError(f"the texts are too long to reach a device: over {MAX_DEFLATED:,} bytes, compressed")
    with hub.write() as connection:
        own = studies.locked(connection, study)
        shown = languages.translated(own, catalogue)
        if len(set(map(plain, shown.class_names.values()))) < len(shown.classes):
            raise InputError("two classes have the same name once translated")
        values = {"file": file, "catalogue": msgspec.to_builtins(catalogue), "uploaded_at": hub.now()}
        row = insert(connection, translations).values(study=study, language=catalogue.language, **values)
        connection.execute(row.on_conflict_do_update(index_elements=["study", "language"], set_=values))
        if shown.consent_text != own.consent_text:
            consents.keep(connection, study, shown.consent_text, hub.now(), catalogue.language)
        readers = select(participants.c.id).filter_by(study=study, language=catalogue.language)
        devices.touch(connection, schema.devices.c.participant.in_(readers))
    return catalogue


def remove(hub: Hub, study: int, language: str) -> None:
    with hub.write() as connection:
        if _readers(connection, study, language):
            raise InputError(f"some participants read {languages.name(language)}: give them another first")
        connection.execute(translations.delete().filter_by(study=study, language=language))


def progress(connection: Connection, study: int) -> list[Completeness]:
    found = []
    for row in connection.execute(select(translations).filter_by(study=study).order_by("language")).all():
        wanted = {text.key: text for text in texts(connection, study)}
        done = msgspec.convert(row.catalogue, Catalogue).messages
        lacking = [text for key, text in wanted.items() if key not in done]
        readers = _readers(connection, study, row.language)
        found.append(
            Completeness(
                row.language, languages.name(row.language), row.uploaded_at, readers, len(wanted), lacking
            )
        )
    return found


def published(hub: Hub) -> dict[str, Callable[[], bytes]]:
    """Files for a phone that has not joined yet, and so for anyone: the agent's texts without the study's."""

    def read(study: int, language: str) -> bytes:
        with hub.read() as connection:
            whole = languages.catalogue(connection, study, language)
        messages = {
            key: whole.messages[key] for text in source.texts() if (key := text.key) in whole.messages
        }
        return msgspec.json.encode(msgspec.structs.replace(whole, messages=messages, version="published"))

    with hub.read() as connection:
        listed = connection.execute(select(translations.c.study, translations.c.language))
        return {f"languages/{languages.address(*row)}": partial(read, *row) for row in listed}


def _readers(connection: Connection, study: int, language: str) -> int:
    query = select(func.count()).select_from(participants).filter_by(study=study, language=language)
    return connection.scalars(query).one()
