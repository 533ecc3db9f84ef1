"""Widen, halt or roll back a release, or retire the key that signs them."""

import argparse

from emotide.protocol import signing
from emotide_cli.commands.hub.folder import open_hub
from emotide_hub.release import rollout, signers
from emotide_hub.staff import audit
from emotide_hub.store.hub import Hub
from emotide_hub.wording import counted


def widen(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        number = _number(hub, arguments)
        count = rollout.widen(hub, number, arguments.to, arguments.force)
        audit.record_command(
            hub, "widen release", f"release {number}", f"to {arguments.to}{' by force' * arguments.force}"
        )
    print(f"Release {number} is offered to {counted(count, 'device')}.")


def halt(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        rollout.halt(hub, number := _number(hub, arguments))
        audit.record_command(hub, "halt release", f"release {number}")
    print(f"Release {number} is halted. Devices that run it go on doing so; 'rollback' takes it from them.")


def rollback(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        number = _number(hub, arguments)
        numbers = rollout.roll_back(hub, number, arguments.key and signing.read_key(arguments.key))
        audit.record_command(hub, "roll back release", f"release {number}")
    undone = (
        f"rolled back by release {', '.join(map(str, numbers))}" if numbers else "no device needs a rollback"
    )
    print(f"Release {number} is halted, and {undone}.")


def rotate(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        successor = arguments.new and signing.read_key(arguments.new)
        if arguments.signature:
            handover = signing.read_signature(arguments.signature)
        else:
            handover, successor = signers.hand_over(
                hub, arguments.key and signing.read_key(arguments.key), successor
            )
        halted = signers.rotate(hub, handover, successor)
        audit.record_command(hub, "rotate signing key")
    print("The old key is retired.")
    for number in halted:
        print(f"Release {number} is halted, since the new key has not signed it.")


def _number(hub: Hub, arguments: argparse.Namespace) -> int:
    with hub.read() as connection:
        return rollout.find(connection, arguments.number).number
