"""Write a backup, restore one, or hand over the key that opens them."""

import argparse
import getpass
import sys
from pathlib import Path

from pyrage.x25519 import Identity

from emotide.errors import InputError
from emotide_cli.actions import say
from emotide_cli.commands.hub.folder import open_hub
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore as restore_from
from emotide_hub.store import recovery
from emotide_hub.store.config import Config


def backup(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        back_up(hub, arguments.file)
    print(f"Wrote {arguments.file}, sealed to the recovery key. Keep the .ledger file beside it.")
    remind(arguments.data)


def remind(data: Path) -> None:
    # Never the key itself: a timer's output goes to the system's log.
    if recovery.is_unsaved(data):
        say(f"save the key that opens the backups: run 'emotide hub recovery-key --data {data}'")


def recovery_key(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        if hub.config.copy:
            raise InputError(f"{hub.data} is a restored copy, which makes no backups")
    if arguments.saved:
        recovery.confirm(hub.data, _saved_keys(hub.data, arguments.saved))
        print("That is the recovery key. Keep it away from this machine and from the backups.")
        return
    key = recovery.current(hub.data, renew=arguments.new)
    if not recovery.is_unsaved(hub.data):
        raise InputError("the recovery key has been given and saved; if it is lost, make another with --new")
    print(key)
    say("save this line on another machine, away from the backups; then run this again with --saved -")


def _saved_keys(data: Path, path: Path) -> list[Identity]:
    if str(path) == "-":
        text = getpass.getpass("Your copy of the key: ") if sys.stdin.isatty() else sys.stdin.read(10_000)
        return recovery.parse(text, "what you gave")
    if path.resolve().parent in recovery.unsafe_folders(data):
        raise InputError(f"{path} lies with the hub or its backups: keep it on another machine")
    return recovery.read(path)


def restore(arguments: argparse.Namespace) -> None:
    options = {
        name: getattr(arguments, name) for name in ("database", "replace", "take_over", "recovery_key")
    }
    if not restore_from(arguments.file, arguments.data, **options):
        say("no ledger lay beside the backup: repeat any erasure, withdrawal, revocation or rotation since")
    if Config.load(arguments.data).copy:
        print(f"Restored into {arguments.data} as a copy, which touches no device and nothing live.")
        print("To make it the live hub, stop the old one and restore again with --take-over --replace.")
    else:
        print(f"Restored into {arguments.data}.")
    print("Passwords are cleared: run 'emotide hub recover ACCOUNT', then reset the others under Accounts.")
