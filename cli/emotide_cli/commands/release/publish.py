"""Sign a bundle, and offer it to devices."""

import argparse
import sys

from emotide.errors import InputError
from emotide.model import SHIPPED, load_bundle, locate
from emotide.protocol import signing
from emotide_cli.actions import say
from emotide_cli.commands.hub.folder import open_hub
from emotide_cli.commands.release.offline import terms
from emotide_hub.release import rollout
from emotide_hub.staff import audit
from emotide_hub.wording import counted


def publish(arguments: argparse.Namespace) -> int | None:
    if not 0 < arguments.patience <= 365 * 24:
        raise InputError(f"--patience is above 0 hours and at most a year, not {arguments.patience}")
    if arguments.signature and (arguments.key or arguments.probation is not None):
        raise InputError("a --signature has been made already, so it takes no --key or --probation")
    chosen, bundle = terms(arguments), load_bundle(arguments.bundle)
    with open_hub(arguments.data, new=True) as hub:
        shipped = [load_bundle(path) for path in dict.fromkeys([locate(), *SHIPPED.glob("*.emotide")])]
        strangers, devices = rollout.strangers(hub, bundle, arguments.to, shipped)
        if strangers:
            say(
                f"{bundle.id} has a new feature space for {strangers} of {devices} devices, and "
                "cannot use what their wearers have taught. Each device that has been taught keeps its model "
                "until its wearer has done a new voice set-up."
            )
        if arguments.dry_run:
            print(f"Would offer {bundle.id} to {counted(devices, 'device')}.")
            return None
        asking = strangers and not arguments.yes and sys.stdin.isatty() and sys.stdout.isatty()
        if asking and input("Publish it? [y/N] ").strip().lower() not in ("y", "yes"):
            return 1
        if arguments.signature:
            signed = signing.read_signature(arguments.signature)
        else:
            signed = rollout.sign(hub, bundle, arguments.key and signing.read_key(arguments.key), **chosen)
        number = rollout.publish(hub, bundle, signed, arguments.to, patience=arguments.patience * 3600)
        audit.record_command(hub, "publish release", f"release {number}", f"{bundle.id} to {arguments.to}")
    print(f"Release {number}, {bundle.id}, is offered to {counted(devices, 'device')}.")
    return None
