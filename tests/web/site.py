"""A hub's web application without a socket, and visitors to it."""

import html
import re

from argon2 import PasswordHasher
from fastapi.testclient import TestClient
from sqlalchemy import select

from emotide_hub.enrolment import participants
from emotide_hub.staff import accounts, sessions, tokens
from emotide_hub.store import schema
from emotide_hub.web import access
from emotide_hub.web.app import create_app

DAY = 86_400
TODAY = 20_500  # 16 February 2026
NOON = TODAY * DAY + 12 * 3600
PASSWORD = "a long enough password"
# The real cost for each clinician would be most of the tests' time.
QUICK_HASH = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)
SETTINGS = {
    "consent_text": "One line.\r\nAnother.", "crisis_contact": "Ward 4", "classes": ["sadness", "neutral"],
    "per_day": "3", "gap_minutes": "90.5", "expiry_minutes": "5", "random_share": "0.5",
    "quiet_from": "22", "quiet_until": "7", "sync_seconds": "600", "hide_timeline": "on",
}  # fmt: skip


class Clock:
    time = NOON

    def __call__(self):
        return self.time


def open_link(client, link):
    """Do with a sign-in link what a browser and its script do."""
    address, secret = link.split("#")
    token = re.search(r'name="csrf" value="(\w+)"', client.get(address).text)[1]
    return client.post(address, data={"csrf": token, "link": f"#{secret}"})


class Visitor(TestClient):
    def __init__(self, site, **options):
        super().__init__(site.app, follow_redirects=False, **options)
        self.hub, self.cookie = site.hub, f"emotide_{site.hub.fleet}"

    def submit(self, path, files=None, **fields):
        """Post as one of the hub's own forms would."""
        token = access.csrf_token(self.hub, self.cookies[self.cookie])
        return self.post(path, data={"csrf": token, **fields}, files=files)

    def invite(self, path="/invite", files=None, **fields):
        """Post, and go on to the page of the invites that were made."""
        response = self.submit(path, files, **fields)
        return self.get(response.headers["location"]) if response.is_redirect else response

    def read(self, path):
        return text_of(self.get(path))

    def rows(self, table="estimates", **query):
        response = self.get(f"/api/v1/{table}", params={"limit": 10_000, **query})
        assert response.status_code == 200, response.text
        return response.json()["rows"]


class Site:
    def __init__(self, hub):
        self.hub, self.app = hub, create_app(hub)
        self.admin = self.signed_in(None)

    def signed_in(self, account):
        visitor = Visitor(self)
        visitor.cookies.set(visitor.cookie, sessions.start(self.hub, account), "testserver.local")
        return visitor

    def clinician(self, name, *codes, role="clinician"):
        account = accounts.create(self.hub, name, role)
        with self.hub.write() as connection:
            connection.execute(
                schema.accounts.update().filter_by(id=account).values(password_hash=QUICK_HASH)
            )
            for code in codes:
                participant = participants.find(connection, code).id
                connection.execute(
                    schema.assignments.insert().values(account=account, participant=participant)
                )
        visitor = self.signed_in(account)
        visitor.account = account
        return visitor

    def program(self, account=None):
        return Visitor(
            self, headers={"Authorization": f"Bearer {tokens.create(self.hub, 'script', account)}"}
        )

    def all(self, table):
        with self.hub.read() as connection:
            return connection.execute(select(table)).all()


def text_of(response, status=200):
    """A page's words."""
    assert response.status_code == status, response.text[-1500:]
    body = re.sub(r"<(style|script).*?</\1>", "", response.text, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
