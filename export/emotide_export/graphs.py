"""Torch modules to ONNX graphs, and the proof that the two agree."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.export import default_decompositions
from torch.fx.experimental.proxy_tensor import make_fx

from emotide.bundle import selftest
from emotide.errors import ModelError
from emotide.graph import Graph

# Old enough for every supported runtime.
OPSET, IR_VERSION = 18, 9
FLOAT_TOLERANCE = 1e-3


def convert(module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str], *varying: str) -> bytes:
    """`varying` names the inputs whose first axis has any length."""
    shapes = tuple({0: torch.export.Dim.DYNAMIC} if name in varying else None for name in inputs)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            Function(module.eval()).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=(shapes,),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    return serialise(program.model_proto)


class Function(nn.Module):
    """A module, or a function of a module's parameters, in the one form that `convert` passes to torch."""

    def __init__(self, owner: nn.Module, function: Callable[..., Any] | None = None) -> None:
        super().__init__()
        self.owner, self.function = owner, function

    def forward(self, *inputs: Tensor) -> Any:
        return (self.function or self.owner)(*inputs)


def trace(function: Callable[..., Tensor], inputs: Iterable[Tensor]) -> nn.Module:
    """Record a function that calls autograd as plain forward operations, at fixed shapes."""
    return make_fx(lambda *values: function(*values), dict(default_decompositions().items()))(*inputs)


def serialise(model: onnx.ModelProto) -> bytes:
    """Without the exporter's notes, which hold paths on the exporting machine."""
    graph = model.graph
    items: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for item in items:
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    graph.ClearField("value_info")
    model.ClearField("producer_version")
    model.ir_version = IR_VERSION
    return model.SerializeToString()


def quantise(data: bytes, modules: Sequence[nn.Module], operators: Sequence[str] = ("MatMul",)) -> bytes:
    """Store the weight matrices of `modules` as int8, and multiply by them in int8."""
    from onnxruntime import quantization

    model = onnx.load_from_string(data)
    # The exporter renames and transposes weights, so they are known by their values.
    wanted = {_fingerprint(p.detach().numpy()) for m in modules for p in m.parameters() if p.ndim > 1}
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    weights = {name for name, array in arrays.items() if _fingerprint(array) in wanted}
    nodes = [n.name for n in model.graph.node if n.op_type in operators and weights.intersection(n.input)]
    if not nodes:
        raise ModelError("no layer to quantise was found in the graph")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.onnx")
        logging.disable(logging.WARNING)
        try:
            # Seven bits: x86 processors without VNNI saturate on eight.
            quantization.quantize_dynamic(
                model, path, list(operators), per_channel=True, reduce_range=True, nodes_to_quantize=nodes
            )
        finally:
            logging.disable(logging.NOTSET)
        return serialise(onnx.load(path))


def verify(
    name: str,
    data: bytes,
    reference: Callable[..., Any],
    cases: Iterable[Sequence[Tensor]],
    tolerance: float = FLOAT_TOLERANCE,
) -> None:
    graph = Graph(name, data)
    for inputs in cases:
        with torch.no_grad():
            expected = reference(*inputs)
        expected = [expected] if isinstance(expected, Tensor) else expected
        for got, wanted in zip(graph(*(value.numpy() for value in inputs)), expected, strict=True):
            error = selftest.error(got, wanted.numpy()) if got.shape == wanted.shape else np.inf
            if not error <= tolerance:
                raise ModelError(f"ONNX Runtime and torch differ by {error:.2g} on the {name} graph")


def _fingerprint(array: np.ndarray[Any, Any]) -> tuple[int, float, float]:
    return (array.size, float(array.min()), float(array.max())) if array.size else (0, 0.0, 0.0)
