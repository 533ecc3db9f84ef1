"""emotide study: compare adaptation methods from source corpora to a target."""

import argparse
from pathlib import Path

from emotide_cli.options import counts, seed, within, words
from emotide_training.study.methods import GROUPS, METHODS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "methods:\n" + "\n".join(f"  {name:<19}{m.summary}" for name, m in METHODS.items())
    parser.epilog += "\n  feng, abdelwahab   all the methods of that paper"
    add = parser.add_argument
    corpus = "NAME=DIR (such as crema-d=DIR), or a CSV manifest or feature table"
    add("--source", action="extend", nargs="+", default=[], metavar="CORPUS", help=f"{corpus}; one or more")
    add("--target", required=True, metavar="CORPUS", help="likewise")
    add("--out", required=True, type=Path, metavar="DIR", help="for the results; run again to resume")
    add("--methods", type=words, default="fnn-out-of-domain,fnn-finetune,mel,mel-s,mel-s-aspf", metavar="A,B")
    add("--shots", type=counts, metavar="1,3", help="labelled clips per speaker and class (default: 1-10)")
    add("--protocol", type=words, default="pooled", help="pooled (the default), wearer, or pooled,wearer")
    add("--repeats", type=int, default=10, help="draws of the labelled clips (default: 10)")
    add("--classes", type=words, metavar="A,B", help="default: those of each method's paper")
    add("--features", help="is09, opensmile, is13, default, or a bundle (default: each method's paper's)")
    add("--speakers", type=words, metavar="A,B", help="use only these speakers of the target")
    add("--scaling", default="corpus", help="standardise by each corpus (the default), or by the source")
    add("--model", default="default", help="the name or path of the model for the method 'bundle'")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="such as mel.loss=distance")
    add("--seed", type=seed, default=0)
    add("--jobs", type=within(1, 1024), help="cores to use (default: all)")


def run(arguments: argparse.Namespace) -> None:
    from emotide_training.corpora import spell
    from emotide_training.study import settings
    from emotide_training.study.plan import StudyPlan

    plan = StudyPlan(
        sources=arguments.source,
        target=arguments.target,
        methods=[name for word in arguments.methods for name in GROUPS.get(word.lower(), [word.lower()])],
        shots=arguments.shots,
        protocols=arguments.protocol,
        repeats=arguments.repeats,
        classes=arguments.classes and [spell(label) for label in arguments.classes],
        features=arguments.features,
        speakers=arguments.speakers,
        scaling=arguments.scaling,
        model=arguments.model,
        settings=settings.parse(arguments.set),
        seed=arguments.seed,
    )
    from emotide_training.study import report, runner, summary

    study = runner.run(plan, arguments.out, arguments.jobs)
    report.write(study, arguments.out)
    print(f"{'method':<19}{'protocol':<15}{'shots':>5}{'UAR':>8}{'F1':>8}")
    for row in summary.rows(study.results):
        print("{method:<19}{protocol:<15}{shots:>5}{uar:>8.2f}{f1:>8.2f}".format(**row))
    print(f"Wrote {arguments.out / 'results.csv'} and {arguments.out / 'report.html'}")
