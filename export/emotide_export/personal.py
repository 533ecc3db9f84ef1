"""The parts of a bundle that learn a wearer: a network's weights, and its graphs."""

from collections.abc import Callable

import torch
from torch import Tensor

from emotide.bundle.manifest import SLOTS
from emotide_export import graphs
from emotide_export.network import Network, flat


def personal_parts(network: Network, class_count: int, pairs: int, rows: Tensor) -> dict[str, bytes]:
    """`rows` are a few feature vectors to trace and verify with; a step takes `pairs` pairs."""
    network.eval()
    generator, parts, given = torch.Generator().manual_seed(0), {}, {}
    if population := network.population():
        views = graphs.convert(
            graphs.Function(network, network.views), {"features": rows}, ["views"], "features"
        )
        graphs.verify("views", views, network.views, [[rows], [rows[:1]]])
        rows, given = network.views(rows), {"population": flat(population)}
        parts = {"views.onnx": views, "population.f32": _bytes(given["population"])}
    preparing: Callable[..., tuple[Tensor, Tensor]] = network.prepare_with if given else network.prepare
    labels = torch.eye(SLOTS)[torch.arange(len(rows)) % class_count]
    classes = (torch.arange(SLOTS) < class_count).float()
    weights = network.flat_weights()
    reports = [(rows, labels), (rows[:1], labels[:1]), (rows[:1] * 0, labels[:1] * 0)]
    # Moved evenly, since noise would leave a precision matrix without an inverse.
    cases = [(*report, *(1.02 * values + 0.002 for values in given.values())) for report in reports]
    with torch.no_grad():
        prepared = [preparing(*case) for case in cases]
        context, inputs = prepared[0]
        found = network.classify_with(rows, weights, context, classes)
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
        graphs.Function(network, preparing),
        {"features": rows, "labels": labels, **given},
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

    # Other values than the traced ones show that none of them was frozen into a graph.
    others = [(moved, context, classes) for context, _ in prepared]
    graphs.verify("prepare", prepare, preparing, cases)
    graphs.verify(
        "classify", classify, network.classify_with, [(r, *o) for r in (rows, rows[:1]) for o in others]
    )
    graphs.verify("step", step, network.gradient, [(*other, *batch.values()) for other in others[:2]])
    parts |= {"prepare.onnx": prepare, "classify.onnx": classify, "step.onnx": step}
    return parts | {"weights.f32": _bytes(weights)}


def _bytes(values: Tensor) -> bytes:
    return values.numpy().astype("<f4").tobytes()
