"""MeL-S-ASPF against its authors' code: python -m benchmarks.study (needs EMOTIDE_CORPORA)."""

import os
import sys
import tempfile
from pathlib import Path

from emotide_training.study import runner, summary
from emotide_training.study.plan import StudyPlan

AUTHORS_UAR = {1: 59.7, 2: 67.7, 3: 69.6}  # by shots: CREMA-D to RAVDESS actors 1-10, pooled
UAR_SLACK = 2
MOST_CPU_SECONDS = 0.1


def main() -> int:
    corpora = Path(os.environ.get("EMOTIDE_CORPORA") or sys.exit("set EMOTIDE_CORPORA"))
    plan = StudyPlan(
        sources=[f"crema-d={corpora / 'crema-d'}"],
        target=f"ravdess={corpora / 'ravdess'}",
        speakers=[f"{actor:02}" for actor in range(1, 11)],
        methods=["mel-s-aspf"],
        shots=list(AUTHORS_UAR),
    )
    with tempfile.TemporaryDirectory() as folder:
        rows = list(summary.rows(runner.run(plan, Path(folder), jobs=1).results))
    missed = False
    for row in rows:
        least = AUTHORS_UAR[row["shots"]] - UAR_SLACK
        met = row["uar"] >= least and row["cpu_seconds"] < MOST_CPU_SECONDS
        missed |= not met
        print(
            f"shots {row['shots']}: UAR {row['uar']:.1f} (at least {least:.1f}),"
            f" {row['cpu_seconds']:.3f} CPU s (under {MOST_CPU_SECONDS}): {'met' if met else 'MISSED'}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
