"""emotide hub: serve and administer a hub."""

import argparse
import getpass
import logging
import signal
import ssl
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from emotide.errors import InputError

if TYPE_CHECKING:
    from emotide_hub.hub import Hub


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(function: Any) -> argparse.ArgumentParser:
        each = actions.add_parser(function.__name__, help=function.__doc__, description=function.__doc__)
        each.add_argument("--data", type=Path, required=True, metavar="DIR", help="the hub's folder")
        each.set_defaults(action=function)
        return each

    serving, starting, restoring = action(serve), action(init), action(restore)
    serving.add_argument("--port", type=int, metavar="N", help="of the pages and the API (at first 8470)")
    serving.add_argument("--host", default="127.0.0.1", help="where they listen (default: %(default)s)")
    serving.add_argument("--no-pages", action="store_true", help="only ingest, as one more worker")
    brokers = serving.add_mutually_exclusive_group()
    brokers.add_argument(
        "--broker-port", type=int, metavar="N", help="of the embedded broker (at first 18830)"
    )
    for each in (brokers, starting):
        each.add_argument(
            "--broker", metavar="URL", help="mqtt://HOST:PORT or mqtts://USER:PASSWORD@HOST:PORT"
        )
    for each in (serving, starting, restoring):
        each.add_argument("--database", metavar="URL", help="postgresql://USER:PASSWORD@HOST/NAME")

    starting.add_argument("--url", help="where people reach the pages, such as https://hub.example.org")
    starting.add_argument(
        "--device-broker", metavar="URL", help="where devices reach the broker, if elsewhere"
    )
    starting.add_argument(
        "--broker-ca", type=Path, metavar="PEM", help="the broker's private certificate authority"
    )
    starting.add_argument("--administrator", default="admin", metavar="NAME", help="default: %(default)s")

    inviting = action(invite)
    inviting.add_argument("participant", metavar="PARTICIPANT", help="a code such as P001, never a name")
    inviting.add_argument("--study", metavar="NAME", help="of a new participant (default: default)")
    action(token).add_argument("--name", default="command line", help="shown where tokens are revoked")
    action(recover).add_argument("account", metavar="ACCOUNT")
    for each in (action(backup), restoring):
        each.add_argument("file", type=Path, metavar="FILE")
    restoring.add_argument("--replace", action="store_true", help="overwrite the hub that is there")


def run(arguments: argparse.Namespace) -> None:
    logging.basicConfig(format="emotide: %(message)s")
    arguments.action(arguments)


def serve(arguments: argparse.Namespace) -> None:
    """take in devices' records, and serve the pages and the API; addresses are remembered"""
    from emotide_hub.server import running

    stop = threading.Event()
    options = {
        name: getattr(arguments, name) for name in ("host", "port", "broker", "broker_port", "database")
    }
    with running(arguments.data, pages=not arguments.no_pages, **options) as server:
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        if not server.worker.connection.ready.is_set():
            _say(f"{server.worker.connection.problem}; trying again")
        print(f"Serving {server.url or 'no pages'}, for devices at {server.broker}", flush=True)
        while not stop.wait(1):  # Windows hears Ctrl-C only between waits
            pass


def init(arguments: argparse.Namespace) -> None:
    """set the public addresses, and make the first administrator"""
    from emotide_hub import devices, schema
    from emotide_hub.config import Config
    from emotide_hub.hub import Hub
    from emotide_hub.staff import accounts

    known = Config.load(arguments.data)
    url = arguments.url or known.public_url or f"http://127.0.0.1:{known.port}"
    changes = {name: getattr(arguments, name) for name in ("broker", "device_broker", "database")}
    changes["broker_authority"] = arguments.broker_ca and _certificate(arguments.broker_ca)
    changes["public_url"] = _origin(url)
    with Hub.open(arguments.data, **{name: value for name, value in changes.items() if value}) as hub:
        devices.renew_logins(hub)
        with hub.read() as connection:
            first = connection.execute(schema.accounts.select().limit(1)).first() is None
        if first:
            accounts.create_administrator(hub, arguments.administrator, _password(arguments.administrator))
        print(f"People sign in at {hub.config.public_url}; devices connect to {hub.config.for_devices()}")


def invite(arguments: argparse.Namespace) -> None:
    """print a code with which one device can enrol"""
    from emotide_hub import participants

    with _open(arguments.data) as hub:
        invitation = participants.invite(hub, arguments.participant, study=arguments.study)
        if invitation.loopback:
            _say(f"this invite names {hub.config.for_devices()}, so it works on this machine only")
    print(invitation.code)


def token(arguments: argparse.Namespace) -> None:
    """print an API token that reads every participant"""
    from emotide_hub.staff import tokens

    with _open(arguments.data) as hub:
        print(tokens.create(hub, arguments.name))


def recover(arguments: argparse.Namespace) -> None:
    """print a link with which an account sets a new password"""
    from emotide_hub.staff import accounts

    with _open(arguments.data) as hub:
        origin = hub.config.public_url or f"http://127.0.0.1:{hub.config.port}"
        print(origin + accounts.reset(hub, arguments.account))


def backup(arguments: argparse.Namespace) -> None:
    """write the database, the keys and the addresses to one file"""
    from emotide_hub.backup import back_up
    from emotide_hub.hub import HUB_KEY

    if not (arguments.data / HUB_KEY).exists():
        raise InputError(f"there is no hub in {arguments.data}")
    with _open(arguments.data) as hub:
        back_up(hub, arguments.file)
    print(f"Wrote {arguments.file}. It holds the hub's keys: guard it, and keep the .ledger file beside it.")


def restore(arguments: argparse.Namespace) -> None:
    """make a hub from a backup; devices then resend what it lacks"""
    from emotide_hub.backup import restore

    if not restore(arguments.file, arguments.data, database=arguments.database, replace=arguments.replace):
        _say("no ledger lay beside the backup: repeat any erasure, withdrawal or revocation made since")
    print(f"Restored into {arguments.data}.")
    print("Passwords are cleared: run 'emotide hub recover ACCOUNT', then reset the others under Accounts.")


def _open(data: Path) -> "Hub":
    from emotide_hub.hub import HUB_KEY, Hub

    if not (data / HUB_KEY).exists():
        _say(f"starting a new hub in {data}")
    return Hub.open(data)


def _origin(url: str) -> str:
    from emotide.broker import is_loopback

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
        raise InputError(f"--url is https://HOST or https://HOST:PORT (http only on loopback), not {url!r}")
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


def _say(message: str) -> None:
    print(f"emotide: {message}", file=sys.stderr)
