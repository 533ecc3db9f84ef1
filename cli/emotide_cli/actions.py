"""A command's actions, each imported only when it is called."""

import argparse
import importlib
import logging
import sys


def add(
    parser: argparse.ArgumentParser, package: str, actions: dict[str, tuple[str, str]]
) -> dict[str, argparse.ArgumentParser]:
    """`actions` gives each name's summary, and the module of `package` that has a function of that name."""
    choices = parser.add_subparsers(required=True, metavar="ACTION")
    for name, (module, summary) in actions.items():
        each = choices.add_parser(name, help=summary, description=summary)
        each.set_defaults(action=(f"{package}.{module}", name.replace("-", "_")))
    return choices.choices


def run(arguments: argparse.Namespace) -> int | None:
    logging.basicConfig(format="emotide: %(message)s")
    module, name = arguments.action
    return getattr(importlib.import_module(module), name)(arguments)


def say(message: str) -> None:
    print(f"emotide: {message}", file=sys.stderr)
