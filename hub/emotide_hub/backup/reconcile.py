"""Bring a restored database into line with what has happened since its backup."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import pyrage
from nacl.signing import SigningKey
from pyrage.x25519 import Identity
from sqlalchemy import Connection, select

from emotide.errors import InputError
from emotide_hub.enrolment import consents, participants
from emotide_hub.release import offers, signers
from emotide_hub.store import ledger, schema
from emotide_hub.store.database import insert
from emotide_hub.store.hub import Hub, new_epoch
from emotide_hub.store.ledger import Entry, ParticipantState, Releases

log = logging.getLogger(__name__)


def reconcile(hub: Hub, made_at: float, noted: Sequence[Entry], recovery_keys: list[Identity]) -> list[Entry]:
    """Give the entries that hold from now on."""
    with hub.write() as connection:
        backed_up = ledger.states(connection, made_at)
        states, releases = ledger.merge([*backed_up, ledger.releases(connection, made_at), *noted])
        unchanged = {state.code: state for state in backed_up}
        for state in states:
            if msgspec.structs.replace(state, at=made_at) != unchanged.get(state.code):
                _apply(connection, state)
        consents.salvage(connection, consents.noted(noted))
        for number, reason in releases.halted.items():
            connection.execute(schema.releases.update().filter_by(number=number).values(halted=reason))
    _hand_over(hub, releases, recovery_keys)
    with hub.write() as connection:
        _start_afresh(connection, hub.now())
    return [*states, releases]


def _hand_over(hub: Hub, releases: Releases, recovery_keys: list[Identity]) -> None:
    """Repeat the key rotations that the backup lacks, so that it brings back no retired key."""
    for sealed in releases.sealed_keys:
        with suppress(pyrage.DecryptError):  # `release --key` can still sign with it
            signers.keep(hub, SigningKey(pyrage.decrypt(sealed, recovery_keys)))
    for packed in releases.handovers:
        try:
            signers.repeat(hub, offers.unpack(packed))
        except (InputError, msgspec.DecodeError) as error:
            log.warning("a key rotation in the ledger is left out: %s", error)
    signers.drop_retired(hub)


def _start_afresh(connection: Connection, now: float) -> None:
    for table in schema.metadata.sorted_tables:
        if table.info.get("cleared_on_restore"):
            connection.execute(table.delete())
    # A password may have leaked, or its account been disabled, since the backup.
    connection.execute(schema.accounts.update().values(password_hash=None))
    # Devices resend in a new epoch. The time, in milliseconds, is past any version that they can hold.
    connection.execute(schema.fleet.update().values(epoch=new_epoch()))
    connection.execute(schema.devices.update().values(version=round(now * 1000), due_at=0, previous_run=None))


def _apply(connection: Connection, state: ParticipantState) -> None:
    values = msgspec.structs.asdict(state)
    study = {"name": state.study, "settings": state.settings, "created_at": state.created_at}
    connection.execute(insert(connection, schema.studies).values(study).on_conflict_do_nothing())
    values["study"] = connection.scalar(select(schema.studies.c.id).filter_by(name=state.study))
    values = {name: value for name, value in values.items() if name in schema.participants.c}
    statement = insert(connection, schema.participants).values(values)
    participant = connection.execute(
        statement.on_conflict_do_update(index_elements=["code"], set_=values).returning(
            schema.participants.c.id
        )
    ).scalar_one()

    for device in state.devices:
        order = "erase" if device.revoked_at else "stop" if device.stopped_at else "run"
        values = msgspec.structs.asdict(device) | {"participant": participant, "order": order}
        statement = insert(connection, schema.devices).values(values)
        connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=values))
    if state.clinicians is not None:
        allowed = select(schema.accounts.c.id).where(schema.accounts.c.name.in_(state.clinicians))
        own = schema.assignments.delete().filter_by(participant=participant)
        connection.execute(own.where(schema.assignments.c.account.not_in(allowed)))
    if state.erased_at is not None:
        participants.purge(connection, participant, state.erased_at)
