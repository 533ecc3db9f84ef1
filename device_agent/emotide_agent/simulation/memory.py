"""A simulated life plays each recording many times. This works each one out once."""

import hashlib
from collections.abc import Sequence
from typing import Any

from emotide.graph import Graph
from emotide.model import Model

HEAVY = ("speech", "features", "speaker", "voice", "measures")
MOST = 20_000  # results of each graph


class RememberingModel(Model):
    """Gives the very results of the bundle's graphs."""

    def graph(self, name: str) -> Graph:
        graph = super().graph(name)
        if name in HEAVY and not isinstance(graph, _Remembering):
            graph = self._graphs[name] = _Remembering(graph)
        return graph


class _Remembering(Graph):
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._results: dict[bytes, Sequence[Any]] = {}

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        digest = hashlib.sha256()
        for array in inputs:
            digest.update(repr(array.shape).encode() + array.tobytes())
        if (results := self._results.get(key := digest.digest())) is None:
            if len(self._results) >= MOST:
                self._results.clear()
            results = self._results[key] = self._graph(*inputs)
        return results
