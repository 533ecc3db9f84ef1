"""One ONNX graph, run on one thread. The only place that imports ONNX Runtime."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from emotide.errors import ModelError

# The runtime reads this while it is imported, and otherwise reports usage to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


@contextmanager
def _as_file(data: bytes | Path) -> Iterator[bytes | Path]:
    """Given bytes, the runtime keeps them for good beside its own copy. A graph holds nothing personal."""
    if isinstance(data, Path) or sys.platform == "emscripten":  # a browser's runtime does not
        yield data
    elif hasattr(os, "memfd_create"):  # so a device whose disk is full still starts
        with os.fdopen(os.memfd_create("graph"), "wb") as file:
            file.write(data)
            file.flush()
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "graph.onnx")).write_bytes(data)
            yield path


class Graph:
    def __init__(self, name: str, data: bytes | Path) -> None:
        self.name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Both would keep the memory of the longest utterance for good.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.log_severity_level = 4
        with _as_file(data) as file:
            try:
                self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
            except Exception as error:  # the runtime's errors share no base
                raise ModelError(f"this ONNX Runtime cannot load the {name} graph: {error}") from error
        self._session.disable_fallback()  # which would read the file again, for another provider
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._outputs = [node.name for node in self._session.get_outputs()]

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        """Inputs and outputs are arrays, in the graph's own order."""
        try:
            return self._session.run(self._outputs, dict(zip(self._inputs, inputs, strict=True)))
        except Exception as error:
            raise ModelError(f"the {self.name} graph failed: {error}") from error
