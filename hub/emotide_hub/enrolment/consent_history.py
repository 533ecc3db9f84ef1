"""Who accepted which consent text and when, and who has yet to accept the one in force."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from emotide.protocol import wire
from emotide_hub.enrolment import devices, languages, studies
from emotide_hub.store import schema
from emotide_hub.store.schema import consent_texts, consents


class ConsentText(NamedTuple):
    version: str
    text: str | None  # None if it was lost
    language: str | None = None


@dataclass(frozen=True)
class Consents:
    person: Row[Any]
    accepted: list[Row[Any]]  # earliest first
    in_force: str  # the version that this wearer is shown now
    pending: bool  # they take part, and have yet to accept it


def of(connection: Connection, people: Sequence[Row[Any]], now: float) -> list[Consents]:
    ids, accepted, active = [person.id for person in people], defaultdict(list), defaultdict(list)
    for row in connection.execute(
        select(consents).where(consents.c.participant.in_(ids)).order_by("start", "id")
    ):
        accepted[row.participant].append(row)
    for row in connection.execute(select(schema.devices).where(schema.devices.c.participant.in_(ids))):
        if devices.status(row, now) == "active":
            active[row.participant].append(row.id)
    shown = {
        key: in_force(connection, *key) for key in {(person.study, person.language) for person in people}
    }
    found = []
    for person in people:
        version, own = shown[person.study, person.language], accepted[person.id]
        # Each device asks for itself, and remembers only the last text that was accepted on it.
        last = {row.device: row.version for row in own}
        settled = {last.get(device) for device in active[person.id]} or {row.version for row in own[-1:]}
        left = person.erased_at or person.withdrawn_at or (person.ends_at and person.ends_at <= now)
        found.append(Consents(person, own, version, not left and settled != {version}))
    return found


def in_force(connection: Connection, study: int, language: str | None) -> str:
    catalogue = languages.catalogue(connection, study, language)
    return languages.translated(studies.settings_of(connection, study), catalogue).consent_version


def texts(connection: Connection, versions: set[str]) -> dict[str, ConsentText]:
    """A version is a hash, so any study's copy will do, and so will the text that every study starts with."""
    first = wire.Settings()
    found = {version: ConsentText(version, None) for version in versions}
    query = select(*consent_texts.c["version", "text", "language"]).where(
        consent_texts.c.version.in_(versions)
    )
    for known in (ConsentText(first.consent_version, first.consent_text), *connection.execute(query)):
        if known.version in found:
            found[known.version] = ConsentText(*known)
    return found
