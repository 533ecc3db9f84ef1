"""emotide train"""

import argparse
import importlib
from pathlib import Path

from emotide.errors import InputError
from emotide_cli.options import prepare_file, seed, words


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the checkpoint to write")
    parser.add_argument(
        "--recipe", choices=["is09", "default", "listening"], default="is09", help="default: is09"
    )
    parser.add_argument("--seed", type=seed, default=0)
    paper = parser.add_argument_group("the is09 recipe (the paper's model)")
    paper.add_argument(
        "--source",
        action="append",
        metavar="CORPUS",
        help="crema-d=DIR, ravdess=DIR or a CSV manifest with path, speaker and label; may be repeated",
    )
    paper.add_argument("--classes", type=words, help="default: anger,happiness,sadness,neutral")
    paper.add_argument("--features", choices=["is09", "opensmile"], help="default: is09")
    default = parser.add_argument_group(
        "the default recipe, and listening (the speech detector and speaker check)"
    )
    default.add_argument(
        "--data", type=Path, metavar="DIR", help="holds crema-d, librispeech, esc10 and rooms"
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.recipe == "is09" and (arguments.data or not arguments.source):
        raise InputError("the is09 recipe takes its corpora from --source")
    if arguments.recipe != "is09" and (
        arguments.source or arguments.classes or arguments.features or not arguments.data
    ):
        raise InputError(
            f"the {arguments.recipe} recipe takes --data, and no --source, --classes or --features"
        )
    prepare_file(arguments.out, *arguments.source or ())

    from emotide_training import checkpoint, paper
    from emotide_training.corpora.clip import CLASSES

    if arguments.recipe == "is09":
        classes, extractor = arguments.classes or CLASSES, arguments.features or "is09"
        state = paper.train(arguments.source, classes=classes, extractor=extractor, seed=arguments.seed)
    else:
        recipe = importlib.import_module(checkpoint.RECIPES[arguments.recipe])
        state = recipe.train(arguments.data, seed=arguments.seed)
    checkpoint.save(arguments.out, arguments.recipe, state)
    for name, value in state["scores"].items():
        print(f"{name}: {value}")
    print(f"Wrote {arguments.out}. Next: emotide export {arguments.out} --out MODEL.emotide")
