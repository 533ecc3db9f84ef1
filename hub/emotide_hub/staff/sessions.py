"""Signed-in browsers, and the one-use links that sign one in."""

import secrets

from sqlalchemy import delete, insert, select

from emotide_hub.staff.viewer import Viewer, digest
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import sessions

SESSION_SECONDS = 12 * 3600
CODE_SECONDS = 600  # from the password or the link, to the second factor
LINK_SECONDS = 72 * 3600


def start(hub: Hub, account: int | None, *, proved: bool = False) -> str:
    """The secret of a new session. If the account has a second factor, it opens nothing unless `proved`."""
    with hub.read() as connection:
        who = Viewer.of(connection, account)
    waits = who and who.has_factor and not proved
    return _add(hub, CODE_SECONDS if waits else SESSION_SECONDS, account=account, proved=proved)


def link(hub: Hub, account: int | None = None, next: str = "/") -> str:
    """A path on the hub that signs one browser in, once. Without an account, it signs in as the operator."""
    return f"/enter#{_add(hub, LINK_SECONDS, account=account, leads_to=next)}"


def open_link(hub: Hub, secret: str) -> tuple[str, str] | None:
    """Spend a link: the secret of its session and where it leads."""
    own = sessions.c.digest == digest(secret), sessions.c.leads_to.is_not(None)
    with hub.write() as connection:
        row = connection.execute(select(sessions).where(*own).with_for_update()).first()
        who = Viewer.of(connection, row.account) if row else None
        # Mail scanners open links. One for a first password is spent only by choosing the password.
        if not (who and who.needs_password):
            connection.execute(delete(sessions).where(*own))
    if row is None or row.expires_at < hub.now():
        return None
    return start(hub, row.account), row.leads_to


def viewer(hub: Hub, secret: str) -> Viewer | None:
    return _holder(hub, secret, waiting=False)


def awaited(hub: Hub, secret: str) -> Viewer | None:
    """Whose second factor this session waits for."""
    return _holder(hub, secret, waiting=True)


def _holder(hub: Hub, secret: str, *, waiting: bool) -> Viewer | None:
    live = (
        sessions.c.digest == digest(secret),
        sessions.c.leads_to.is_(None),
        sessions.c.expires_at > hub.now(),
    )
    with hub.read() as connection:
        row = connection.execute(select(sessions).where(*live)).first()
        who = Viewer.of(connection, row.account) if row else None
    return who if row and who and waiting == (who.has_factor and not row.proved) else None


def end(hub: Hub, secret: str) -> None:
    with hub.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.digest == digest(secret)))


def _add(hub: Hub, seconds: float, **row: object) -> str:
    secret = secrets.token_urlsafe(32)
    with hub.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.expires_at < hub.now()))
        connection.execute(
            insert(sessions).values(**row, digest=digest(secret), expires_at=hub.now() + seconds)
        )
    return secret
