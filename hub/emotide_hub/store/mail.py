"""The operator's SMTP server, and addresses."""

import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from emotide.errors import HubError, InputError
from emotide.protocol.broker import is_loopback

PATIENCE = 20.0  # seconds
_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}


def address(text: str) -> str:
    """One bare address, in the ASCII that every server takes. An intranet's domain will do."""
    if len(text) > 254 or not re.fullmatch(
        r"[\w'+-]+(\.[\w'+-]+)*@[\w-]+(\.[\w-]+)*", text.strip(), re.ASCII
    ):
        raise InputError(f"{text[:80]!r} is not one email address in ASCII, such as name@example.org")
    return text.strip()


@dataclass(frozen=True)
class Server:
    scheme: str
    host: str
    port: int
    username: str
    password: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        # The address is never repeated, since it may hold the password.
        form = "the mail server is smtp://USER:PASSWORD@HOST:PORT (STARTTLS) or smtps://... (TLS)"
        try:
            parts = urlsplit(url.strip())
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port or _PORTS[parts.scheme]
        except (ValueError, KeyError):
            raise InputError(form) from None
        if not host or parts.path.strip("/") or parts.query or parts.fragment:
            raise InputError(f"{form}, with any / ? or # in the password percent-encoded")
        username, password = unquote(parts.username or ""), unquote(parts.password or "")
        if not (username + password).isascii():
            raise InputError("the mail server's user and password must be ASCII")
        if parts.scheme == "smtp+plain" and not is_loopback(host):
            raise InputError("smtp+plain:// has no TLS, so it is only for a relay on this machine")
        return cls(parts.scheme, host, port, username, password)

    @contextmanager
    def connected(self, own_name: str) -> Iterator[smtplib.SMTP]:
        """A server that offers no TLS, or a certificate that the system does not trust, is told nothing."""
        context = ssl.create_default_context()
        try:
            if self.scheme == "smtps":
                smtp: smtplib.SMTP = smtplib.SMTP_SSL(
                    self.host, self.port, own_name, timeout=PATIENCE, context=context
                )
            else:
                smtp = smtplib.SMTP(self.host, self.port, own_name, timeout=PATIENCE)
            with closing(smtp):
                if self.scheme == "smtp":
                    smtp.starttls(context=context)
                if self.username:
                    smtp.login(self.username, self.password)
                yield smtp
                with suppress(OSError):  # the message has gone by now
                    smtp.quit()
        except OSError as error:  # as are all of smtplib's
            raise HubError(f"the mail server at {self.host}:{self.port} took no message: {error}") from error
