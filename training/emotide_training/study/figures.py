"""The report's figures, each as a data URL of an SVG image."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from emotide_training.study.methods import METHODS
from emotide_training.study.result import MethodResult, uar

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#d55e00", "#009e73", "#0072b2", "#777777", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vPX*"
_MOST_POINTS = 1500
STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.hashsalt": "emotide",
    "text.parse_math": False,  # labels are the user's text
}


def learning_curves(results: Sequence[MethodResult], baselines: Sequence[MethodResult]) -> str:
    figure = Figure((8, 3.8), layout="constrained")
    axes = figure.subplots()
    names = list(dict.fromkeys(result.method for result in results))
    for place, name in enumerate(names):
        own, look = [result for result in results if result.method == name], list(METHODS).index(name) - 2
        shots = np.array([result.shots for result in own]) + 0.04 * (place - (len(names) - 1) / 2)
        scores = [result.score(uar) for result in own]
        axes.plot(
            shots, [s.value for s in scores], color=_COLOURS[look], marker=_MARKERS[look], ms=4, label=name
        )
        low, high = np.array([(s.low, s.high) for s in scores], float).T
        axes.vlines(shots, low, high, color=_COLOURS[look], alpha=0.35)
    for result in baselines:
        dashes = "--" if result.protocol == "in-domain" else "-."
        axes.axhline(result.score(uar).value, color="black", lw=0.8, ls=dashes, label=result.method)
    axes.axhline(100 / len(results[0].target.classes), color="grey", lw=0.8, ls=":", label="chance")
    axes.set(xlabel="labelled clips per speaker and class", ylabel="UAR (%)")
    axes.set_xticks(sorted({result.shots for result in results}))
    figure.legend(loc="outside right upper")
    return _url(figure)


def embedding(result: MethodResult) -> str:
    outcome, figure = result.outcomes[0], Figure((3.2, 3.2), layout="constrained")
    axes = figure.subplots()
    with np.errstate(invalid="ignore"):  # a collapsed embedding has no variance to share out
        points = PCA(2, svd_solver="full").fit_transform(outcome["embedding"])
    every = -(-len(points) // _MOST_POINTS)
    points, labels = points[::every], result.target.labels[outcome["embedded"]][::every]
    for index, name in enumerate(result.target.classes):
        colour, marker = _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]
        axes.plot(*points[labels == index].T, marker, color=colour, ms=3.5, mew=0, alpha=0.7, label=name)
    axes.set(xlabel="component 1", ylabel="component 2", xticks=[], yticks=[])
    figure.legend(loc="outside lower center", ncols=3, handletextpad=0, columnspacing=0.6)
    return _url(figure)


def likelihoods(result: MethodResult) -> str:
    """Five evenly spaced iterations: of the paper's 25, the fifth, tenth and so on."""
    history, figure = result.outcomes[0]["likelihoods"], Figure((8, 2.2), layout="constrained")
    iterations = np.unique(np.ceil(np.arange(1, 6) * len(history) / 5).astype(int))
    edges = np.linspace(1, max(history.max(), 1.1), 21)
    panels = figure.subplots(1, len(iterations), sharex=True, sharey=True, squeeze=False)[0]
    for axes, iteration in zip(panels, iterations, strict=True):
        axes.stairs(np.histogram(history[iteration - 1], edges)[0], edges, fill=True, color=_COLOURS[2])
        axes.set_title(f"iteration {iteration}", fontsize=9)
    panels[0].set_ylabel("labelled clips")
    figure.supxlabel("selection likelihood", fontsize=9)
    return _url(figure)


def _url(figure: Figure) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
