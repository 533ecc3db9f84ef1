"""Option values that commands share. They are checked before any heavy library is imported."""

import argparse
import importlib.util
import tempfile
from collections.abc import Callable
from pathlib import Path

from emotide.errors import InputError


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def within(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"give a number from {low} to {high}")
        return int(text)

    return number


seed = within(0, 2**32 - 1)


def counts(text: str) -> list[int]:
    """From a list such as "1-3,5"."""
    found: list[int] = []
    for word in words(text):
        first, _, last = word.partition("-")
        if not (
            first.isdecimal() and (last or first).isdecimal() and int(first) <= int(last or first) < 10**5
        ):
            raise argparse.ArgumentTypeError(f"{word!r} is not a count such as 3, or a range such as 1-5")
        found += range(int(first), int(last or first) + 1)
    return found


def need_plots(option: str) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError(f"{option} needs the [plot] extra: pip install '.[plot]'")


def prepare_file(out: Path, *inputs: str | Path | None) -> None:
    """Make the folder of `--out`, and find out before the work whether the file can be written."""
    if out.is_dir():
        raise InputError(f"--out names a file, and {out} is a folder")
    if any(given and Path(given).resolve() == out.resolve() for given in inputs):
        raise InputError(f"--out would overwrite the input {out}")
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise InputError(f"cannot write in {out.parent}: {error.strerror}") from None
