"""The log of who saw, exported or changed what."""

import hashlib
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, select, union_all

from emotide_hub.staff.accounts import plain
from emotide_hub.staff.viewer import OPERATOR
from emotide_hub.store import database
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import accounts, audit, audit_groups, participants, studies

PAGE = 200
COLUMNS = [column for column in audit.c if column.name != "people"]


def record(hub: Hub, people: Collection[str] = (), *, subject: str, request: str, **facts: Any) -> int:
    """`people` are the codes of the participants that it showed or changed. Gives the entry's id."""
    with hub.write() as connection:
        row = {"at": hub.now(), "subject": subject[:200], "request": request[:1000], **facts}
        statement = audit.insert().values(**row, people=_key(connection, people))
        return connection.execute(statement.returning(audit.c.id)).scalar_one()


def record_command(hub: Hub, action: str, subject: str = "", detail: str = "") -> None:
    record(
        hub,
        actor=OPERATOR,
        address="command line",
        action=action,
        subject=subject,
        request=detail,
        status=200,
    )


def record_duty(hub: Hub, action: str, subject: str, detail: str = "", people: Collection[str] = ()) -> None:
    """Of what the hub did unasked."""
    record(hub, people, actor="(hub)", address="", action=action, subject=subject, request=detail, status=200)


def narrow(hub: Hub, entry: int, people: Collection[str]) -> None:
    """For a download, which is logged before it is known whose rows it holds."""
    with hub.write() as connection:
        connection.execute(audit.update().filter_by(id=entry).values(people=_key(connection, people)))


def _key(connection: Connection, people: Collection[str]) -> str | None:
    """One participant's code, or a key for the group: the same caseload is seen many times a day."""
    codes = sorted(set(people))
    if len(codes) < 2:
        return codes[0] if codes else None
    key = "#" + hashlib.sha256("\n".join(codes).encode()).hexdigest()[:20]  # no code has a #
    if not connection.scalar(select(audit_groups.c.key).filter_by(code=codes[0], key=key)):
        statement = database.insert(connection, audit_groups).on_conflict_do_nothing()
        connection.execute(statement, [{"code": code, "key": key} for code in codes])
    return key


def entries(
    connection: Connection,
    *,
    matching: str = "",
    showing: str = "",
    before: int | None = None,
    limit: int = PAGE,
) -> list[Row[Any]]:
    """The latest entries: those `showing` one participant's data, those `matching` a search, or all."""

    def latest(*columns: Any) -> Select[Any]:
        query = select(*columns).order_by(audit.c.id.desc()).limit(limit)
        return query if before is None else query.where(audit.c.id < before)

    query = latest(*COLUMNS)
    if showing or matching:
        changes = audit.c.request.startswith("POST ")
        kinds = [kind & ~changes for kind in _about(showing)] if showing else _matches(connection, matching)
        # Each from its own index: under one OR, every match is sorted for every page.
        found = union_all(*(latest(audit.c.id).where(kind).subquery().select() for kind in kinds))
        query = query.where(audit.c.id.in_(found))
    return list(connection.execute(query))


def _about(code: str) -> list[ColumnElement[bool]]:
    return [audit.c.people == code, audit.c.people.in_(select(audit_groups.c.key).filter_by(code=code))]


def _matches(connection: Connection, text: str) -> list[ColumnElement[bool]]:
    """An account's, participant's or study's whole name, or else words in who, what and about."""

    def named(column: Any) -> list[str]:
        return [name for name in connection.scalars(select(column)) if plain(name) == plain(text)]

    codes, staff = named(participants.c.code), named(accounts.c.name)
    names = {*codes, *staff, *named(studies.c.name)}
    if not names:
        words = func.lower(audit.c.actor + " " + audit.c.action + " " + audit.c.subject)
        return [words.contains(text.lower(), autoescape=True)]
    own = [column == name for name in names for column in (audit.c.actor, audit.c.subject)]
    return [*own, *(kind for code in codes for kind in _about(code))]
