"""Inviting, withdrawing and erasing participants."""

import re
import secrets
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Row, func, select

from emotide.errors import InputError
from emotide_hub.enrolment import devices, invitations, languages, studies, zones
from emotide_hub.enrolment.invitations import Invitation
from emotide_hub.store import ledger, schema
from emotide_hub.store.database import drop_traces, insert
from emotide_hub.store.hub import DEFAULT_STUDY, Hub
from emotide_hub.store.schema import participants

LATEST_END = 2**33  # Unix seconds that the wire can carry


def check_code(text: str) -> str:
    code = unicodedata.normalize("NFC", text.strip()).replace("\N{NO-BREAK SPACE}", " ")
    # Vowel signs and joiners are parts of letters in Devanagari, Thai or Persian, but `\w` leaves them out.
    letters = "".join(
        "a" if unicodedata.category(each) in ("Mn", "Mc") or each in "\u200c\u200d" else each for each in code
    )
    if not (re.match(r"\w", code) and re.fullmatch(r"\w(?:[\w. -]{0,62}\w)?", letters)):
        raise InputError(
            f"{text[:80]!r} is no participant's code: "
            "use up to 64 letters and digits, with . _ - or spaces between"
        )
    return code


def check_spelling(connection: Connection, codes: Iterable[str]) -> None:
    """A code typed in the wrong case would put a known wearer's records under a new participant."""
    known = set(connection.scalars(select(participants.c.code)))
    folded = {code.casefold(): code for code in known}
    for code in map(check_code, codes):
        if code not in known and (other := folded.get(code.casefold())):
            raise InputError(f"{other} exists already, and {code} differs from it only in case")


def find(connection: Connection, code: str, *, lock: bool = False) -> Row[Any]:
    query = select(participants).filter_by(code=check_code(code))
    found = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
    if found is None:
        raise InputError(f"there is no participant {code!r}")
    return found


@contextmanager
def _changing(hub: Hub, code: str) -> Iterator[tuple[Connection, Row[Any]]]:
    """One transaction with the participant locked, whose result goes into the ledger."""
    with hub.write() as connection:
        participant = find(connection, code, lock=True)
        yield connection, participant
        ledger.note(hub, connection, participant.id)


def invite(
    hub: Hub,
    code: str,
    *,
    study: str | None = None,
    ends_at: float | None = None,
    zone: str | None = None,
    language: str = "",
    simulated: bool = False,
    replaces: int | None = None,
) -> Invitation:
    """Invite a device for a new participant, or a known one. Once it enrols, the one it `replaces` stops."""
    code, now = check_code(code), hub.now()
    name = secrets.token_hex(8)
    with hub.write() as connection:
        study_id = studies.find(connection, study or DEFAULT_STUDY).id
        values = {"code": code, "study": study_id, "simulated": simulated, "created_at": now}
        connection.execute(insert(connection, participants).values(values).on_conflict_do_nothing())
        participant = find(connection, code, lock=True)
        if participant.erased_at is not None:
            raise InputError(f"{code} was erased; choose another code")
        if study and participant.study != study_id:
            raise InputError(f"{code} is in another study")
        if simulated and not participant.simulated:
            raise InputError(
                f"{code} is a real participant, whose data must not be mixed with simulated data"
            )
        own = select(schema.devices.c.id).filter_by(participant=participant.id)
        if replaces is not None and replaces not in connection.scalars(own).all():
            raise InputError(f"device {replaces} is not one of {code}'s")
        if ends_at is not None:
            _set_end(connection, participant.id, ends_at, zone)
        if language:
            languages.choose(connection, participant, language)
        statement = schema.devices.insert().values(
            name=name,
            participant=participant.id,
            invited_at=now,
            invite_expires_at=now + invitations.SECONDS,
            invite_hash=invitations.hash_for(hub, name),
            replaces=replaces,
            due_at=0,
        )
        device = connection.execute(statement.returning(schema.devices)).one()
        ledger.note(hub, connection, participant.id)
        return invitations.of(hub, connection, device)


def set_end(hub: Hub, code: str, ends_at: float | None, zone: str | None = None) -> None:
    """`zone` is the one in which `ends_at` was worked out, for a wearer whose own is not known yet."""
    with _changing(hub, code) as (connection, participant):
        _set_end(connection, participant.id, ends_at, zone)


def set_language(hub: Hub, code: str, language: str) -> None:
    """One that their study has a translation in, or "" for none."""
    with _changing(hub, code) as (connection, participant):
        if participant.erased_at is not None:
            raise InputError(f"{code} was erased")
        languages.choose(connection, participant, language)


def move(
    hub: Hub, connection: Connection, participant: int, zone: str | None, utc_offset: int | None
) -> None:
    """The wearer is in another zone than was thought, and their last day ends there."""
    was = connection.execute(select(participants).filter_by(id=participant)).one()
    connection.execute(
        participants.update().filter_by(id=participant).values(zone=zone, utc_offset=utc_offset)
    )
    if was.ends_at is not None:
        ends_at = zones.moved(was.ends_at, zones.of(was.zone, was.utc_offset), zones.of(zone, utc_offset))
        if ends_at != was.ends_at and 0 < ends_at < LATEST_END:
            _set_end(connection, participant, ends_at)
            ledger.note(hub, connection, participant)


def change_study(hub: Hub, code: str, study: str) -> None:
    """Their records go with them, and their devices take that study's settings."""
    with _changing(hub, code) as (connection, participant):
        if participant.erased_at is not None:
            raise InputError(f"{code} was erased")
        values = {"study": studies.find(connection, study).id, "revision": participants.c.revision + 1}
        languages.check(connection, values["study"], participant.language or "")
        connection.execute(participants.update().filter_by(id=participant.id).values(values))
        devices.touch(connection, schema.devices.c.participant == participant.id)


def close_erasure_request(hub: Hub, code: str) -> None:
    """Without erasing. They stay withdrawn."""
    with _changing(hub, code) as (connection, participant):
        if participant.erasure_requested_at is None or participant.erased_at is not None:
            raise InputError(f"{code} has no open request for erasure")
        connection.execute(
            participants.update().filter_by(id=participant.id).values(erasure_requested_at=None)
        )


def withdraw(hub: Hub, code: str) -> None:
    """Stop collection, and keep what was collected. A new invite lets the participant return."""
    with _changing(hub, code) as (connection, participant):
        _mark_withdrawn(connection, participant.id, hub.now())


def reinstate(hub: Hub, code: str) -> None:
    """Undo a withdrawal by staff: the devices that it stopped go on, and send what was refused."""
    with _changing(hub, code) as (connection, participant):
        if not withdrawn_by_staff(connection, participant):
            raise InputError(f"{code} was not withdrawn by staff, so there is nothing to undo")
        connection.execute(participants.update().filter_by(id=participant.id).values(withdrawn_at=None))
        device = schema.devices.c
        stopped = (device.participant == participant.id) & (device.stopped_at == participant.withdrawn_at)
        going = stopped & (device.order == "stop") & device.wiped_at.is_(None)
        devices.touch(connection, going, order="run", stopped_at=None, stop_version=None)


def withdrawn_by_staff(connection: Connection, participant: Row[Any]) -> bool:
    """And not by the wearer too, since they last enrolled a device."""
    if participant.withdrawn_at is None or participant.erased_at is not None:
        return False
    own = schema.withdrawals.c
    joined = select(func.max(schema.devices.c.enrolled_at)).filter_by(participant=participant.id)
    since = ~own.certain | (own.start >= func.coalesce(joined.scalar_subquery(), 0))
    return not connection.scalar(select(own.id).where(own.participant == participant.id, since).limit(1))


def erase(hub: Hub, code: str) -> None:
    """Delete the participant's data here now, and on each device when it is next heard."""
    with _changing(hub, code) as (connection, participant):
        purge(connection, participant.id, hub.now())
    drop_traces(hub.engine)


def take_withdrawal(hub: Hub, connection: Connection, record: dict[str, Any]) -> None:
    """Act on a wearer's own withdrawal."""
    participant, device = record["participant"], schema.devices.c
    at = min(record["start"], hub.now()) if record["certain"] else hub.now()
    newer = select(device.id).filter_by(participant=participant).where(device.enrolled_at > at)
    if connection.scalar(newer.where(device.id != record["device"]).limit(1)):
        return  # they have come back since, with another device
    _mark_withdrawn(connection, participant, at)
    if record["erase"]:
        # Staff carry it out, so that whoever finds a lost device cannot.
        asked = func.coalesce(participants.c.erasure_requested_at, at)
        connection.execute(participants.update().filter_by(id=participant).values(erasure_requested_at=asked))
    ledger.note(hub, connection, participant)


def _mark_withdrawn(connection: Connection, participant: int, at: float) -> None:
    first = func.coalesce(participants.c.withdrawn_at, at)
    connection.execute(participants.update().filter_by(id=participant).values(withdrawn_at=first))
    devices.stop(connection, schema.devices.c.participant == participant, at)


def purge(connection: Connection, participant: int, at: float) -> None:
    connection.execute(
        participants.update()
        .filter_by(id=participant)
        .values(
            erased_at=func.coalesce(participants.c.erased_at, at),
            utc_offset=None,
            zone=None,
            language=None,
            revision=participants.c.revision + 1,
        )
    )
    devices.order_erasure(connection, schema.devices.c.participant == participant, at)
    connection.execute(schema.devices.update().filter_by(participant=participant).values(health=None))
    for table in reversed(schema.metadata.sorted_tables):
        if "participant" in table.c and not table.info.get("outlives_erasure"):
            connection.execute(table.delete().filter_by(participant=participant))


def _set_end(
    connection: Connection, participant: int, ends_at: float | None, zone: str | None = None
) -> None:
    if ends_at is not None and not 0 < ends_at < LATEST_END:
        raise InputError("an end date lies between 1970 and 2240")
    row = participants.update().filter_by(id=participant)
    connection.execute(row.values(ends_at=ends_at))
    if zone:
        connection.execute(row.filter_by(zone=None, utc_offset=None).values(zone=zone))
    devices.touch(connection, schema.devices.c.participant == participant)
