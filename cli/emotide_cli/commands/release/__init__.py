"""emotide release: sign models, and roll them out to devices."""

import argparse
from pathlib import Path
from typing import Any

from emotide_cli import actions

ACTIONS = {
    "publish": ("publish", "sign a bundle, and offer it to devices"),
    "candidate": ("publish", "write the model that a study's contributions give, to sign elsewhere"),
    "status": ("status", "show how each release is getting on, and which device runs what"),
    "widen": ("steer", "offer a release to more devices"),
    "halt": ("steer", "offer a release to no more devices"),
    "rollback": ("steer", "halt a release, and give its devices the model that they had before"),
    "key": ("offline", "make a signing key to keep off the hub, and print its public half"),
    "sign": ("offline", "sign a bundle, or a hand-over to another key, away from the hub"),
    "rotate": ("steer", "retire the signing key, and have devices trust a new one"),
}
WHO = (
    "all, 10%%, study:NAME, 10%% of study:NAME, release:NUMBER, or participants or devices such as P001,P002"
)
run = actions.run


def configure(parser: argparse.ArgumentParser) -> None:
    parsers = actions.add(parser, __name__, ACTIONS)

    def option(of: str, name: str, **details: Any) -> None:
        for action in of.split():
            parsers[action].add_argument(name, **details)

    file = {"type": Path, "metavar": "FILE"}
    option("publish", "bundle", metavar="BUNDLE", help="a bundle's path, or a shipped model's name")
    option("sign", "bundle", metavar="BUNDLE", nargs="?", help="a bundle's path, or a shipped model's name")
    option(
        "widen halt rollback",
        "number",
        type=int,
        nargs="?",
        metavar="NUMBER",
        help="default: the latest not rolled back",
    )
    option("status", "number", type=int, nargs="?", metavar="NUMBER", help="list this release's devices")
    option("key", "file", **file, help="made unless it exists")
    on_hub = "publish candidate status widen halt rollback rotate"
    option(on_hub, "--data", type=Path, required=True, metavar="DIR", help="the hub's folder")
    option("candidate", "--study", required=True, metavar="NAME")
    option("candidate", "--out", **file, required=True, help="where the bundle goes")
    option("publish widen", "--to", required=True, metavar="WHO", help=WHO)
    option("publish rollback rotate", "--key", **file, help="the signing key, if it is kept off the hub")
    option("publish rotate", "--signature", **file, help="from 'emotide release sign', in place of a key")
    option("sign", "--key", **file, required=True, help="the signing key")
    option("sign", "--fleet", required=True, metavar="ID", help="from 'emotide release status'")
    option("sign", "--number", type=int, metavar="N", help="the next, from 'emotide release status'")
    option("sign", "--out", **file, required=True, help="where the signature goes")
    option("sign", "--rollback", action="store_true", help="devices take it without a new voice set-up")
    option("sign", "--successor", metavar="PUBLIC", help="with no BUNDLE: hand over to this public key")
    option("publish sign", "--probation", type=int, metavar="N", help="estimates to pass it (default: 50)")
    hours = "after which a device that took it and went silent has failed (default: %(default)g)"
    option("publish", "--patience", type=float, default=24, metavar="HOURS", help=hours)
    option("publish", "--yes", action="store_true", help="do not ask about a new feature space")
    option(
        "publish", "--force", action="store_true", help="with no measured accuracy, or a plainly worse one"
    )
    option("publish", "--dry-run", action="store_true", help="say what it would mean, and publish nothing")
    option(
        "widen", "--force", action="store_true", help="in spite of the evidence, or to resume after a halt"
    )
    option("status", "--json", action="store_true", help="print JSON")
    option("rotate", "--new", **file, help="a key to keep off the hub (default: make one on the hub)")
