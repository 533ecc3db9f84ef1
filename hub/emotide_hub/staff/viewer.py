"""Who is asking, and which participants they may see."""

import hashlib
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select, true

from emotide.errors import InputError
from emotide_hub.store.schema import (
    accounts,
    analyst_studies,
    assignments,
    fleet,
    participants,
    second_factors,
    studies,
)

OPERATOR = "(operator)"  # no account can have this name


class NotFound(InputError):
    """Also raised for what exists but is someone else's, so that the answer reveals nothing."""


@dataclass(frozen=True)
class Viewer:
    account: int | None
    name: str
    role: str  # see accounts.ROLES
    needs_password: bool = False
    has_factor: bool = False
    needs_factor: bool = False  # the hub requires a second one, and they have none
    token: str | None = None  # the name of the API token in use
    writes: bool = False  # that token has the write scope

    @classmethod
    def of(
        cls, connection: Connection, account: int | None, token: Row[Any] | None = None
    ) -> "Viewer | None":
        scope = {"token": token.name, "writes": token.writes} if token else {}
        if account is None:
            return cls(None, OPERATOR, "administrator", **scope)
        has = select(second_factors).filter_by(account=account).exists().label("has_factor")
        required = select(fleet.c.requires_second_factor).scalar_subquery().label("required")
        row = connection.execute(select(accounts, has, required).where(accounts.c.id == account)).one()
        if row.disabled:
            return None
        needs_factor = row.required and not row.has_factor
        return cls(
            row.id, row.name, row.role, row.password_hash is None, row.has_factor, needs_factor, **scope
        )

    @property
    def administrator(self) -> bool:
        return self.role == "administrator"

    @property
    def read_only(self) -> bool:
        return self.role == "analyst"

    @property
    def reads_notes(self) -> bool:
        """Notes are free text, which may say who a participant is."""
        return self.role != "analyst"

    @property
    def sees(self) -> ColumnElement[bool]:
        """The one condition on `participants` that every query for a viewer carries."""
        if self.administrator:
            return true()
        if self.role == "analyst":
            return participants.c.study.in_(select(analyst_studies.c.study).filter_by(account=self.account))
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
