"""Who is asking, and which participants they may see."""

import hashlib
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select, true

from emotide.errors import InputError
from emotide_hub.store.schema import accounts, assignments, participants, studies

OPERATOR = "(operator)"  # no account can have this name


class NotFound(InputError):
    """Also raised for what exists but is someone else's, so that the answer reveals nothing."""


@dataclass(frozen=True)
class Viewer:
    account: int | None
    name: str
    administrator: bool
    needs_password: bool = False
    token: str | None = None  # the name of the API token in use

    @classmethod
    def of(cls, connection: Connection, account: int | None, token: str | None = None) -> "Viewer | None":
        if account is None:
            return cls(None, OPERATOR, True, token=token)
        row = connection.execute(select(accounts).where(accounts.c.id == account)).one()
        if row.disabled:
            return None
        return cls(row.id, row.name, row.role == "administrator", row.password_hash is None, token)

    @property
    def sees(self) -> ColumnElement[bool]:
        """The one condition on `participants` that every query for a viewer carries."""
        if self.administrator:
            return true()
        return participants.c.id.in_(
            select(assignments.c.participant).where(assignments.c.account == self.account)
        )

    def participants(self, connection: Connection, *where: ColumnElement[bool]) -> list[Row[Any]]:
        query = select(participants, studies.c.name.label("study_name")).join(studies)
        return list(connection.execute(query.where(self.sees, *where).order_by(participants.c.id)))

    def participant(self, connection: Connection, code: str) -> Row[Any]:
        found = self.participants(connection, participants.c.code == code)
        if not found:
            raise NotFound(f"you have no participant {code[:64]!r}")
        return found[0]


def digest(secret: str) -> bytes:
    """What is stored of a token or session. They are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
