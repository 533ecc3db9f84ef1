"""Write a backup, or restore one."""

import argparse

from emotide_cli.actions import say
from emotide_cli.commands.hub.folder import open_hub
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore as restore_from


def backup(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        back_up(hub, arguments.file)
    print(f"Wrote {arguments.file}. It holds the hub's keys: guard it, and keep the .ledger file beside it.")


def restore(arguments: argparse.Namespace) -> None:
    if not restore_from(
        arguments.file, arguments.data, database=arguments.database, replace=arguments.replace
    ):
        say("no ledger lay beside the backup: repeat any erasure, withdrawal or revocation made since")
    print(f"Restored into {arguments.data}.")
    print("Passwords are cleared: run 'emotide hub recover ACCOUNT', then reset the others under Accounts.")
