"""emotide analyze"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from emotide.errors import InputError
from emotide_cli.actions import say
from emotide_cli.options import need_plots

MOST_PLOTTED = 20  # files


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="WAV, FLAC, MP3, Ogg, Opus, M4A and others")
    add("--model", metavar="M", help="default, is09, or a bundle's path")
    add("--format", choices=["table", "csv", "jsonl"], default="table")
    add("--plot", type=Path, metavar="PNG", help="draw the timeline too; needs [plot]")
    add("--measures", action="store_true", help="add the voice measures, such as pitch_hz, to each row")
    add("--summary", action="store_true", help="a row for each file and speaker, in place of each turn")
    add("--channel", type=int, metavar="N", help="hear only this one of each FILE, counting from 1")
    add(
        "--voice",
        action="append",
        default=[],
        metavar="SAMPLE",
        help="a recording of the wearer alone, by which to tell the speakers apart; may be repeated",
    )
    add(
        "--clip",
        action="append",
        default=[],
        type=_clip,
        metavar="LABEL=FILE",
        help="the wearer alone, speaking in that emotion, to teach the model; may be repeated",
    )


def run(arguments: argparse.Namespace) -> int:
    from emotide.io import tables
    from emotide_cli.analysis import files, listener, progress, rows

    if arguments.plot:
        _check_plot(arguments.plot, arguments.files)
    model = listener.model_for(arguments.model)
    if arguments.measures and not model.manifest.measures:
        raise InputError(f"model {model.id} has no voice measures: use a shipped one, or export it again")
    measures = arguments.measures or (arguments.summary and bool(model.manifest.measures))
    plan = listener.ListeningPlan(arguments.model, arguments.channel, measures)
    plan = listener.taught(plan, arguments.voice, arguments.clip)
    columns = rows.columns(plan, model.classes, summed=arguments.summary)
    plotted, failures = [], 0

    def made() -> Iterator[rows.Row]:
        nonlocal failures
        turns, failed = [], False
        for item in progress.shown(
            files.timelines(arguments.files, plan), arguments.files, arguments.summary
        ):
            if isinstance(item, listener.FileEstimate):
                if arguments.plot and item.speaker == plan.speakers[0]:
                    plotted.append(rows.of_turn(item))
                if arguments.summary:
                    turns.append(item)
                else:
                    yield rows.of_turn(item)
            elif not isinstance(item, files.Progress):
                failed |= isinstance(item, InputError)
                say(str(item))
            elif item.finished:
                # The summary of a file's first part would pass for that of the whole.
                if arguments.summary and not failed:
                    yield from rows.of_file(item.finished, turns, plan.speakers)
                turns, failed, failures = [], False, failures + failed

    chosen = ({name: row.get(name) for name in columns} for row in made())
    if arguments.format == "csv":
        tables.write_csv(chosen, sys.stdout, columns)
    elif arguments.format == "jsonl":
        tables.write_jsonl(chosen, sys.stdout)
    else:
        rows.print_table(chosen, columns, model.classes)
    if arguments.plot:
        from emotide_cli.analysis import plot

        plot.draw(plotted, model.classes, arguments.plot)
    return int(failures > 0)


def _clip(text: str) -> tuple[str, str]:
    label, _, file = text.partition("=")
    if not (label and file):
        raise argparse.ArgumentTypeError(f"give a label and a file, such as sadness=low.wav, not {text!r}")
    return label, file


def _check_plot(path: Path, files: Sequence[str]) -> None:
    need_plots("--plot")
    if len(files) > MOST_PLOTTED:
        raise InputError(f"--plot draws at most {MOST_PLOTTED} files, not {len(files)}")
    # Also keeps `--plot *.wav` from overwriting a recording.
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot takes a .png, .svg or .pdf file, not {path}")
    if not path.parent.is_dir():
        raise InputError(f"--plot: there is no folder {path.parent}")
