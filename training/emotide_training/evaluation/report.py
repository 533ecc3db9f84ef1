"""An evaluation's results.csv and report.html."""

import math
from collections.abc import Iterator
from pathlib import Path

from emotide.io.tables import write_csv
from emotide_training.evaluation.figures import Figure
from emotide_training.evaluation.runner import EVERYONE, Evaluation
from emotide_training.templates import TEMPLATES


def rows(evaluation: Evaluation) -> Iterator[dict[str, object]]:
    """Everyone's come first."""
    for result in sorted(evaluation.results, key=lambda result: result.group != EVERYONE):
        for model, own in zip(evaluation.models, result.figures, strict=True):
            row: dict[str, object] = {"model": model.id, "shots": result.shots}
            row |= {
                "by": result.group[0],
                "group": result.group[1],
                "speakers": own.speakers,
                "clips": own.clips,
            }
            row |= _limits("uar", own.uar)
            if len(result.figures) > 1:
                row |= _limits("gain", None if own is result.figures[0] else own.gain(result.figures[0]))
            row |= _limits("no_label", own.no_label) | _limits("share_error", own.share_error)
            row["labels_right"] = _round(own.labels_right.value) if own.labels_right else None
            row["calibration_error"] = _round(own.calibration_error.value)
            for truth, line in zip(evaluation.classes, own.confusion, strict=True):
                row |= {
                    f"{truth}_as_{name}": _round(v) for name, v in zip(evaluation.classes, line, strict=True)
                }
            yield row


def write(evaluation: Evaluation, out: Path) -> None:
    with (out / "results.csv").open("w", encoding="utf-8") as stream:
        write_csv(rows(evaluation), stream)
    page = TEMPLATES.get_template("evaluation/report.html").render(vars(evaluation), isnan=math.isnan)
    (out / "report.html").write_text(page, encoding="utf-8")


def _limits(name: str, figure: Figure | None) -> dict[str, float | None]:
    names = name, f"{name}_low", f"{name}_high"
    return dict(zip(names, map(_round, figure or [None] * 3), strict=True))


def _round(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else round(float(value), 2)
