"""Measure the IS09 tables of docs/studies.md again: python -m benchmarks.study_tables OUT

Needs EMOTIDE_CORPORA, and about 8 CPU minutes, or 17 where ADDA has not run before. It resumes from OUT, and
prints the tables' rows. The reports in OUT have the paired intervals that the manual's verdicts rest on.
"""

import contextlib
import csv
import os
import sys
from pathlib import Path

from emotide_cli.main import main as emotide

BOTH = "--protocol=pooled,wearer"
REDUCED = ["--shots=1,3,7", "--repeats=3"]
VARIED = ["--methods=mel-s-aspf,fnn-finetune", "--shots=1,3,7"]


def studies(corpora: Path) -> dict[str, list[str]]:
    return {
        "main": [BOTH, "--methods=fnn-in-domain,fnn-out-of-domain,fnn-finetune,mel,mel-s,mel-s-aspf"],
        "adda": [BOTH, "--methods=adda,mel-s-aspf", *REDUCED],
        "distance": ["--methods=mel-s-aspf", "--shots=1,3,7", "--set=mel.loss=distance"],
        "clean": [*VARIED, "--set=mel.source_noise=0", "--set=fnn.source_noise=0"],
        "scaling": [*VARIED, "--scaling=source"],
        "multi": [*VARIED, f"--source={corpora / 'paper-features/enterface_feature_processed.csv'}"],
        "bundle": [
            "--protocol=wearer",
            "--methods=bundle",
            "--model=is09",
            "--classes=anger,happiness,sadness",
            *REDUCED,
        ],
    }


def main(out: Path) -> int:
    corpora = Path(os.environ.get("EMOTIDE_CORPORA") or sys.exit("set EMOTIDE_CORPORA"))
    for name, options in studies(corpora).items():
        for target in ("ravdess", "nemo"):
            folder = out / f"{name}-{target}"
            where = [f"--source=crema-d={corpora / 'crema-d'}", f"--target={target}={corpora / target}"]
            with contextlib.redirect_stdout(sys.stderr):
                if status := emotide(["study", *where, f"--out={folder}", *options]):
                    return status
            lines: dict[tuple[str, str], list[dict[str, str]]] = {}
            for row in csv.DictReader((folder / "results.csv").read_text(encoding="utf-8").splitlines()):
                lines.setdefault((row["protocol"], row["method"]), []).append(row)
            print(f"\n{folder.name}")
            for (protocol, method), rows in lines.items():
                scores = " | ".join(f"{float(row['uar']):.1f}" for row in rows)
                margin = max(float(row["uar"]) - float(row["uar_low"]) for row in rows)
                print(f"| {protocol} | `{method}` | {scores} | {margin:.0f} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
