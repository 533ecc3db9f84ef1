"""API tokens. Each sees what its account sees, and only its hash is kept."""

import secrets
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select, true

from emotide.errors import InputError
from emotide_hub import validation
from emotide_hub.staff.viewer import NotFound, Viewer, digest
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import accounts, tokens


def create(hub: Hub, name: str, account: int | None = None, *, writes: bool = False) -> str:
    """A new token. Without an account it is the operator's, and sees every participant."""
    secret = "emotide_" + secrets.token_urlsafe(32)
    row = {"digest": digest(secret), "name": validation.text(name, "token's name", 64), "account": account}
    with hub.write() as connection:
        if writes and (owner := Viewer.of(connection, account)) and owner.read_only:
            raise InputError("an analyst's token can only read")
        connection.execute(insert(tokens).values(**row, writes=writes, created_at=hub.now()))
    return secret


def viewer(hub: Hub, secret: str) -> Viewer | None:
    with hub.read() as connection:
        row = connection.execute(select(tokens).where(tokens.c.digest == digest(secret))).first()
        return Viewer.of(connection, row.account, row) if row else None


def listed(connection: Connection, who: Viewer) -> list[Row[Any]]:
    query = select(*tokens.c["id", "name", "created_at", "writes"], accounts.c.name.label("owner"))
    return list(connection.execute(query.outerjoin(accounts).where(_within_reach(who)).order_by(tokens.c.id)))


def revoke(hub: Hub, who: Viewer, token: int) -> None:
    with hub.write() as connection:
        if not connection.execute(delete(tokens).where(tokens.c.id == token, _within_reach(who))).rowcount:
            raise NotFound("that token has been revoked already, or is not yours")


def _within_reach(who: Viewer) -> ColumnElement[bool]:
    return true() if who.administrator else tokens.c.account == who.account
