"""emotide hub: serve and administer a hub."""

import argparse
from pathlib import Path

from emotide_cli import actions

ACTIONS = {
    "serve": ("serve", "take in devices' records, and serve the pages and the API; addresses are remembered"),
    "init": ("init", "set the public addresses, and make the first administrator"),
    "invite": ("admit", "print a code with which one device can enrol"),
    "app": ("app", "fetch the phone app's runtimes, or write the app out for another server"),
    "token": ("admit", "print an API token that reads every participant"),
    "recover": ("admit", "print a link with which an account sets a new password"),
    "backup": ("backups", "write the database, the keys and the addresses to one sealed file"),
    "recovery-key": (
        "backups",
        "print the key that opens the backups, until you have shown that you saved it",
    ),
    "restore": ("backups", "make a hub from a backup; devices then resend what it lacks"),
}
run = actions.run


def configure(parser: argparse.ArgumentParser) -> None:
    parsers = actions.add(parser, __name__, ACTIONS)
    for each in parsers.values():
        each.add_argument("--data", type=Path, required=True, metavar="DIR", help="the hub's folder")

    serving, starting, restoring = parsers["serve"], parsers["init"], parsers["restore"]
    serving.add_argument("--port", type=int, metavar="N", help="of the pages and the API (at first 8470)")
    serving.add_argument("--host", default="127.0.0.1", help="where they listen (default: %(default)s)")
    serving.add_argument("--no-pages", action="store_true", help="only ingest, as one more worker")
    brokers = serving.add_mutually_exclusive_group()
    brokers.add_argument(
        "--broker-port", type=int, metavar="N", help="of the embedded broker (at first 18830)"
    )
    for place in (brokers, starting):
        place.add_argument(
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
    starting.add_argument("--app-url", metavar="URL", help="a separate server for the phone app's files")
    starting.add_argument(
        "--smtp", metavar="URL", help="for digests: smtp://USER:PASSWORD@HOST:PORT, smtps://... or off"
    )
    starting.add_argument("--mail-from", metavar="ADDRESS", help="the sender of digests")
    starting.add_argument("--administrator", metavar="NAME", help="default: admin")

    inviting = parsers["invite"]
    inviting.add_argument("participant", metavar="PARTICIPANT", help="a code such as P001, never a name")
    inviting.add_argument("--study", metavar="NAME", help="of a new participant (default: default)")
    inviting.add_argument("--language", default="", metavar="CODE", help="one of the study's translations")
    inviting.add_argument("--phone", action="store_true", help="print the link for the wearer's own phone")
    parsers["app"].add_argument("--out", type=Path, metavar="DIR", help="the root of the server at --app-url")
    parsers["token"].add_argument("--name", default="command line", help="shown where tokens are revoked")
    parsers["token"].add_argument("--write", action="store_true", help="let it import outcomes too")
    parsers["recover"].add_argument("account", metavar="ACCOUNT")
    parsers["recover"].add_argument("--lost-phone", action="store_true", help="remove its second factor too")
    for each in (parsers["backup"], restoring):
        each.add_argument("file", type=Path, metavar="FILE")
    restoring.add_argument("--replace", action="store_true", help="overwrite the hub that is there")
    restoring.add_argument(
        "--take-over", action="store_true", help="make it the live hub, not a copy that devices cannot reach"
    )
    restoring.add_argument(
        "--recovery-key", type=Path, metavar="FILE", help="needed where the hub's own folder is not at hand"
    )
    keys = parsers["recovery-key"].add_mutually_exclusive_group()
    keys.add_argument(
        "--saved", type=Path, metavar="FILE", help="check your copy of it; with -, type or paste that"
    )
    keys.add_argument("--new", action="store_true", help="seal later backups to a new key, and print that")
