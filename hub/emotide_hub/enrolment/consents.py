"""Every consent text that a study has had."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from emotide.protocol import wire
from emotide_hub.store.ledger import Entry, ParticipantState
from emotide_hub.store.schema import consent_texts, studies


def keep(connection: Connection, study: int, text: str, now: float, language: str | None = None) -> None:
    """Wearers are shown this text from `now` on. Without a language, it is the study's own."""
    latest = select(consent_texts.c.text).filter_by(study=study, language=language)
    latest = latest.where(consent_texts.c.since.is_not(None))  # a salvaged one may have any place
    if connection.scalar(latest.order_by(consent_texts.c.id.desc()).limit(1)) != text:
        row = {"study": study, "language": language, "text": text, "since": now}
        connection.execute(consent_texts.insert().values(**row, version=version_of(text)))


def noted(entries: Iterable[Entry]) -> list[tuple[str, str]]:
    """Each study's name and text that the ledger happens to hold, as part of a participant's settings."""
    states = (entry for entry in entries if isinstance(entry, ParticipantState))
    return list(dict.fromkeys((state.study, state.settings["consent_text"]) for state in states))


def salvage(connection: Connection, found: Iterable[tuple[str, str]]) -> None:
    """Keep those that were replaced before texts were kept, or saved after a restored backup was made."""
    for name, text in sorted(found, key=lambda each: each[0]):  # so that workers lock in one order
        study = connection.scalar(select(studies.c.id).filter_by(name=name).with_for_update(key_share=True))
        row = {"study": study, "version": version_of(text)}
        if study and not connection.scalar(select(consent_texts.c.id).filter_by(**row).limit(1)):
            connection.execute(consent_texts.insert().values(**row, text=text))


def version_of(text: str) -> str:
    return wire.Settings(consent_text=text).consent_version
