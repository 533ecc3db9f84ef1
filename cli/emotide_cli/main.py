"""Dispatch to a command, importing only the one that is called."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from emotide_cli.actions import say

# name: (summary, the extra that it needs)
COMMANDS = {
    "demo": ("run a broker, a hub and an agent on this machine", "hub"),
    "analyze": ("give the emotion timeline of recordings", None),
    "agent": ("enrol and run the device agent", None),
    "hub": ("serve and administer a hub", "hub"),
    "timeline": ("pull a participant's or a study's data from a hub", None),
    "release": ("sign models and roll them out to devices", "hub"),
    "evaluate": ("measure models on your own labelled speech", "train"),
    "refit": ("fit a model to your own labelled speech", "train"),
    "train": ("train a model on labelled speech", "train"),
    "export": ("turn a trained model into a verified bundle", "train"),
    "card": ("measure a model and write its model card", "train"),
    "study": ("compare adaptation methods on a corpus", "train"),
    "simulate": ("run weeks of a simulated wearer through the agent", "hub"),
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog="emotide", description="Track emotion in everyday speech.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary)
        for name, (summary, _) in COMMANDS.items()
    }
    if argv[:1] == ["--version"]:
        print("emotide", importlib.import_module("importlib.metadata").version("emotide"))
        return 0
    if not argv or argv[0] not in COMMANDS:
        parser.parse_args(argv[:1] or ["--help"])  # prints the help or the mistake, and exits
    name = argv[0]

    # Set before numpy loads: emotide's arrays are too small for threads, whose start-up only costs CPU.
    extra = COMMANDS[name][1]
    if extra != "train":
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from emotide.errors import EmotideError

    try:
        command = importlib.import_module(f"emotide_cli.commands.{name}")
        command.configure(parsers[name])
        arguments = parser.parse_args(argv)
        if extra != "train":  # whose --data is only read
            _check_owner(getattr(arguments, "state", None) or getattr(arguments, "data", None))
        return command.run(arguments) or 0
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        return _fail(f"'emotide {name}' needs the [{extra}] extra ({error}): pip install '.[{extra}]'")
    except BrokenPipeError:
        # The reader, such as `head`, has left; Python would complain again while it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (EmotideError, OSError) as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130


def _check_owner(folder: Path | None) -> None:
    """Under sudo a command would leave files there that the service, which owns the folder, cannot read."""
    if folder and sys.platform != "win32" and os.geteuid() == 0 and folder.exists() and folder.stat().st_uid:
        try:
            owner = folder.owner()
        except KeyError:
            owner = f"'#{folder.stat().st_uid}'"
        raise PermissionError(
            f"{folder} is not root's, so run this as its owner: sudo -u {owner} emotide ..."
        )


def _fail(message: str) -> int:
    say(message)
    return 1
