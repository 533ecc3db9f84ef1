"""Every consent text that a study has had, and who accepted which."""

from sqlalchemy import Connection, select

from emotide.protocol import wire
from emotide_hub.store.schema import consent_texts


def keep(connection: Connection, study: int, text: str, now: float, language: str | None = None) -> None:
    """Wearers are shown this text from `now` on. Without a language, it is the study's own."""
    latest = select(consent_texts.c.text).filter_by(study=study, language=language)
    if connection.scalar(latest.order_by(consent_texts.c.id.desc()).limit(1)) != text:
        row = {"study": study, "language": language, "text": text, "since": now}
        connection.execute(consent_texts.insert().values(**row, version=version_of(text)))


def version_of(text: str) -> str:
    return wire.Settings(consent_text=text).consent_version
