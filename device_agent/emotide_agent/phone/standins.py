"""ONNX Runtime, which Pyodide lacks, made of the browser's. `install` comes before the SDK's import."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import msgspec
import numpy as np
from pyodide.ffi import to_js


class _Tensor(msgspec.Struct):
    name: str
    type: str  # numpy and ONNX Runtime Web agree on the names
    shape: tuple[int, ...]
    size: int  # bytes


class _Reply(msgspec.Struct):
    error: str | None = None
    session: int = 0
    inputs: list[str] = []
    outputs: list[str] = []
    tensors: list[_Tensor] = []


class SessionOptions(SimpleNamespace):
    """static/graphs.js sets the same ones."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        pass


class InferenceSession:
    """As much of ONNX Runtime's as `emotide.graph` uses."""

    runner: ClassVar[Any]  # of static/runner.js, in which new sessions are made

    def __init__(self, data: bytes | Path, *_: object) -> None:
        self._runner, self._graph = self.runner, _Reply()
        self._graph, _data = self._ask("create", data.read_bytes() if isinstance(data, Path) else data)

    def __del__(self) -> None:
        self._runner.release(self._graph.session)

    def disable_fallback(self) -> None:
        pass

    def get_inputs(self) -> list[SimpleNamespace]:
        return [SimpleNamespace(name=name) for name in self._graph.inputs]

    def get_outputs(self) -> list[SimpleNamespace]:
        return [SimpleNamespace(name=name) for name in self._graph.outputs]

    def run(self, names: Sequence[str], feeds: Mapping[str, Any]) -> list[Any]:
        tensors = [
            _Tensor(name, array.dtype.name, array.shape, array.nbytes) for name, array in feeds.items()
        ]
        reply, data = self._ask("run", b"".join(array.tobytes() for array in feeds.values()), tensors)
        arrays, at = {}, 0
        for tensor in reply.tensors:
            part = data[at : (at := at + tensor.size)]
            arrays[tensor.name] = np.frombuffer(part, tensor.type).reshape(tensor.shape).copy()
        return [arrays[name] for name in names]

    def _ask(self, kind: str, data: bytes, tensors: Sequence[_Tensor] = ()) -> tuple[_Reply, bytes]:
        request = msgspec.json.encode({"kind": kind, "session": self._graph.session, "tensors": tensors})
        head, _, body = self._runner.ask(request.decode(), to_js(data)).to_bytes().partition(b"\n")
        if (reply := msgspec.json.decode(head, type=_Reply)).error is not None:
            raise RuntimeError(reply.error)
        return reply, body


def install(runner: Any) -> None:
    InferenceSession.runner = runner
    sys.modules["onnxruntime"] = sys.modules[__name__]
