"""emotide agent: enrol, run, inspect, pair and reset a wearer's device."""

import argparse
import os
from datetime import datetime
from pathlib import Path

from emotide_cli import actions

ACTIONS = {
    "enrol": ("manage", "join a hub with an invite code"),
    "run": ("listen", "listen, ask and sync until stopped"),
    "status": ("manage", "say how the device is doing"),
    "pair": ("manage", "open the wearer's page to a phone, by a QR code"),
    "reset": ("manage", "upload what is left, then wipe the device for its next wearer"),
}


def iso_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        time = None
    # A date alone would put the speech at midnight.
    if time is None or len(text.strip()) <= len("2026-03-01") or not 1971 <= time.year < 2200:
        raise argparse.ArgumentTypeError("give a date and time such as 2026-03-01T14:00 or 2026-03-01T14:00Z")
    return time


def configure(parser: argparse.ArgumentParser) -> None:
    parsers = actions.add(parser, __name__, ACTIONS)
    for each in parsers.values():
        each.add_argument(
            "--state", type=Path, required=True, metavar="DIR", help="the folder that the agent keeps"
        )
    add = parsers["enrol"].add_argument
    add("code", metavar="CODE", help="from 'emotide hub invite'")
    add("--accept-consent", action="store_true", help="the wearer has accepted the study's consent text")
    add = parsers["run"].add_argument
    add("--input", type=Path, metavar="FILE", help="take this recording, and exit once the hub has it all")
    add(
        "--start",
        type=iso_time,
        metavar="TIME",
        help="when the recording began (default: so that it ends now)",
    )
    add("--microphone", metavar="NAME", help="an input's index, or part of its name (default: the system's)")
    add("--model", help="a bundle or a shipped model's name, used until the hub sends a release")
    add("--pins", default="", metavar="ROLE=GPIO,...", help="buttons and cues, such as pause=16,led=17")
    parsers["status"].add_argument("--json", action="store_true", help="print JSON")
    add = parsers["pair"].add_argument
    add("--host", help="the name or IPv4 address by which the phone reaches this device")
    add("--port", type=int, default=8443, help="default: %(default)s")
    add("--forget", action="store_true", help="end the pairing")
    parsers["reset"].add_argument(
        "--force", action="store_true", help="wipe even if records are unsent or refused"
    )


def run(arguments: argparse.Namespace) -> int | None:
    os.umask(0o077)
    return actions.run(arguments)
