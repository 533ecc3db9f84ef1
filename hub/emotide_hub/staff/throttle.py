"""Limits on how often something may be tried, which every worker shares."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, select

from emotide.errors import InputError
from emotide_hub.days import DAY
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import sign_in_attempts
from emotide_hub.wording import lasting

LIMIT_SECONDS = 15 * 60
_attempts = sign_in_attempts.c


class TooManyAttempts(InputError):
    pass


class Limit(NamedTuple):
    of: ColumnElement[bool]
    most: int
    seconds: float = LIMIT_SECONDS  # up to a day for codes


def password(hub: Hub, name: str, address: str) -> None:
    by_name, by_address = _attempts.name == name, _attempts.address == address
    # The limit on a name alone is the widest, so that one stranger cannot lock its owner out.
    limits = Limit(by_name & by_address, 5), Limit(by_address, 30), Limit(by_name, 50)
    _count(hub, name, address, limits, "too many wrong passwords: try again in {}, or ask for a reset")


def code(hub: Hub, name: str) -> None:
    """From any address, since a code has few digits, and only someone who has the password can try one."""
    key = code_key(name)
    limits = Limit(_attempts.name == key, 20, DAY), Limit(_attempts.name == key, 5)
    _count(hub, key, key, limits, "too many wrong codes: try again in {}, or ask for a reset")


def trial(hub: Hub, name: str) -> None:
    """Of an email, whose address nobody has confirmed."""
    key = f"MAIL {name}"
    _count(hub, key, key, (Limit(_attempts.name == key, 5),), "too many trials: try again in {}")


def code_key(name: str) -> str:
    return f"CODE {name}"  # typed names are counted in lower case, so none of them is this


def forgive(connection: Connection, *names: str, address: str | None = None) -> None:
    statement = delete(sign_in_attempts).where(_attempts.name.in_(names))
    connection.execute(statement if address is None else statement.filter_by(address=address))


def _count(hub: Hub, name: str, address: str, limits: tuple[Limit, ...], refusal: str) -> None:
    """Counted before it is tried, so that a burst of parallel guesses is limited too."""
    now = hub.now()
    with hub.write() as connection:
        # Typed names go soon, since people type passwords into the wrong box.
        oldest = case((_attempts.name == _attempts.address, now - DAY), else_=now - LIMIT_SECONDS)
        connection.execute(delete(sign_in_attempts).where(_attempts.at < oldest))
        add = insert(sign_in_attempts).values(name=name, address=address, at=now)
        attempt = connection.scalar(add.returning(_attempts.id))
    with hub.write() as connection:
        for of, most, seconds in limits:
            if (
                connection.execute(select(func.count()).where(of, _attempts.at >= now - seconds)).scalar_one()
                > most
            ):
                connection.execute(delete(sign_in_attempts).where(_attempts.id == attempt))
                break
        else:
            return
    raise TooManyAttempts(refusal.format(lasting(seconds)))
