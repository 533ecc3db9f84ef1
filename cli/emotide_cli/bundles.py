"""What the commands that write a bundle share."""

import argparse
from pathlib import Path

import msgspec

from emotide.bundle.archive import Bundle
from emotide.bundle.manifest import Name
from emotide.io.files import write_private


def model_name(text: str) -> str:
    try:
        return msgspec.convert(text, Name)
    except msgspec.ValidationError:
        raise argparse.ArgumentTypeError(
            "give up to 40 of the letters a to z, digits, '_', '.' and '-', starting with a letter or digit"
        ) from None


def write_bundle(out: Path, bundle: Bundle) -> None:
    data = bundle.to_bytes()
    write_private(out, data)
    out.chmod(0o644)
    print(f"Wrote {out}: {bundle.id}, feature space {bundle.manifest.space}, {len(data) / 1e6:.1f} MB")
