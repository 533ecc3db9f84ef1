"""Set a hub's addresses, and make its first administrator."""

import argparse
import getpass
import ssl
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from emotide.errors import InputError
from emotide.protocol.broker import is_loopback
from emotide_cli.actions import say
from emotide_cli.commands.hub.backups import remind
from emotide_hub.enrolment import devices
from emotide_hub.staff import accounts
from emotide_hub.store import mail, recovery
from emotide_hub.store.config import Config
from emotide_hub.store.hub import Hub


def init(arguments: argparse.Namespace) -> None:
    changes = {name: getattr(arguments, name) for name in ("broker", "device_broker", "database")}
    changes["broker_authority"] = arguments.broker_ca and _certificate(arguments.broker_ca)
    changes["public_url"] = _origin(arguments.url or Config.load(arguments.data).origin)
    changes["app_url"] = arguments.app_url and _origin(arguments.app_url, "--app-url")
    given = {name: value for name, value in changes.items() if value}
    with Hub.open(arguments.data, **given, **_mail(arguments)) as hub:
        devices.renew_logins(hub)
        if not accounts.exist(hub):
            name = arguments.administrator or "admin"
            accounts.create(hub, name, "administrator", _password(name))
            say(f"made the administrator {name}")
        elif arguments.administrator:
            say("no account was made, since the hub has some: add others on its Accounts page")
        print(f"People sign in at {hub.config.public_url}; devices connect to {hub.config.for_devices()}")
    if not hub.config.copy:
        recovery.current(hub.data)
        remind(hub.data)


def _mail(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.smtp == "off":
        return {"smtp": None}
    saved = Config.load(arguments.data)
    server, sender = arguments.smtp or saved.smtp, arguments.mail_from or saved.mail_from
    if server and not sender:
        raise InputError("--smtp needs --mail-from, the address that digests come from")
    if server:
        mail.Server.parse(server)
    return {"smtp": server, "mail_from": sender and mail.address(sender)}


def _origin(url: str, option: str = "--url") -> str:
    try:
        parts = urlsplit(url.strip())
        whole = (
            parts.hostname
            and parts.port != 0
            and not (parts.path.strip("/") or parts.query or parts.username)
        )
    except ValueError:
        whole = False
    if not whole or parts.scheme not in (
        ("http", "https") if is_loopback(parts.hostname or "") else ("https",)
    ):
        raise InputError(
            f"{option} is https://HOST or https://HOST:PORT (http only on loopback), not {url!r}"
        )
    return f"{parts.scheme}://{parts.netloc.lower()}"


def _certificate(path: Path) -> bytes:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(path)
        return context.get_ca_certs(binary_form=True)[0]
    except (OSError, IndexError) as error:
        raise InputError(f"{path} holds no certificate authority in PEM form ({error})") from None


def _password(name: str) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass.getpass(f"A password for {name}: ")
    if getpass.getpass("Once more: ") != password:
        raise InputError("the two passwords differ")
    return password
