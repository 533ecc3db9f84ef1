"""What `analyze` prints: a row for each turn, or for each file and speaker."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from emotide.errors import InputError
from emotide.measures import MEASURES, TurnMeasures, summary
from emotide.share import Sums
from emotide_cli.analysis.listener import FileEstimate, ListeningPlan

Row = dict[str, Any]


def columns(plan: ListeningPlan, classes: Sequence[str], *, summed: bool) -> list[str]:
    if summed:
        own = ["file", "speaker", "turns", "speech_seconds", *classes]
        own += [f"{end}:{name}" for end in ("low", "high") for name in classes]
    else:
        own = ["file", "start", "end", *(["speaker"] if plan.prints else []), "label", *classes]
    own += MEASURES if plan.measures else []
    if taken := [name for name in classes if own.count(name) > 1]:
        raise InputError(f"the model's class {taken[0]!r} has the name of a column: train it under another")
    return own


def of_turn(said: FileEstimate) -> Row:
    estimate = said.estimate
    row = {"file": said.file, "start": estimate.start, "end": estimate.end, "speaker": said.speaker}
    return row | {"label": estimate.label} | _rounded(estimate.probabilities | estimate.measures)


def of_file(file: str, turns: Sequence[FileEstimate], speakers: Sequence[str]) -> Iterator[Row]:
    for speaker in speakers:
        own = [said.estimate for said in turns if said.speaker == speaker]
        figures, sums = {"speech_seconds": sum(one.speech for one in own)}, Sums.of(own)
        if sums.count:
            figures |= sums.shares()
            for name, (low, high) in sums.intervals().items():
                figures |= {f"low:{name}": low, f"high:{name}": high}
        figures |= summary(map(TurnMeasures.of, own))
        yield {"file": file, "speaker": speaker, "turns": len(own)} | _rounded(figures)


def print_table(rows: Iterable[Row], names: Sequence[str], classes: Sequence[str]) -> None:
    """Under each file's name, with each share's interval beside it."""
    summed, widest = "turns" in names, max(map(len, [*classes, "unsure"]))
    widths = {"start": 10, "end": 10, "speaker": 7, "label": widest}
    widths |= dict.fromkeys(classes, max(widest, 16 * summed))
    shown = [name for name in names[1:] if name in classes or ":" not in name]

    def line(cells: Iterable[str]) -> str:
        return "  ".join(
            (str.ljust if name in ("speaker", "label") else str.rjust)(cell, widths.get(name, len(name)))
            for name, cell in zip(shown, cells, strict=True)
        )

    file = None
    for row in rows:
        if row["file"] != file:
            file = row["file"]
            print(file if file.isprintable() else ascii(file), line(shown), sep="\n")
        print(line(_share(row, name) if name in classes else _cell(name, row[name]) for name in shown))


def _share(row: Row, name: str) -> str:
    if row[name] is None:
        return "-"
    interval = f" ({row[f'low:{name}']:.2f}-{row[f'high:{name}']:.2f})" if f"low:{name}" in row else ""
    return f"{row[name]:.2f}{interval}"


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "unsure" if name == "label" else "-"
    if name in ("start", "end"):
        minutes, tenths = divmod(round(value * 10), 600)
        return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
    digits = MEASURES[name].digits if name in MEASURES else 1
    return f"{value:.{digits}f}" if isinstance(value, float) else str(value)


def _rounded(figures: Mapping[str, float]) -> Row:
    return {name: round(float(value), 4) for name, value in figures.items()}
