"""The second factor of a sign-in: a code from an authenticator app (TOTP), or else a recovery code."""

import hmac
import secrets
import unicodedata
from dataclasses import dataclass
from urllib.parse import urlsplit

import pyotp
from nacl.encoding import HexEncoder
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox
from sqlalchemy import Connection, delete, func, insert, select, update

from emotide.errors import InputError
from emotide_hub.staff import accounts, throttle
from emotide_hub.staff.viewer import digest
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import fleet, recovery_codes, second_factors, sessions

RECOVERY_CODES = 10
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # without those that are taken for each other


@dataclass(frozen=True)
class PendingKey:
    """A key that counts for nothing until `confirm` is given one of its codes."""

    key: str
    link: str  # for an authenticator app
    ticket: str  # the key, sealed for this session while the account's factor stays as it is


def offer(hub: Hub, name: str, session: str) -> PendingKey:
    key = pyotp.random_base32()
    label = f"{name}@{urlsplit(hub.config.origin).hostname}".replace(":", ".")  # a colon would end the issuer
    with hub.read() as connection:
        box = _ticket_box(hub, connection, accounts.find(connection, name).id, session)
    link = pyotp.TOTP(key).provisioning_uri(label, issuer_name="emotide")
    return PendingKey(key, link, box.encrypt(key.encode(), encoder=HexEncoder).decode())


def confirm(hub: Hub, account: int, session: str, ticket: str, code: str) -> list[str]:
    """The offered key replaces any other, and the account's other sessions end. Gives recovery codes."""
    codes = ["-".join(_letters(4) for _ in range(3)) for _ in range(RECOVERY_CODES)]
    with hub.write() as connection:
        connection.execute(select(schema.accounts.c.id).filter_by(id=account).with_for_update(key_share=True))
        try:
            key = _ticket_box(hub, connection, account, session).decrypt(ticket.encode(), encoder=HexEncoder)
        except (CryptoError, ValueError):
            raise InputError("this set-up is out of date: refresh the page, and start again") from None
        step = _step(key, _plain(code), hub.now())
        if step is None:
            raise InputError("that is not the app's code: if the next fails too, check the phone's clock")
        _forget(connection, account, but=session)
        sealed = bytes(_box(hub).encrypt(key))
        connection.execute(insert(second_factors).values(account=account, secret=sealed, last_step=step))
        rows = [{"account": account, "digest": _digest(hub, _plain(each))} for each in codes]
        connection.execute(insert(recovery_codes), rows)
        connection.execute(update(sessions).filter_by(digest=digest(session)).values(proved=True))
    return codes


def spend(hub: Hub, name: str, code: str) -> bool:
    """Whether this is a code of the app's or a recovery code. Either works once."""
    throttle.code(hub, name)
    code = _plain(code)
    with hub.write() as connection:
        account = accounts.find(connection, name).id
        sealed = _stored(connection, account)
        if sealed and (step := _step(_box(hub).decrypt(sealed), code, hub.now())) is not None:
            unused = (
                update(second_factors).filter_by(account=account).where(second_factors.c.last_step < step)
            )
            spent = connection.execute(unused.values(last_step=step))
        else:
            spent = connection.execute(
                delete(recovery_codes).filter_by(account=account, digest=_digest(hub, code))
            )
        if right := bool(spent.rowcount):
            throttle.forgive(connection, throttle.code_key(name))
    return right


def remove(hub: Hub, name: str, *, but: str = "") -> None:
    """Also ends the account's sessions `but` one, since a lost phone may hold some."""
    with hub.write() as connection:
        account = accounts.find(connection, name)
        _forget(connection, account.id, but=but)
        throttle.forgive(connection, throttle.code_key(account.name))


def codes_left(connection: Connection) -> dict[int, int]:
    """How many recovery codes are unused, for each account that has a second factor."""
    left = select(func.count()).where(recovery_codes.c.account == second_factors.c.account).scalar_subquery()
    return {row[0]: row[1] for row in connection.execute(select(second_factors.c.account, left))}


def required(connection: Connection) -> bool:
    return connection.execute(select(fleet.c.requires_second_factor)).scalar_one()


def require(hub: Hub, on: bool) -> None:
    with hub.write() as connection:
        connection.execute(update(fleet).values(requires_second_factor=on))


def _forget(connection: Connection, account: int, *, but: str) -> None:
    for table in (second_factors, recovery_codes):
        connection.execute(delete(table).filter_by(account=account))
    connection.execute(delete(sessions).filter_by(account=account).where(sessions.c.digest != digest(but)))


def _step(key: bytes, code: str, now: float) -> int | None:
    """The time step whose code this is. One on either side allows for slow typing, and for clocks."""
    totp = pyotp.TOTP(key.decode())
    step = int(now // totp.interval)
    near = (step + 1, step, step - 1)
    return next((each for each in near if totp.verify(code, for_time=each * totp.interval)), None)


def _plain(code: str) -> str:
    """Without the spaces and dashes that it is shown with, and with any script's digits as 0 to 9."""
    kept = filter(str.isalnum, unicodedata.normalize("NFKC", code[:100]).casefold())
    return "".join(str(unicodedata.decimal(each, each)) for each in kept)


def _letters(count: int) -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(count))


def _stored(connection: Connection, account: int) -> bytes:
    return connection.scalar(select(second_factors.c.secret).filter_by(account=account)) or b""


# The hub's key is not in the database, so a dump of that gives no code of either kind.


def _box(hub: Hub) -> SecretBox:
    return SecretBox(hub.secret("second factor"))


def _digest(hub: Hub, code: str) -> bytes:
    return hmac.digest(hub.secret("recovery code"), code.encode(), "sha256")


def _ticket_box(hub: Hub, connection: Connection, account: int, session: str) -> SecretBox:
    return SecretBox(hub.secret(f"offer {digest(session).hex()} {_stored(connection, account).hex()}"))
