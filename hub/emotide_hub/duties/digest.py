"""At most one email a day to each person, when there are alerts that they have not been told of.

Mail is read by servers and on locked screens, so it says neither whom an alert is about nor what it is.
"""

import smtplib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection, Row, select, true, update

from emotide.errors import HubError, InputError
from emotide_hub.days import DAY
from emotide_hub.duties.alerts import Alert, standing
from emotide_hub.flags import overviews
from emotide_hub.staff import audit
from emotide_hub.staff.viewer import Viewer
from emotide_hub.store import database, mail
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import accounts, alerts_told, participants


def can_send(hub: Hub) -> bool:
    return bool(hub.config.smtp) and not hub.config.copy


def subscribe(hub: Hub, account: int, email: str, *, wanted: bool) -> None:
    values = {"email": mail.address(email) if email.strip() else None, "wants_digest": wanted}
    with hub.write() as connection:
        connection.execute(update(accounts).filter_by(id=account).values(values))


def send_trial(hub: Hub, to: str) -> None:
    if not can_send(hub):
        raise InputError("this hub sends no email")
    with _connected(hub) as smtp:
        smtp.send_message(
            _message(hub, to, "A trial of your emotide digest", "Your digests will come like this.")
        )


def send_due(hub: Hub) -> None:
    """Any number of workers may call it at once. One refusal holds up nobody else's digest."""
    refusals = []
    for account, news in _news(hub) if can_send(hub) else ():
        # Connected first, so that a server that is down uses up nobody's digest of the day.
        with _connected(hub) as smtp:
            if refusal := _send(hub, smtp, account, news):
                refusals.append(refusal)
    if refusals:
        raise HubError("; ".join(refusals))


def _news(hub: Hub) -> Iterator[tuple[Row[Any], list[Alert]]]:
    now = hub.now()
    wanting = accounts.c.email.is_not(None), accounts.c.wants_digest, accounts.c.password_hash.is_not(None)
    with hub.read() as connection:
        readers = connection.execute(select(accounts).where(*wanting).order_by(accounts.c.id)).all()
    # A last digest far ahead was dated by a wrong clock.
    due = [each for each in readers if each.digest_at is None or abs(now - each.digest_at) >= DAY]
    if not due:
        return
    with hub.read() as connection:
        alerts = standing(connection, true(), now)
    for account in due:
        with hub.read() as connection:
            news = _untold(connection, account.id, alerts)
        if news:
            yield account, news


def _untold(connection: Connection, account: int, alerts: list[Alert]) -> list[Alert]:
    viewer = Viewer.of(connection, account)
    seen = set(connection.scalars(select(participants.c.id).where(viewer.sees))) if viewer else set()
    rows = connection.execute(select(alerts_told).filter_by(account=account))
    told = {(row.participant, row.key) for row in rows}
    return [
        alert
        for alert in alerts
        if alert.participant in seen and told.isdisjoint((alert.participant, key) for key in alert.keys)
    ]


def _send(hub: Hub, smtp: smtplib.SMTP, account: Row[Any], news: list[Alert]) -> str | None:
    """If it stays unknown whether the server took it, it is not repeated, and tomorrow's has its alerts."""
    now = hub.now()
    if not _move_mark(hub, account.id, account.digest_at, now):
        return None  # another worker has taken it on
    opening = "There is something new for you to look at."
    if any(alert.erases for alert in news):
        opening += "\nSome records near the end of their retention period, and will be erased."
    try:
        smtp.send_message(_message(hub, account.email, "Your emotide digest", opening))
    except (smtplib.SMTPRecipientsRefused, smtplib.SMTPResponseException) as error:
        _move_mark(hub, account.id, now, account.digest_at)
        return f"the mail server refused the digest for {account.name}: {error}"
    with hub.write() as connection:
        add = database.insert(connection, alerts_told).on_conflict_do_nothing()
        for alert in sorted(news, key=lambda alert: alert.participant):
            if overviews.is_kept(connection, alert.participant):
                connection.execute(
                    add.values(participant=alert.participant, account=account.id, key=alert.keys[0])
                )
    audit.record_duty(hub, "send digest", account.name)
    return None


def _move_mark(hub: Hub, account: int, was: float | None, to: float | None) -> bool:
    with hub.write() as connection:
        return bool(
            connection.execute(
                update(accounts).filter_by(id=account, digest_at=was).values(digest_at=to)
            ).rowcount
        )


def _connected(hub: Hub) -> AbstractContextManager[smtplib.SMTP]:
    return mail.Server.parse(hub.config.smtp or "").connected(_host(hub))


def _host(hub: Hub) -> str:
    return (urlsplit(hub.config.origin).hostname or "").encode("idna").decode()


def _message(hub: Hub, to: str, subject: str, opening: str) -> EmailMessage:
    message, origin = EmailMessage(), hub.config.origin
    message["From"], message["To"], message["Subject"] = hub.config.mail_from, to, subject
    message["Date"], message["Message-ID"] = formatdate(hub.now()), make_msgid(domain=_host(hub))
    message["Auto-Submitted"] = "auto-generated"  # so that nobody's holiday notice answers it
    message.set_content(f"{opening}\n\n{origin}/alerts\n\nTo turn these messages off: {origin}/account\n")
    return message
