"""Where the wearer's page is served, and the secrets in its links.

Run as a module, it prints a new key and certificate, so that the agent itself never loads the library.
"""

import datetime
import errno
import hashlib
import ipaddress
import re
import secrets
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from typing import Annotated, Literal

import msgspec
import psutil

from emotide.errors import InputError
from emotide.io.files import write_private
from emotide.language import _
from emotide_agent.system.folder import CERTIFICATE, PAGE, PAIRING, Folder

LOOPBACK = "127.0.0.1"
PORT = 8443


class Endpoint(msgspec.Struct, frozen=True):
    host: str
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)]
    secret: Annotated[str, msgspec.Meta(min_length=22)]
    fingerprint: str | None = None  # SHA-256 of the certificate; None for plain HTTP on loopback
    format: Literal[1] = 1

    @classmethod
    def load(cls, folder: Folder, name: str) -> "Endpoint | None":
        return folder.load(name, msgspec.json.Decoder(cls).decode)

    @property
    def link(self) -> str:
        return f"{'https' if self.fingerprint else 'http'}://{self.host}:{self.port}/{self.secret}/"


def new_secret() -> str:
    return secrets.token_urlsafe(16)


def local_link(folder: Folder) -> str | None:
    endpoint = Endpoint.load(folder, PAGE)
    return endpoint.link if endpoint else None


def pair(folder: Folder, host: str | None = None, port: int = PORT) -> Endpoint:
    """Open the page to one phone, over TLS. The link of an earlier pairing stops working."""
    host = host or _network_address()
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]{0,252}", host):
        raise InputError(f"{host!r} is not a host name or an IPv4 address")
    if not 0 < port < 65536:
        raise InputError(f"the port must be from 1 to 65535, not {port}")
    served, old = _check_port(folder, host, port), Endpoint.load(folder, PAIRING)
    if served and old and old.host == host:
        fingerprint = old.fingerprint  # so that the earlier phone can be told that its link has ended
    else:
        line = [sys.executable, "-Pm", __name__, host]
        pem = subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout
        fingerprint = hashlib.sha256(_certificate(pem.decode())).digest().hex(":").upper()
        write_private(folder.path / CERTIFICATE, pem)
    endpoint = Endpoint(host, port, new_secret(), fingerprint)
    write_private(folder.path / PAIRING, msgspec.json.encode(endpoint))
    return endpoint


def unpair(folder: Folder) -> None:
    """The certificate stays, since it tells the agent's own use of the port from another program's."""
    folder.remove(PAIRING)


def interface(host: str) -> str:
    """A paired device listens on every address, since the network may give it another."""
    return LOOPBACK if host in (LOOPBACK, "localhost") else ""


def _check_port(folder: Folder, host: str, port: int) -> bool:
    """True where this folder's agent is serving it, and False where it is free."""
    try:
        socket.create_server((interface(host), port)).close()
    except OSError as error:
        with suppress(OSError, ValueError):
            own = _certificate((folder.path / CERTIFICATE).read_text())
            if own == _certificate(ssl.get_server_certificate((LOOPBACK, port), timeout=5)):
                return True
        cause = (
            _("another program is using it")
            if error.errno == errno.EADDRINUSE
            else _("the system refuses it")
        )
        advice = _("choose another with 'emotide agent pair --port'")
        values = {"port": port, "cause": cause, "advice": advice}
        raise InputError(
            _("a phone cannot be served on port {port}, as {cause}: {advice}", **values)
        ) from None
    return False


def _certificate(pem: str) -> bytes:
    return ssl.PEM_cert_to_DER_cert(pem[pem.index("-----BEGIN CERTIFICATE") :])


def _network_address() -> str:
    running = {name for name, facts in psutil.net_if_stats().items() if facts.isup}
    for name, addresses in psutil.net_if_addrs().items():
        for entry in addresses:
            if name in running and entry.family == socket.AF_INET and not entry.address.startswith("127."):
                return entry.address
    raise InputError(_("this device is on no network that a phone could share"))


def _self_signed(host: str) -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "emotide device")])
    numeric = re.fullmatch(r"[0-9.]+", host)
    address = x509.IPAddress(ipaddress.ip_address(host)) if numeric else x509.DNSName(host)
    now = datetime.datetime.now(datetime.UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=820))  # iPhones refuse more than 825 days
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain) + certificate.public_bytes(pem)


if __name__ == "__main__":
    sys.stdout.buffer.write(_self_signed(sys.argv[1]))
