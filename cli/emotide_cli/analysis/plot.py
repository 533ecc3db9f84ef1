"""A picture of each file's timeline."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from emotide_cli.analysis.rows import Row

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#d55e00", "#009e73", "#0072b2", "#999999", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MOST_BARS = 240


def draw(rows: Sequence[Row], classes: Sequence[str], path: Path) -> None:
    files = list(dict.fromkeys(row["file"] for row in rows)) or ["no speech found"]
    figure = Figure(figsize=(11, 0.6 + 2 * len(files)), layout="constrained")
    for file, axes in zip(files, figure.subplots(len(files), squeeze=False)[:, 0], strict=True):
        axes.set_title(file, loc="left", fontsize=10, parse_math=False)
        axes.set(ylim=(0, 1), ylabel="probability")
        if own := [row for row in rows if row["file"] == file]:
            _bars(axes, own, classes)
    patches = [Patch(color=colour, label=name) for name, colour in zip(classes, COLOURS, strict=False)]
    figure.legend(handles=patches, loc="outside upper right", ncols=len(classes), frameon=False)
    figure.savefig(path, dpi=110)


def _bars(axes: Axes, rows: Sequence[Row], classes: Sequence[str]) -> None:
    starts, ends = np.array([(row["start"], row["end"]) for row in rows]).T
    shares = np.array([[row[name] for name in classes] for row in rows])
    last, widths = ends[-1], ends - starts
    unit, size = ("hours", 3600) if last > 7200 else ("minutes", 60) if last > 300 else ("seconds", 1)
    if last > 1200:  # utterances would be thinner than a pixel, so each bar is a mean over speech time
        width = last / MOST_BARS
        bars, bar = np.unique(starts // width, return_inverse=True)
        sums = np.stack([np.bincount(bar, column * widths) for column in shares.T], 1)
        starts, widths, shares = bars * width, np.full(len(bars), width), sums / sums.sum(1, keepdims=True)
    bottoms = shares.cumsum(1) - shares
    for column, bottom, colour in zip(shares.T, bottoms.T, COLOURS, strict=False):
        axes.bar(starts / size, column, widths / size, bottom, align="edge", color=colour)
    axes.set(xlim=(0, last / size), xlabel=f"{unit} (blank: no speech)")
