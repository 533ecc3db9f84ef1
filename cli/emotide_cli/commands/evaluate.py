"""emotide evaluate"""

import argparse
from pathlib import Path

from emotide.errors import InputError
from emotide.state import MOST_REPORTS
from emotide_cli.options import counts, prepare_file, words


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="a bundle or a shipped model; others are compared with it")
    add("--target", required=True, metavar="CORPUS", help="a manifest, or NAME=DIR such as ravdess=DIR")
    add("--out", required=True, type=Path, metavar="DIR", help="for results.csv and report.html")
    add("--shots", type=counts, default="0,3", metavar="0,3", help="reports of each class (default: 0,3)")
    add(
        "--by",
        type=words,
        action="extend",
        default=[],
        metavar="A,B",
        help="columns to group by, such as sex",
    )
    add("--classes", type=words, metavar="A,B", help="the study's classes (default: those of the models)")


def run(arguments: argparse.Namespace) -> None:
    if not arguments.shots or max(arguments.shots) > MOST_REPORTS:
        raise InputError(f"--shots takes counts from 0 to {MOST_REPORTS}, the most that a device keeps")
    results, page = arguments.out / "results.csv", arguments.out / "report.html"
    prepare_file(results, arguments.target)

    from emotide_training.corpora import spell
    from emotide_training.evaluation import report, runner

    classes = arguments.classes and [spell(label) for label in arguments.classes]
    evaluation = runner.run(arguments.models, arguments.target, arguments.shots, arguments.by, classes)
    report.write(evaluation, arguments.out)
    width = max(len(model.id) for model in evaluation.models)
    print(f"{'model':<{width}}  shots    UAR")
    for row in (row for row in report.rows(evaluation) if not row["by"]):
        limits = "" if row["uar_low"] is None else " ({uar_low:.1f} to {uar_high:.1f})"
        print(("{model:<{width}}  {shots:>5}  {uar:>5.1f}" + limits).format(width=width, **row))
    print(f"Wrote {results} and {page}")
