"""A simulation's curves as text, CSV and a picture."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from emotide.io.tables import write_csv
from emotide_agent.simulation.curves import Curve, per_speaker, savings

COLOURS = {"default": "#0072b2", "active": "#009e73", "random": "#d55e00"}


def lines(curves: Sequence[Curve]) -> Iterator[str]:
    policies = _policies(curves)
    scored = {curve.speaker: curve.recordings for curve in curves}
    yield f"Simulated: {len(curves)} lives of {len(scored)} speakers."
    yield f"UAR in percent, on {sum(scored.values())} distinct recordings that were never played or reported."
    for policy in policies:
        own = [curve for curve in curves if curve.policy == policy]
        yield f"\n{policy} prompts\n{'day':>4}{'prompts':>9}{'reports':>9}{'UAR':>7}"
        means = np.mean([(c.prompts_by_day, c.reports_by_day, c.by_day) for c in own], axis=0)
        for day, (prompts, reports, uar) in enumerate(means.T):
            yield f"{day:>4}{prompts:>9.1f}{reports:>9.1f}{uar:>7.1f}"
    if "random" in policies:
        yield "\nPrompts for the same UAR (90% interval over speakers; inf: not reached)"
        for policy in policies[:-1]:
            for saving in savings(curves, policy):
                yield (
                    f"UAR {saving.uar:.1f}: random {saving.random}, {policy} {saving.needed:g} "
                    f"({saving.low:g} to {saving.high:g}), ratio {saving.needed / saving.random:.2f}"
                )


def save(curves: Sequence[Curve], folder: Path) -> None:
    rows = (
        {
            "simulated": True,
            "policy": curve.policy,
            "speaker": curve.speaker,
            "participant": curve.participant,
            "recordings": curve.recordings,
            "day": int(np.searchsorted(curve.prompts_by_day, prompts)),
            "prompts": prompts,
            "uar": round(uar, 2),
        }
        for curve in curves
        for prompts, uar in enumerate(curve.by_prompt)
    )
    with (folder / "curves.csv").open("w", encoding="utf-8") as stream:
        write_csv(rows, stream)
    _plot(curves, folder / "curves.png")


def _policies(curves: Sequence[Curve]) -> list[str]:
    return [policy for policy in COLOURS if any(curve.policy == policy for curve in curves)]


def _plot(curves: Sequence[Curve], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 3.2), layout="constrained")
    days, prompts = figure.subplots(1, 2, sharey=True)
    for policy in _policies(curves):
        by_day = np.mean([curve.by_day for curve in curves if curve.policy == policy], axis=0)
        days.plot(by_day, color=COLOURS[policy], marker="o", markersize=3, label=f"{policy} prompts")
        prompts.plot(per_speaker(curves, policy).mean(0), color=COLOURS[policy])
    days.set(xlabel="Days worn", ylabel="UAR (%)")
    prompts.set(xlabel="Prompts put")
    days.legend(frameon=False)
    for axes in (days, prompts):
        axes.locator_params(axis="x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Simulated wearers, scored on recordings that were never reported", fontsize=10)
    figure.savefig(path, dpi=110)
