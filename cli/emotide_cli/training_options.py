"""Option values that train, export, card and study share. They are checked before torch is imported."""

import argparse
import tempfile
from pathlib import Path

from emotide.errors import InputError


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"give a number from 0 to {2**32 - 1}")
    return int(text)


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
