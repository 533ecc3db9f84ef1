"""emotide card"""

import argparse
from pathlib import Path

from emotide_cli.options import prepare_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="DIR",
        help="holds crema-d, ravdess, nemo, librispeech, esc10 and rooms",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the Markdown file to write")
    parser.add_argument(
        "--model", default="default", help="a bundle of the default recipe (default: as shipped)"
    )
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="that the bundle came from; adds what int8 costs"
    )


def run(arguments: argparse.Namespace) -> None:
    prepare_file(arguments.out, arguments.checkpoint, arguments.model)

    from emotide_training.card import document

    text = document.write(arguments.model, arguments.data, arguments.checkpoint)
    arguments.out.write_text(text, encoding="utf-8", newline="\n")
    print(f"Wrote {arguments.out}")
