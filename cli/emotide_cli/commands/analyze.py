"""emotide analyze"""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from emotide.errors import InputError
from emotide_cli.actions import say
from emotide_cli.options import need_plots

MOST_PLOTTED = 20  # files
COLUMNS = "file", "start", "end", "label"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="WAV, FLAC, MP3, Ogg, Opus, M4A and others")
    parser.add_argument("--model", metavar="M", help="default, is09, or a bundle's path")
    parser.add_argument("--format", choices=["table", "csv", "jsonl"], default="table")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw the timeline too; needs [plot]")


def run(arguments: argparse.Namespace) -> int:
    from emotide.io import tables
    from emotide_cli.analysis import files

    if arguments.plot:
        _check_plot(arguments.plot, arguments.files)
    classes = files.tracker_for(arguments.model).classes
    if taken := set(classes) & set(COLUMNS):
        raise InputError(
            f"the model's class {taken.pop()!r} has the name of a column: train it under another"
        )
    plotted, failures = [], 0

    def rows() -> Iterator[files.Row]:
        nonlocal failures
        for item in files.timelines(arguments.files, arguments.model):
            if not isinstance(item, dict):
                failures += isinstance(item, InputError)
                say(str(item))
                continue
            if arguments.plot:
                plotted.append(item)
            yield item

    if arguments.format == "csv":
        tables.write_csv(rows(), sys.stdout, [*COLUMNS, *classes])
    elif arguments.format == "jsonl":
        tables.write_jsonl(rows(), sys.stdout)
    else:
        _print_table(rows(), classes)
    if arguments.plot:
        from emotide_cli.analysis import plot

        plot.draw(plotted, classes, arguments.plot)
    return int(failures > 0)


def _check_plot(path: Path, files: Sequence[str]) -> None:
    need_plots("--plot")
    if len(files) > MOST_PLOTTED:
        raise InputError(f"--plot draws at most {MOST_PLOTTED} files, not {len(files)}")
    # Also keeps `--plot *.wav` from overwriting a recording.
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot takes a .png, .svg or .pdf file, not {path}")
    if not path.parent.is_dir():
        raise InputError(f"--plot: there is no folder {path.parent}")


def _print_table(rows: Iterable[dict[str, Any]], classes: Sequence[str]) -> None:
    width = max(map(len, [*classes, "unsure"]))
    heading = f"{'start':>10}  {'end':>10}  {'label':<{width}}" + "".join(f"  {c:>{width}}" for c in classes)
    file = None
    for row in rows:
        if row["file"] != file:
            file = row["file"]
            print(file if file.isprintable() else ascii(file), heading, sep="\n")
        shares = "".join(f"  {row[name]:>{width}.2f}" for name in classes)
        print(f"{_clock(row['start'])}  {_clock(row['end'])}  {row['label'] or 'unsure':<{width}}{shares}")


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}".rjust(10)
