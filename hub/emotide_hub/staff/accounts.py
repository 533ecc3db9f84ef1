"""Administrators, clinicians and analysts: their passwords, and their participants."""

import functools
import re
import secrets
import threading
import unicodedata
from collections.abc import Collection
from typing import Any

import argon2
from sqlalchemy import Connection, Row, delete, select, update

from emotide.errors import InputError
from emotide_hub.staff import sessions, throttle
from emotide_hub.staff.viewer import NotFound
from emotide_hub.store import database, ledger, schema
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import accounts, assignments

ROLES = ("clinician", "analyst", "administrator")
PASSWORD_LENGTHS = range(12, 257)
_hasher = argon2.PasswordHasher()
_hashing = threading.Semaphore(2)  # each hash takes 64 MB


def exist(hub: Hub) -> bool:
    with hub.read() as connection:
        return connection.scalar(select(accounts.c.id).limit(1)) is not None


def create(hub: Hub, name: str, role: str, password: str | None = None) -> int:
    """Without a password, the account is entered through the link that `reset` gives."""
    name = plain(name)
    if not re.fullmatch(r"\w[\w.@+-]{0,63}", name):
        raise InputError("an account's name has 1 to 64 letters, digits and . @ + - _, and no spaces")
    if role not in ROLES:
        raise InputError(f"the role is one of {', '.join(ROLES)}")
    row = {"name": name, "role": role, "password_hash": None if password is None else _hash(password)}
    with hub.write() as connection:
        add = database.insert(connection, accounts).values(**row, created_at=hub.now())
        account = connection.scalar(add.on_conflict_do_nothing().returning(accounts.c.id))
    if account is None:
        raise InputError(f"there is already an account named {name!r}")
    return account


def find(connection: Connection, name: str) -> Row[Any]:
    row = connection.execute(select(accounts).where(accounts.c.name == plain(name))).first()
    if row is None:
        raise NotFound(f"there is no account named {name[:64]!r}")
    return row


def clinicians(connection: Connection, assigned: Collection[str] = ()) -> list[Row[Any]]:
    """Those who can be assigned, and those who are."""
    working = (accounts.c.role == "clinician") & ~accounts.c.disabled
    return list(
        connection.execute(select(accounts).where(working | accounts.c.name.in_(assigned)).order_by("name"))
    )


def authenticate(hub: Hub, name: str, password: str, address: str) -> int | None:
    """The account, if the password is right. An unknown name takes as long, and is limited alike."""
    name = plain(name)[:64]
    throttle.password(hub, name, address)
    with hub.read() as connection:
        row = connection.execute(
            select(accounts).where(accounts.c.name == name, ~accounts.c.disabled)
        ).first()
    try:
        with _hashing:
            _hasher.verify(row.password_hash if row and row.password_hash else _decoy(), _normal(password))
    except argon2.exceptions.VerificationError:
        return None
    with hub.write() as connection:
        throttle.forgive(connection, name, address=address)
    return row.id if row else None


def set_password(hub: Hub, account: int, password: str) -> None:
    """Also signs the account out everywhere."""
    hashed = _hash(password)
    with hub.write() as connection:
        _change(connection, account, password_hash=hashed)


def reset(hub: Hub, name: str) -> str:
    """Forget the password and the tokens, and return the path of a link at which to choose a new one.

    A second factor stays, so that the link alone lets nobody in.
    """
    with hub.write() as connection:
        account = find(connection, name).id
        _shut_out(connection, account, disabled=False)
    return sessions.link(hub, account, "/account")


def disable(hub: Hub, name: str) -> None:
    with hub.write() as connection:
        _shut_out(connection, find(connection, name).id, disabled=True)


def assigned(connection: Connection, participant: int) -> set[str]:
    return set(
        connection.scalars(select(accounts.c.name).join(assignments).filter_by(participant=participant))
    )


def assignable(connection: Connection, name: str) -> int:
    account = connection.execute(select(accounts).filter_by(name=plain(name))).first()
    if account is None:
        raise InputError(f"there is no account named {name[:64]!r}: add it under Accounts first")
    if account.role == "analyst":
        raise InputError(f"{account.name!r} is an analyst, who is given whole studies under Accounts")
    if account.disabled:
        raise InputError(f"the account {account.name!r} is disabled: enable it under Accounts first")
    return account.id


def assign(
    hub: Hub, participant: int, names: Collection[str], instead_of: Collection[str] | None = None
) -> None:
    """These clinicians see the participant from now on, instead of those named, or else of all others."""
    leaving = delete(assignments).filter_by(participant=participant)
    if instead_of is not None:
        named = select(accounts.c.id).where(accounts.c.name.in_(instead_of))
        leaving = leaving.where(assignments.c.account.in_(named))
    with hub.write() as connection:
        connection.execute(leaving)
        for name in names:
            row = {"account": assignable(connection, name), "participant": participant}
            connection.execute(database.insert(connection, assignments).values(row).on_conflict_do_nothing())
        ledger.note(hub, connection, participant)


def _shut_out(connection: Connection, account: int, *, disabled: bool) -> None:
    connection.execute(delete(schema.tokens).where(schema.tokens.c.account == account))
    _change(connection, account, password_hash=None, disabled=disabled)


def _change(connection: Connection, account: int, **values: object) -> None:
    connection.execute(update(accounts).where(accounts.c.id == account).values(**values))
    connection.execute(delete(schema.sessions).where(schema.sessions.c.account == account))
    # Guesses at the old password say nothing of the new one, so a lock-out ends here.
    name = connection.execute(select(accounts.c.name).filter_by(id=account)).scalar_one()
    throttle.forgive(connection, name, throttle.code_key(name))


def _hash(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(f"a password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters")
    with _hashing:
        return _hasher.hash(_normal(password))


@functools.cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_urlsafe(32))


def _normal(password: str) -> str:
    return unicodedata.normalize("NFKC", password)  # keyboards differ in how they send an accent


def plain(name: str) -> str:
    """An account's name as it is stored."""
    return unicodedata.normalize("NFKC", name).strip().casefold()
