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
        "the default recipe, and listening (the speech detector and what finds the wearer)"
    )
    default.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="holds the corpora that docs/model.md lists; is09 takes its leaning and abstention from them",
    )
    default.add_argument(
        "--keep",
        metavar="MODEL",
        help="keep this bundle's encoder (default) or speech detector (listening), and train the rest",
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.recipe == "is09" and (arguments.keep or not arguments.source):
        raise InputError("the is09 recipe takes its corpora from --source, and no --keep")
    if arguments.recipe != "is09" and (
        arguments.source or arguments.classes or arguments.features or not arguments.data
    ):
        raise InputError(
            f"the {arguments.recipe} recipe takes --data, and no --source, --classes or --features"
        )
    prepare_file(arguments.out, *arguments.source or ())

    from emotide.model import load_bundle
    from emotide_training.corpora.clip import CLASSES
    from emotide_training.recipes import checkpoint, paper

    if arguments.recipe == "is09":
        classes, extractor = arguments.classes or CLASSES, arguments.features or "is09"
        state = paper.train(
            arguments.source, classes=classes, extractor=extractor, seed=arguments.seed, data=arguments.data
        )
    else:
        recipe = importlib.import_module(checkpoint.RECIPES[arguments.recipe])
        state = recipe.train(
            arguments.data, arguments.seed, load_bundle(arguments.keep) if arguments.keep else None
        )
    checkpoint.save(arguments.out, arguments.recipe, state)
    for name, value in state["scores"].items():
        print(f"{name}: {value}")
    print(f"Wrote {arguments.out}. Next: emotide export {arguments.out} --out MODEL.emotide")
