"""emotide refit"""

import argparse
from pathlib import Path

from emotide.bundle.manifest import Manifest
from emotide.errors import InputError
from emotide.model import load_bundle, locate
from emotide.population.refit import REPORTS, fault
from emotide_cli.bundles import model_name, write_bundle
from emotide_cli.options import prepare_file, words


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="'default', or a bundle of the default recipe")
    add("--source", required=True, metavar="CORPUS", help="a manifest, or NAME=DIR such as ravdess=DIR")
    add("--out", required=True, type=Path, metavar="FILE", help="the bundle to write")
    add("--name", type=model_name, default="refit", help="starts the new model's id (default: refit)")
    add(
        "--classes",
        type=words,
        metavar="A,B",
        help="the labels to learn from (default: all; new ones are added)",
    )
    add("--force", action="store_true", help="write it even if it is worse than MODEL")


def run(arguments: argparse.Namespace) -> None:
    prepare_file(arguments.out, locate(arguments.model), arguments.source)

    from emotide_training.refitting import from_corpus

    bundle = from_corpus(arguments.model, arguments.source, arguments.name, arguments.classes)
    _show(bundle.manifest, load_bundle(arguments.model).manifest)
    if (reason := fault(bundle.manifest)) and not arguments.force:
        raise InputError(f"nothing was written: {reason}. More speakers may help; --force writes it anyway")
    write_bundle(arguments.out, bundle)


def _show(new: Manifest, old: Manifest) -> None:
    print(f"UAR on {new.measured_on}\nreports a class  before  after  gain (95% interval)")
    added, notes = ", ".join(new.classes[len(old.classes) :]), []
    for count in (0, REPORTS):
        level = f"_{count}_reports"
        own = {name.removesuffix(level): value for name, value in new.scores.items() if name.endswith(level)}
        if own:
            line = (
                "{:>15}  {base_uar:>6.1f}  {uar:>5.1f}  {gain:+z.1f} ({gain_low:+z.1f} to {gain_high:+z.1f})"
            )
            print(line.format(f"up to {count}" if count else "none", **own))
        if "uar_all_classes" in own:
            notes.append(f"{own['uar_all_classes']:.1f} with {count}")
    if added:
        print(
            f"Added {added}."
            + f" The table leaves that out; with it, UAR is {' and '.join(notes)}." * bool(notes)
        )
