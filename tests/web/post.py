"""A real SMTP server on loopback."""

import email
import email.policy
import ssl
import subprocess
from contextlib import contextmanager

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.needs import free_port, program

LOGIN = "hub:p%40ss-word@"


class Inbox:
    def __init__(self):
        self.messages, self.refused, self.hangs_up = [], {}, False

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refused.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        if self.hangs_up:
            server.transport.abort()
        return "250 OK"

    def take(self):
        """Who got a message since the last look."""
        taken, self.messages = self.messages, []
        return [message["To"].removesuffix("@example.org") for message in taken]


def certificate(folder):
    """A self-signed one for 127.0.0.1, with its key."""
    path = folder / "smtp.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=smtp -addext"
    files = ["-keyout", folder / "smtp.key", "-out", path]
    subprocess.run(
        [program("openssl"), *options.split(), "subjectAltName=IP:127.0.0.1", *files],
        check=True,
        capture_output=True,
    )
    return path


@contextmanager
def serving(scheme, certificate=None):
    """With TLS, it takes mail only after a login."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    if certificate:
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))

    def check(*arguments):
        return AuthResult(success=tuple(arguments[-1]) == (b"hub", b"p@ss-word"), handled=False)

    options = {
        "smtp": {"tls_context": context, "require_starttls": True, "auth_required": True},
        "smtps": {"ssl_context": context, "auth_require_tls": False},
        "smtp+plain": {},
    }[scheme]
    inbox, port = Inbox(), free_port()
    inbox.url = f"{scheme}://{LOGIN * bool(options)}127.0.0.1:{port}"
    server = Controller(
        inbox, "127.0.0.1", port, server_hostname="smtp", ready_timeout=60, authenticator=check, **options
    )
    server.start()
    try:
        yield inbox
    finally:
        server.stop()
