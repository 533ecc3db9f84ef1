"""What is done to a device's state folder, beside or without a running agent."""

import argparse
import json
import sys
import time

import segno

from emotide.protocol.refusals import explain_refusals
from emotide_agent import lifecycle
from emotide_agent.status import read as read_status
from emotide_agent.sync.identity import Identity
from emotide_agent.system import pairing
from emotide_agent.system.folder import Folder


def enrol(arguments: argparse.Namespace) -> None:
    lifecycle.enrol(arguments.code, arguments.state)
    if arguments.accept_consent:
        lifecycle.accept_consent(arguments.state)
    print(f"Enrolled. Next: emotide agent run --state {arguments.state}")


def status(arguments: argparse.Namespace) -> None:
    facts = read_status(arguments.state)
    if arguments.json:
        print(json.dumps(facts))
        return
    facts["problems"] = "; ".join(facts["problems"]) or "none"
    facts["refused"] = explain_refusals(facts["refused"]) or None
    if facts.get("last_contact"):
        facts["last_contact"] = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(facts["last_contact"]))
    for name, value in facts.items():
        if value is not None and name != "format":
            print(f"{name.replace('_', ' '):<13}{value}")


def pair(arguments: argparse.Namespace) -> None:
    Identity.load(arguments.state)
    if arguments.forget:
        pairing.unpair(Folder(arguments.state))
        print("No phone is paired.")
        return
    endpoint = pairing.pair(Folder(arguments.state), arguments.host, arguments.port)
    if sys.stdout.isatty():
        segno.make(endpoint.link).terminal(compact=True)
    print(endpoint.link)
    print("The phone will warn of an unknown certificate. Its SHA-256 must be:", file=sys.stderr)
    print(endpoint.fingerprint, file=sys.stderr)


def reset(arguments: argparse.Namespace) -> None:
    lost = lifecycle.reset(arguments.state, force=arguments.force)
    print(f"Wiped; {lost}." if lost else "Wiped. The hub has every record.")
