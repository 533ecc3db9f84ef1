"""Keys and signatures, on a machine that has no hub and only the base install."""

import argparse
import re
from typing import Any

from emotide.errors import InputError
from emotide.model import load_bundle
from emotide.protocol import signing


def key(arguments: argparse.Namespace) -> None:
    made = (signing.read_key if arguments.file.exists() else signing.new_key)(arguments.file)
    print(bytes(made.verify_key).hex())


def sign(arguments: argparse.Namespace) -> None:
    fleet = _hexadecimal(arguments.fleet, 16, "--fleet").hex()
    statement: signing.Release | signing.Rotation
    if arguments.successor and not arguments.bundle:
        statement = signing.Rotation(
            fleet=fleet, successor=_hexadecimal(arguments.successor, 64, "--successor")
        )
    elif arguments.bundle and arguments.number is not None and not arguments.successor:
        if not 0 < arguments.number < 2**31:
            raise InputError(
                f"--number is the next that 'emotide release status' gives, not {arguments.number}"
            )
        parts = signing.parts_of(load_bundle(arguments.bundle))
        statement = signing.Release(
            fleet=fleet, number=arguments.number, parts=parts, rollback=arguments.rollback, **terms(arguments)
        )
    else:
        raise InputError("sign either a BUNDLE with its --number, or a --successor")
    signing.write_signature(arguments.out, signing.sign(statement, signing.read_key(arguments.key)))
    print(f"Wrote {arguments.out}.")


def terms(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.probation is None:
        return {}
    if not 1 <= arguments.probation <= 100_000:
        raise InputError(f"--probation is 1 to 100,000 estimates, not {arguments.probation}")
    return {"probation": arguments.probation}


def _hexadecimal(text: str, digits: int, name: str) -> bytes:
    if not re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", text.strip()):
        raise InputError(f"{name} is {digits} hexadecimal digits, not {text[:80]!r}")
    return bytes.fromhex(text)
