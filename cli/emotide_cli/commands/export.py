"""emotide export"""

import argparse
import dataclasses
from pathlib import Path

import msgspec

from emotide.bundle.manifest import FORMAT
from emotide.model import load_bundle
from emotide_cli.bundles import model_name, write_bundle
from emotide_cli.options import prepare_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, help="from 'emotide train'")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the bundle to write")
    parser.add_argument("--name", type=model_name, help="starts the model's id (default: the recipe's name)")
    parser.add_argument(
        "--like",
        metavar="MODEL",
        help="the bundle whose speech detector and speaker check to carry, and whose feature space to keep"
        " where the features are the same (default: the recipe's shipped model); for a listening checkpoint,"
        " the bundle to put it into",
    )


def run(arguments: argparse.Namespace) -> None:
    prepare_file(arguments.out, arguments.checkpoint)
    like = arguments.like and load_bundle(arguments.like)

    from emotide_export.export import export, with_test_vector
    from emotide_export.listening import Listening
    from emotide_training.recipes import checkpoint

    trained = checkpoint.load(arguments.checkpoint)
    if isinstance(trained, Listening):
        manifest, parts = trained.put_into(like or load_bundle())
        bundle = with_test_vector(
            msgspec.structs.replace(manifest, name=arguments.name or manifest.name), parts
        )
    else:
        like = like or load_bundle("default" if trained.name == "default" else "is09")
        listening = Listening.of(like if like.manifest.format == FORMAT else load_bundle())
        named = dataclasses.replace(trained, name=arguments.name or trained.name)
        bundle = export(named, listening, like)
    write_bundle(arguments.out, bundle)
