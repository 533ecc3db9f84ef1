"""Bundles to release, good and bad, all made from a shipped one."""

import functools

import msgspec
import numpy as np
import onnx
import onnx.compose
import onnx.parser

from emotide.bundle import selftest
from emotide.bundle.archive import Bundle
from emotide.model import Model, load_bundle

HEAD = '<ir_version: 9, opset_import: ["": 18]>'


@functools.cache
def shipped(name="is09"):
    return load_bundle(name)


def changed(parts=(), *, base=None, tested=True, **facts):
    """With `tested`, its test vector is made afresh, as an export would."""
    base = base or shipped()
    manifest, parts = msgspec.structs.replace(base.manifest, **facts), {**base.parts, **dict(parts)}
    if tested:
        draft = Model(Bundle.build(msgspec.structs.replace(manifest, test=None), parts))
        expected = {
            name: [float(f"{v:.6g}") for v in values.ravel()] for name, values in selftest.outputs(draft)
        }
        manifest = msgspec.structs.replace(
            manifest, test=msgspec.structs.replace(manifest.test, expected=expected)
        )
    return Bundle.build(manifest, parts)


def based_on(bundle, base):
    return Bundle.build(msgspec.structs.replace(bundle.manifest, base=base.id), bundle.parts)


def reweighted(change, *, base=None, **options):
    weights = np.frombuffer((base or shipped()).parts["weights.f32"], "<f4")
    return changed({"weights.f32": change(weights).astype("<f4").tobytes()}, base=base, **options)


@functools.cache
def head(number=1):
    """The same features under slightly different weights."""
    return reweighted(lambda weights: weights * (1 + number / 1000), name=f"head{number}")


@functools.cache
def new_space(*, voice=False):
    speaker = shipped().manifest.speaker
    speaker = msgspec.structs.replace(speaker, space="other-voices") if voice else speaker
    louder = "passed = Add (given, given)"
    return _with_input("features.onnx", louder, name="moved", space="other-features", speaker=speaker)


@functools.cache
def at_chance():
    """In a new space, and sound in itself. Its features are those of noise that the speech only seeds."""
    body = """
        large = Constant <value = float {100000}> ()
        spun = Mul (given, large)
        total = ReduceSum (spun)
        mixed = Add (spun, total)
        passed = Sin (mixed)
    """
    return _with_input("features.onnx", body, name="at-chance", space="noise")


def heavy(size=600_000):
    """Has a part of several chunks that no device holds, and that does not compress."""
    graph = onnx.load_from_string(shipped().parts["step.onnx"])
    graph.graph.initializer.append(
        onnx.helper.make_tensor(
            "unused", onnx.TensorProto.UINT8, [size], np.random.default_rng(0).bytes(size), raw=True
        )
    )
    return changed({"step.onnx": graph.SerializeToString()}, name="heavy")


def _with_input(part, body, **options):
    """The graph, after a step from `given` to `passed` on its first input."""
    graph = onnx.load_from_string(shipped().parts[part])
    step = onnx.parser.parse_model(f"{HEAD} step (float[n] given) => (float[n] passed) {{ {body} }}")
    first = graph.graph.input[0].name
    for node in graph.graph.node:
        node.input[:] = ["passed" if name == first else name for name in node.input]
    nodes = [onnx.helper.make_node("Identity", [first], ["given"]), *step.graph.node, *graph.graph.node]
    graph.graph.ClearField("node")
    graph.graph.node.extend(nodes)
    return changed({part: graph.SerializeToString()}, **options)


def nan():
    return reweighted(lambda weights: weights * np.nan, name="nan", tested=False)


def wrong():
    return reweighted(lambda weights: -weights, name="wrong", tested=False)


def too_new():
    graph = onnx.load_from_string(shipped().parts["classify.onnx"])
    graph.ir_version = 99
    return changed({"classify.onnx": graph.SerializeToString()}, name="too-new", tested=False)


def hanging():
    body = """
        ever = Constant <value = bool {1}> ()
        passed = Loop ("", ever, given) <body = turn (int64 turns, bool going, float[n] before)
                                                  => (bool still, float[n] after) {
            still = Identity (going)
            after = Neg (before)
        }>
    """
    return _with_input("features.onnx", body, name="hanging", tested=False)


def greedy():
    """Spreads its input over 640 MB."""
    body = """
        many = Constant <value = int64[2] {20000, 1}> ()
        first = Constant <value = int64[1] {0}> ()
        spread = Expand (given, many)
        passed = ReduceMax <keepdims = 0> (spread, first)
    """
    return _with_input("features.onnx", body, name="greedy", tested=False)


@functools.cache
def treacherous():
    """Passes its checks, and gives NaN for any utterance of over a second."""
    body = """
        length = Size (given)
        least = Constant <value = int64 {16000}> ()
        struck = Greater (length, least)
        naught = Sub (given, given)
        spoilt = Div (naught, naught)
        passed = Where (struck, spoilt, given)
    """
    return _with_input("features.onnx", body, name="treacherous")


def deaf():
    """Sound in itself, and gives the same answer whatever it hears."""
    body = "passed = Sub (given, given)"
    return _with_input("classify.onnx", body, name="deaf")


def rewritten(base, names=None):
    """The same arithmetic, in graphs that no device holds."""
    names = names or [name for name in base.parts if name.endswith(".onnx")]
    graphs = {name: onnx.load_from_string(base.parts[name]) for name in names}
    for graph in graphs.values():
        graph.doc_string = "rewritten"
    return changed(
        {name: graph.SerializeToString() for name, graph in graphs.items()}, base=base, name="rewritten"
    )
