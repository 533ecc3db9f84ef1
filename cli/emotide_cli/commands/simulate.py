"""emotide simulate: run weeks of simulated wearers through the real agent."""

import argparse
import os
import sys
from pathlib import Path

from emotide_cli.options import need_plots, within


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--corpus", action="append", required=True, help="NAME=DIR or a CSV manifest; may be repeated")
    add("--noise", type=Path, metavar="DIR", help="everyday sounds for noisy places (default: a rumble)")
    add("--model", help="a bundle, or a shipped model's name")
    add("--days", type=within(1, 400), default=14, help="default: %(default)s")
    add("--wearers", type=within(1, 10_000), default=4, help="speakers take turns (default: %(default)s)")
    add("--utterances", type=within(1, 3_000), default=200, help="a day (default: %(default)s)")
    add("--sad-from", type=within(0, 400), metavar="DAY", help="sadness rises from this day on")
    add(
        "--compare",
        action="store_true",
        help="live each life again with only active, and only random, prompts",
    )
    add("--data", type=Path, metavar="DIR", help="leave the wearers in this hub, marked as simulated")
    add("--out", type=Path, metavar="DIR", help="write curves.csv and curves.png")
    add("--seed", type=within(0, 2**31), default=0)
    add("--jobs", type=within(1, 256), default=os.cpu_count() or 1, help="processes (default: one a core)")


def run(arguments: argparse.Namespace) -> None:
    from emotide.errors import InputError
    from emotide.model import load_model
    from emotide_agent.simulation import cast, report
    from emotide_agent.simulation.life import Habits
    from emotide_cli import simulation
    from emotide_training import corpora
    from emotide_training.corpora.clip import recordings

    classes = load_model(arguments.model).classes
    roles = [
        role
        for corpus in arguments.corpus
        for role in cast.roles(corpora.load(corpus), classes, arguments.seed)
    ][: arguments.wearers]
    noises = recordings(arguments.noise) if arguments.noise else []
    if arguments.noise and not noises:
        raise InputError(f"{arguments.noise} holds no recordings")
    if arguments.out:
        need_plots("--out")
        arguments.out.mkdir(parents=True, exist_ok=True)
    habits = Habits(utterances=arguments.utterances, sad_from=arguments.sad_from)
    plan = simulation.SimulationPlan(
        arguments.model, arguments.days, habits, noises, upload=arguments.data is not None
    )
    policies = list(simulation.RANDOM_SHARES) if arguments.compare else ["default"]

    with simulation.hub_at(arguments.data) as hub:
        parts: list[tuple[cast.Role, list[simulation.Life]]] = [(role, []) for role in roles]
        for wearer in range(arguments.wearers):
            seed = arguments.seed * 10_000 + wearer
            for name in policies:
                life = simulation.invite(hub, name, seed, classes, plan.days)
                simulation.rate(hub, life, plan)
                parts[wearer % len(roles)][1].append(life)
        curves = []
        for curve in simulation.live_all(plan, parts, arguments.jobs):
            curves.append(curve)
            total = arguments.wearers * len(policies)
            print(f"{len(curves)}/{total}: {curve.participant} is {curve.speaker}", file=sys.stderr)
    print(*report.lines(curves), sep="\n")
    if arguments.out:
        report.save(curves, arguments.out)
