"""The parts of a bundle that learn a wearer: a network's weights, and its three graphs."""

import torch
from torch import Tensor

from emotide.bundle.manifest import SLOTS
from emotide_export import graphs
from emotide_export.network import Network


def personal_parts(network: Network, class_count: int, pairs: int, rows: Tensor) -> dict[str, bytes]:
    """`rows` are a few feature vectors to trace and verify with; a step takes `pairs` pairs."""
    network.eval()
    labels = torch.eye(SLOTS)[torch.arange(len(rows)) % class_count]
    classes = (torch.arange(SLOTS) < class_count).float()
    weights = network.flat_weights()
    reports = [(rows, labels), (rows[:1], labels[:1]), (rows[:1] * 0, labels[:1] * 0)]
    with torch.no_grad():
        prepared = [network.prepare(*case) for case in reports]
        context, inputs = prepared[0]
        found = network.classify(rows, context, classes)
    generator = torch.Generator().manual_seed(0)
    left, right = torch.randint(len(rows), (2, pairs), generator=generator)
    moved = weights + 0.01 * torch.randn(len(weights), generator=generator)

    personal = {"weights": weights, "context": context, "classes": classes}
    batch = {
        "left": inputs[left],
        "right": inputs[right],
        "left_labels": labels[left],
        "right_labels": labels[right],
    }
    prepare = graphs.convert(
        graphs.Function(network, network.prepare),
        {"features": rows, "labels": labels},
        ["context", "inputs"],
        "features",
        "labels",
    )
    classify = graphs.convert(
        graphs.Function(network, network.classify_with),
        {"features": rows, **personal},
        ["probabilities"] if isinstance(found, Tensor) else ["probabilities", "share_weights", "share_error"],
        "features",
    )
    step = graphs.convert(
        graphs.trace(network.gradient, (personal | batch).values()), personal | batch, ["gradient"]
    )

    # Other weights and contexts than the traced ones show that none of them was frozen into a graph.
    others = [(moved, context, classes) for context, _ in prepared]
    graphs.verify("prepare", prepare, network.prepare, reports)
    graphs.verify(
        "classify", classify, network.classify_with, [(r, *o) for r in (rows, rows[:1]) for o in others]
    )
    graphs.verify("step", step, network.gradient, [(*other, *batch.values()) for other in others[:2]])
    data = weights.numpy().astype("<f4").tobytes()
    return {"prepare.onnx": prepare, "classify.onnx": classify, "step.onnx": step, "weights.f32": data}
