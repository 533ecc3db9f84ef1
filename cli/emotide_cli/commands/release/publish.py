"""Sign a bundle, and offer it to devices; or make one from a study's contributions."""

import argparse
import sys

from emotide.errors import InputError
from emotide.io.files import write_private
from emotide.model import load_bundle
from emotide.protocol import signing
from emotide_cli.actions import say
from emotide_cli.commands.hub.folder import open_hub
from emotide_cli.commands.release.offline import terms
from emotide_hub.enrolment import studies
from emotide_hub.release import accuracy, classes, rollout
from emotide_hub.release.candidate import build, makings
from emotide_hub.staff import audit
from emotide_hub.wording import counted


def publish(arguments: argparse.Namespace) -> int | None:
    if not 0 < arguments.patience <= 365 * 24:
        raise InputError(f"--patience is above 0 hours and at most a year, not {arguments.patience}")
    if arguments.signature and (arguments.key or arguments.probation is not None):
        raise InputError("a --signature has been made already, so it takes no --key or --probation")
    chosen, bundle = terms(arguments), load_bundle(arguments.bundle)
    with open_hub(arguments.data, new=True) as hub:
        devices, strangers, comparison = rollout.preview(hub, bundle, arguments.to)
        _show(comparison)
        if strangers:
            say(
                f"{bundle.id} has a new feature space for {strangers} of {devices} devices, and "
                "cannot use what their wearers have taught. Each device that has been taught keeps its model "
                "until its wearer has done a new voice set-up."
            )
        if arguments.dry_run:
            forced = f", but only with --force: {comparison.objection}" if comparison.objection else ""
            print(f"Would offer {bundle.id} to {counted(devices, 'device')}{forced}.")
            return None
        asking = strangers and not arguments.yes and sys.stdin.isatty() and sys.stdout.isatty()
        if asking and input("Publish it? [y/N] ").strip().lower() not in ("y", "yes"):
            return 1
        if arguments.signature:
            signed = signing.read_signature(arguments.signature)
        else:
            signed = rollout.sign(hub, bundle, arguments.key and signing.read_key(arguments.key), **chosen)
        patience, force = arguments.patience * 3600, arguments.force
        number = rollout.publish(hub, bundle, signed, arguments.to, patience=patience, force=force)
        detail = f"{bundle.id} to {arguments.to}" + " by force" * force
        audit.record_command(hub, "publish release", f"release {number}", detail)
    print(f"Release {number}, {bundle.id}, is offered to {counted(devices, 'device')}.")
    return None


def candidate(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        with hub.read() as connection:
            study = studies.find(connection, arguments.study)
            bundle = build(connection, makings(connection, study))
            _show(accuracy.compare(connection, bundle, classes.active(connection, study.id)))
        write_private(arguments.out, bundle.to_bytes())
        audit.record_command(hub, "write candidate", study.name, bundle.id)
    print(f"Wrote {bundle.id} to {arguments.out}.")


def _show(comparison: accuracy.AccuracyComparison) -> None:
    say("Measured accuracy, as UAR in percent:")
    for line in comparison.lines:
        say(f"  {line.model}, {line.role}: {line.figures}")
