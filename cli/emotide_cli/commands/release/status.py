"""Show how each release is getting on, and which device runs what."""

import argparse
import json
from collections.abc import Iterable, Sequence

from emotide_cli.commands.hub.folder import open_hub
from emotide_hub.release import progress, rollout, signers


def status(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub, hub.read() as connection:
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
        print(json.dumps(facts | {"releases": releases, "devices": devices}, default=vars))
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


def _change(scored: progress.ReleaseProgress | progress.DeviceProgress) -> str | None:
    if not scored.reports:
        return None
    return f"{scored.old_accuracy:.0%} -> {scored.new_accuracy:.0%} of {scored.reports}"


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # What a device says must not steer the terminal.
    cells = [["".join(filter(str.isprintable, str(cell or "-"))) for cell in row] for row in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if len(cells) > 1:
        print("", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells), sep="\n")
