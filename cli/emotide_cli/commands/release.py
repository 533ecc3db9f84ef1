"""emotide release: sign models, and roll them out to devices."""

import argparse
import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emotide.errors import InputError

if TYPE_CHECKING:
    from nacl.signing import SigningKey

    from emotide.bundle import Bundle
    from emotide_hub.hub import Hub

WHO = "all, a share such as 10%%, study:NAME, release:NUMBER, or participants or devices such as P001,P002"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    parsers = {}
    for function in (publish, status, widen, halt, rollback, key, sign, rotate):
        each = actions.add_parser(function.__name__, help=function.__doc__, description=function.__doc__)
        each.set_defaults(action=function)
        parsers[function] = each

    def option(functions: Iterable[Any], name: str, **details: Any) -> None:
        for function in functions:
            parsers[function].add_argument(name, **details)

    file = {"type": Path, "metavar": "FILE"}
    option([publish], "bundle", metavar="BUNDLE", help="a bundle's path, or a shipped model's name")
    option([sign], "bundle", metavar="BUNDLE", nargs="?", help="a bundle's path, or a shipped model's name")
    option(
        [widen, halt, rollback], "number", type=int, nargs="?", metavar="NUMBER", help="default: the latest"
    )
    option([status], "number", type=int, nargs="?", metavar="NUMBER", help="list this release's devices")
    option([key], "file", **file, help="made unless it exists")
    on_hub = [publish, status, widen, halt, rollback, rotate]
    option(on_hub, "--data", type=Path, required=True, metavar="DIR", help="the hub's folder")
    option([publish, widen], "--to", required=True, metavar="WHO", help=WHO)
    option([publish, rollback, rotate], "--key", **file, help="the signing key, if it is kept off the hub")
    option([publish, rotate], "--signature", **file, help="from 'emotide release sign', in place of a key")
    option([sign], "--key", **file, required=True, help="the signing key")
    option([sign], "--fleet", required=True, metavar="ID", help="from 'emotide release status'")
    option([sign], "--number", type=int, metavar="N", help="the next, from 'emotide release status'")
    option([sign], "--out", **file, required=True, help="where the signature goes")
    option([sign], "--rollback", action="store_true", help="devices take it without a new voice set-up")
    option([sign], "--successor", metavar="PUBLIC", help="with no BUNDLE: hand over to this public key")
    option([publish, sign], "--probation", type=int, metavar="N", help="estimates to pass it (default: 50)")
    hours = "after which a device that took it and went silent has failed (default: %(default)g)"
    option([publish], "--patience", type=float, default=24, metavar="HOURS", help=hours)
    option([publish], "--yes", action="store_true", help="do not ask about a new feature space")
    option([publish], "--dry-run", action="store_true", help="say what it would mean, and publish nothing")
    option(
        [widen], "--force", action="store_true", help="in spite of the evidence, or to resume after a halt"
    )
    option([status], "--json", action="store_true", help="print JSON")
    option([rotate], "--new", **file, help="a key to keep off the hub (default: make one on the hub)")


def run(arguments: argparse.Namespace) -> int | None:
    return arguments.action(arguments)


def publish(arguments: argparse.Namespace) -> int | None:
    """sign a bundle, and offer it to devices"""
    from emotide import signing
    from emotide.model import SHIPPED, load_bundle, locate
    from emotide_hub.release import rollout

    if not 0 < arguments.patience <= 365 * 24:
        raise InputError(f"--patience is above 0 hours and at most a year, not {arguments.patience}")
    if arguments.signature and (arguments.key or arguments.probation is not None):
        raise InputError("a --signature has been made already, so it takes no --key or --probation")
    bundle = _bundle(arguments.bundle)
    with _open(arguments.data, new=True) as hub:
        shipped = [load_bundle(path) for path in dict.fromkeys([locate(), *SHIPPED.glob("*.emotide")])]
        strangers, devices = rollout.strangers(hub, bundle, arguments.to, shipped)
        if strangers:
            print(
                f"emotide: {bundle.id} has a new feature space for {strangers} of {devices} devices, and "
                "cannot use what their wearers have taught. Each device that has been taught keeps its model "
                "until its wearer has done a new voice set-up.",
                file=sys.stderr,
            )
        if arguments.dry_run:
            print(f"Would offer {bundle.id} to {_devices(devices)}.")
            return None
        asking = strangers and not arguments.yes and sys.stdin.isatty() and sys.stdout.isatty()
        if asking and input("Publish it? [y/N] ").strip().lower() not in ("y", "yes"):
            return 1
        if arguments.signature:
            signed = signing.read_signature(arguments.signature)
        else:
            signed = rollout.sign(hub, bundle, _key(arguments.key), **_terms(arguments))
        number = rollout.publish(hub, bundle, signed, arguments.to, patience=arguments.patience * 3600)
    print(f"Release {number}, {bundle.id}, is offered to {_devices(devices)}.")
    return None


def status(arguments: argparse.Namespace) -> None:
    """show how each release is getting on, and which device runs what"""
    from emotide_hub.release import progress, rollout, signers

    with _open(arguments.data) as hub, hub.read() as connection:
        if arguments.number is not None:
            rollout.find(connection, arguments.number)
        releases = progress.releases(connection, hub.now(), arguments.number)
        devices = progress.devices(connection, hub.now(), arguments.number)
        public, number = signers.trusted(connection)[0], rollout.next_number(connection)
        facts = {
            "fleet": hub.fleet,
            "next": number,
            "key": public.hex(),
            "key_on_hub": public in signers.on_hub(hub),
        }
    if arguments.json:
        print(json.dumps(facts | {"releases": releases, "devices": devices}, default=dataclasses.asdict))
        return
    place = "on" if facts["key_on_hub"] else "off"
    print(f"Fleet {hub.fleet}; the next release is {number}; key {public.hex()[:16]}, kept {place} the hub.")
    _table(
        ("RELEASE", "MODEL", "TO", "DEVICES", "OLD -> NEW", "NOTE"),
        (
            (
                each.number,
                each.model or "the agent's own",
                each.audience,
                ", ".join(f"{count} {state}" for state, count in each.counts.items()),
                _change(each),
                f"halted: {each.halted}"
                if each.halted
                else each.rolls_back and f"rolls back {each.rolls_back}",
            )
            for each in releases
        ),
    )
    _table(
        ("PARTICIPANT", "DEVICE", "RUNS", "RELEASE", "STATE", "OLD -> NEW", "REASON"),
        ((d.participant, d.name, d.model, d.release, d.state, _change(d), d.reason) for d in devices),
    )


def widen(arguments: argparse.Namespace) -> None:
    """offer a release to more devices"""
    from emotide_hub.release import rollout

    with _open(arguments.data) as hub:
        number = _number(hub, arguments)
        count = rollout.widen(hub, number, arguments.to, arguments.force)
    print(f"Release {number} is offered to {_devices(count)}.")


def halt(arguments: argparse.Namespace) -> None:
    """offer a release to no more devices"""
    from emotide_hub.release import rollout

    with _open(arguments.data) as hub:
        rollout.halt(hub, number := _number(hub, arguments))
    print(f"Release {number} is halted. Devices that run it go on doing so; 'rollback' takes it from them.")


def rollback(arguments: argparse.Namespace) -> None:
    """halt a release, and give its devices the model that they had before"""
    from emotide_hub.release import rollout

    with _open(arguments.data) as hub:
        number = _number(hub, arguments)
        numbers = rollout.roll_back(hub, number, _key(arguments.key))
    undone = (
        f"rolled back by release {', '.join(map(str, numbers))}" if numbers else "no device needs a rollback"
    )
    print(f"Release {number} is halted, and {undone}.")


def key(arguments: argparse.Namespace) -> None:
    """make a signing key to keep off the hub, and print its public half"""
    from emotide import signing

    made = (signing.read_key if arguments.file.exists() else signing.new_key)(arguments.file)
    print(bytes(made.verify_key).hex())


def sign(arguments: argparse.Namespace) -> None:
    """sign a bundle, or a hand-over to another key, away from the hub"""
    from emotide import signing

    fleet = _hexadecimal(arguments.fleet, 16, "--fleet").hex()
    statement: signing.Release | signing.Rotation
    if arguments.successor and not arguments.bundle:
        statement = signing.Rotation(
            fleet=fleet, successor=_hexadecimal(arguments.successor, 64, "--successor")
        )
    elif arguments.bundle and arguments.number is not None and not arguments.successor:
        parts = signing.parts_of(_bundle(arguments.bundle))
        terms = _terms(arguments) | {"rollback": arguments.rollback}
        statement = signing.Release(fleet=fleet, number=arguments.number, parts=parts, **terms)
    else:
        raise InputError("sign either a BUNDLE with its --number, or a --successor")
    signing.write_signature(arguments.out, signing.sign(statement, signing.read_key(arguments.key)))
    print(f"Wrote {arguments.out}.")


def rotate(arguments: argparse.Namespace) -> None:
    """retire the signing key, and have devices trust a new one"""
    from emotide import signing
    from emotide_hub.release import signers

    with _open(arguments.data) as hub:
        successor = _key(arguments.new)
        if arguments.signature:
            handover = signing.read_signature(arguments.signature)
        else:
            handover, successor = signers.hand_over(hub, _key(arguments.key), successor)
        halted = signers.rotate(hub, handover, successor)
    print("The old key is retired. Back the hub up now: a restore from before would bring that key back.")
    for number in halted:
        print(f"Release {number} is halted, since the new key has not signed it.")


def _open(data: Path, *, new: bool = False) -> "Hub":
    from emotide_hub.hub import HUB_KEY, Hub

    if not (data / HUB_KEY).exists():
        if not new:
            raise InputError(f"there is no hub in {data}")
        print(f"emotide: starting a new hub in {data}", file=sys.stderr)
    return Hub.open(data)


def _bundle(name: str) -> "Bundle":
    from emotide.model import load_bundle

    return load_bundle(name)


def _key(path: Path | None) -> "SigningKey | None":
    from emotide import signing

    return signing.read_key(path) if path else None


def _terms(arguments: argparse.Namespace) -> dict[str, Any]:
    return {} if arguments.probation is None else {"probation": arguments.probation}


def _number(hub: "Hub", arguments: argparse.Namespace) -> int:
    from emotide_hub.release import rollout

    with hub.read() as connection:
        return rollout.find(connection, arguments.number).number


def _hexadecimal(text: str, digits: int, name: str) -> bytes:
    if not re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", text.strip()):
        raise InputError(f"{name} is {digits} hexadecimal digits, not {text[:80]!r}")
    return bytes.fromhex(text)


def _devices(count: int) -> str:
    return f"{count} device{'' if count == 1 else 's'}"


def _change(scored: Any) -> str | None:
    if not scored.reports:
        return None
    return f"{scored.old_accuracy:.0%} -> {scored.new_accuracy:.0%} of {scored.reports}"


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # What a device says must not steer the terminal.
    cells = [["".join(filter(str.isprintable, str(cell or "-"))) for cell in row] for row in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if len(cells) > 1:
        print("", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells), sep="\n")
