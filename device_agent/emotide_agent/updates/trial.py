"""The process in which a new model first runs: a `TrialRequest` on standard input, a `TrialResult` out."""

import os
import sys
import threading
from collections.abc import Sequence

import msgspec
import numpy as np

from emotide import adaptation
from emotide.audio import RATE
from emotide.bundle.manifest import Manifest
from emotide.errors import EmotideError
from emotide.graph import Graph
from emotide.model import Model
from emotide.state import Report
from emotide_agent.updates.files import FileModel

MEMORY = 256 << 20  # bytes that a trial may take
FOLDS = 5
MOST_REPORTS = 500  # the latest
LARGE = frozenset({"speech", "speaker", "voice", "features"})  # graphs


class TrialRequest(msgspec.Struct):
    paths: dict[str, str]  # of the parts
    classes: tuple[str, ...]
    reports: list[Report]


class TrialResult(msgspec.Struct):
    failure: str | None = None
    manifest: Manifest | None = None
    right: list[bool] = []  # see `held_out`


def held_out(model: Model, reports: Sequence[Report], classes: Sequence[str]) -> list[bool]:
    """For each report that the model can use: does it agree, once adapted on the folds that lack it?"""
    usable = [r for r in reports if r.space == model.space and r.label in classes][-MOST_REPORTS:]
    if len(usable) < 2:
        return []
    features = np.array([report.features for report in usable])
    labels = np.array([report.label for report in usable])
    # Dealt out class by class, so that every fold has its share of each.
    folds = np.argsort(np.argsort(labels, kind="stable")) % FOLDS
    right = np.zeros(len(usable), bool)
    for held in (folds == fold for fold in range(folds.max() + 1)):
        adapted = adaptation.adapt(model, features[~held], labels[~held].tolist(), classes=classes)
        right[held] = np.array(classes)[adapted.predict(features[held]).argmax(1)] == labels[held]
    return right.tolist()


class _LeanModel(FileModel):
    """Holds one large graph at a time, since the agent and its own model are in memory too."""

    def graph(self, name: str) -> Graph:
        if name not in self._graphs:
            self._graphs = {other: graph for other, graph in self._graphs.items() if other not in LARGE}
            self._graphs[name] = Graph(name, self._paths[name])
        return self._graphs[name]


def attempt(request: TrialRequest) -> TrialResult:
    """Raises whatever the model does."""
    model = _LeanModel(request.paths)
    model.check()
    # Silence, which the test vector leaves out. A long utterance would cost 10 MB beside the agent's own.
    rows = [model.features(model.test_signal), model.features(np.zeros(RATE // 10, np.float32))]
    adaptation.adapt(model, [], [], classes=request.classes).predict(rows)
    adaptation.adapt(model, rows, request.classes[:2], classes=request.classes).predict(rows)
    return TrialResult(None, model.manifest, held_out(model, request.reports, request.classes))


def _leave_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    request = msgspec.json.decode(sys.stdin.buffer.readline(), type=TrialRequest)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    try:
        result = attempt(request)
    except EmotideError as error:
        result = TrialResult(str(error))
    except Exception as error:
        result = TrialResult(f"it cannot be run: {error!r}")
    sys.stdout.buffer.write(msgspec.json.encode(result))
    sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
