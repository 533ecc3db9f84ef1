"""emotide timeline: pull a participant's or a study's data from a hub."""

import argparse
import os
import sys

# As in emotide.client, which is too slow to import for a --help.
TABLES = (
    "estimates", "reports", "prompts", "coverage", "analysis", "answers", "measures", "outcomes",
    "consents", "devices", "flags", "notes",
)  # fmt: skip


def configure(parser: argparse.ArgumentParser) -> None:
    whose = parser.add_mutually_exclusive_group(required=True)
    whose.add_argument("participant", nargs="?", metavar="PARTICIPANT", help="a participant's code")
    whose.add_argument("--study", metavar="NAME", help="every participant of a study")
    parser.add_argument("--hub", required=True, metavar="URL", help="the hub's address")
    parser.add_argument("--format", choices=["csv", "jsonl", "fhir"], default="csv")
    parser.add_argument("--table", choices=TABLES, default="estimates")
    parser.add_argument(
        "--by",
        choices=["raw", "hour", "day", "week"],
        help="default: raw, or day for FHIR and analysis",
    )
    parser.add_argument("--since", metavar="TIME", help="ISO 8601; without an offset, on the wearer's clock")
    parser.add_argument("--before", metavar="TIME", help="like --since; not included")
    parser.add_argument("--detail", action="store_true", help="add to raw estimates all that shares rest on")
    parser.add_argument(
        "--unverified",
        action=argparse.BooleanOptionalAction,
        help="count speech made without a voice profile; default: in raw rows, but in no share",
    )
    parser.epilog = "The API token is read from EMOTIDE_TOKEN."


def run(arguments: argparse.Namespace) -> None:
    from emotide.client import Client
    from emotide.errors import InputError

    token = os.environ.get("EMOTIDE_TOKEN")
    if not token:
        raise InputError("set EMOTIDE_TOKEN to an API token, from 'emotide hub token' or the Account page")
    options = ("participant", "study", "format", "by", "since", "before", "detail", "unverified")
    with Client(arguments.hub, token) as client:
        texts = client.export(arguments.table, **{name: getattr(arguments, name) for name in options})
        # UTF-8 and the hub's line ends, whatever the console's are.
        sys.stdout.buffer.writelines(text.encode() for text in texts)
    sys.stdout.buffer.flush()
