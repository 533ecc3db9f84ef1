"""Write a study's results: two CSV files, and one page that needs no other file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np

from emotide.io.tables import write_csv
from emotide_training.study import figures, settings, summary
from emotide_training.study.methods import METHODS
from emotide_training.study.result import MethodResult, f1, uar
from emotide_training.study.runner import Study
from emotide_training.templates import TEMPLATES

_MISS_COLUMNS = ("path", "speaker", "label", "taken_for", "wrong", "scored")


def write(study: Study, out: Path) -> None:
    # Of methods with different classes, only the few-shot ones say which clips are hard.
    misses = summary.misses([result for result in study.results if result.shots] or study.results)
    with (out / "results.csv").open("w", encoding="utf-8") as stream:
        write_csv(summary.rows(study.results), stream)
    with (out / "misclassified.csv").open("w", encoding="utf-8") as stream:
        rows = ({**vars(miss), **vars(miss.clip), "path": str(miss.clip.path)} for miss in misses)
        write_csv(rows, stream, _MISS_COLUMNS)
    (out / "report.html").write_text(_page(study, misses), encoding="utf-8")


def _page(study: Study, misses: list[summary.Miss]) -> str:
    by_protocol: dict[str, list[MethodResult]] = {}
    for result in study.results:
        by_protocol.setdefault(result.protocol, []).append(result)
    baselines = by_protocol.pop("in-domain", []) + by_protocol.pop("out-of-domain", [])
    active = by_protocol.pop("active", [])
    with mpl.rc_context(figures.STYLE):
        sections = [_few_shot(results, baselines) for results in by_protocol.values()]
    used = {METHODS[name].module for name in study.plan.methods}
    return TEMPLATES.get_template("study/report.html").render(
        study=study,
        plan=study.plan,
        methods=METHODS,
        settings={k: v for k, v in settings.flatten(study.plan.settings).items() if k.split(".")[0] in used},
        baselines=baselines,
        sections=sections,
        active=active,
        unadapted=next((result for result in active if result.method == "svm"), None),
        misses=misses,
        uar=uar,
        f1=f1,
        mean=np.mean,
    )


def _few_shot(results: Sequence[MethodResult], baselines: Sequence[MethodResult]) -> dict[str, Any]:
    table: dict[str, dict[int, MethodResult]] = {}
    for result in results:
        table.setdefault(result.method, {})[result.shots] = result
    shots = sorted({result.shots for result in results})
    shown = [row[shots[len(shots) // 2]] for row in table.values()]  # the most shots leave few clips to plot
    reference = "mel-s-aspf" if "mel-s-aspf" in table else results[0].method
    return {
        "protocol": results[0].protocol,
        "shots": shots,
        "table": table,
        "shown": shown,
        "curves": figures.learning_curves(results, baselines),
        "reference": reference,
        "leads": summary.leads(results, reference),
        "embeddings": {
            result.method: figures.embedding(result)
            for result in shown
            if min(result.outcomes[0].get("embedding", np.empty(0)).shape) >= 2
        },
        "likelihoods": {r.method: figures.likelihoods(r) for r in shown if "likelihoods" in r.outcomes[0]},
    }
