"""A bundle's test vector: fixed inputs through every graph, beside what the export saw."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from emotide.audio import RATE, Floats
from emotide.bundle.manifest import SLOTS, SPEECH_MEMORY, SPEECH_ROW, Manifest
from emotide.errors import ModelError
from emotide.graph import Graph

GRADIENT_VALUES = 256  # spread over the gradient; the whole would double the cost of shipping a new head
ROUNDED = frozenset({"features", "voice"})  # outputs of graphs that may be int8


class Loaded(Protocol):
    """What the test needs of a model."""

    id: str
    manifest: Manifest
    weights: Floats
    test_signal: Floats

    def graph(self, name: str) -> Graph: ...
    def features(self, samples: Floats) -> Floats: ...
    def views(self, features: Floats) -> Floats: ...
    def prepare(self, features: Floats, labels: Floats) -> Sequence[Floats]: ...
    def finite(self, values: Floats, what: str) -> Floats: ...


def outputs(model: Loaded) -> Iterator[tuple[str, Floats]]:
    manifest, signal = model.manifest, model.test_signal
    expected = manifest.test.expected if manifest.test else {}

    rows = signal[: len(signal) // SPEECH_ROW * SPEECH_ROW].reshape(-1, SPEECH_ROW)
    yield "speech", model.graph("speech")(rows, *np.zeros((2, *SPEECH_MEMORY), np.float32))[0]
    if manifest.speaker and manifest.format == 1:
        profile = np.full((1, manifest.speaker.size), manifest.speaker.size**-0.5, np.float32)
        yield from zip(("voice", "score"), model.graph("speaker")(signal, profile), strict=True)
    elif manifest.speaker:
        spans = np.array([[0, 1], [1, 2], [2, 3]], np.float32) * (len(signal) // 3)
        (prints,) = model.graph("voice")(signal, spans)
        yield "voice", prints
        times = np.column_stack([spans / RATE, np.full(len(spans), -2, np.float32)])
        yield "chances", model.graph("attribution")(prints, times, prints[:2], prints[2:])[0]
    if manifest.measures:
        yield "measures", model.graph("measures")(signal)[0]

    features = np.stack([model.features(half) for half in np.array_split(signal, 2)])
    yield "features", features
    # Going on from the recorded features keeps a runtime's rounding from adding up.
    features = np.array(expected.get("features", features), np.float32).reshape(features.shape)
    if manifest.abstention.conditions:
        yield "conditions", model.graph("conditions")(features)[0]
    labels = np.eye(2, SLOTS, dtype=np.float32)
    classes = (np.arange(SLOTS) < len(manifest.classes)).astype(np.float32)
    context, inputs = model.prepare(features, labels)
    found = model.graph("classify")(model.views(features), model.weights, context, classes)
    yield from zip(("probabilities", "share_weights", "share_error"), found, strict=False)

    left = np.arange(manifest.adaptation.pairs) % 2
    right = np.arange(manifest.adaptation.pairs) // 2 % 2
    batch = inputs[left], inputs[right], labels[left], labels[right]
    (gradient,) = model.graph("step")(model.weights, context, classes, *batch)
    yield "gradient", model.finite(gradient, "gradients")[:: -(-len(gradient) // GRADIENT_VALUES)]


def check(model: Loaded) -> None:
    test = model.manifest.test
    if test is None:
        raise ModelError(f"model {model.id} has no test vector")
    try:
        for name, values in outputs(model):
            if not agrees(name, values, np.array(test.expected.get(name, [])), test.tolerance):
                raise ModelError(f"model {model.id} fails its test vector: its {name} differ")
    except (ValueError, IndexError, TypeError) as cause:
        raise ModelError(f"model {model.id} has graphs of the wrong shape: {cause}") from cause


def agrees(name: str, values: Floats, expected: Floats, tolerance: float) -> bool:
    """In int8 a last bit can flip a rounding and move a few values of thousands, so those go by their RMS."""
    if values.size != expected.size:
        return False
    errors = _errors(values.ravel(), expected.ravel())
    if name in ROUNDED:
        return bool(np.sqrt(np.mean(errors**2)) <= tolerance and errors.max() <= 10 * tolerance)
    return bool(errors.max() <= tolerance)


def error(values: Floats, expected: Floats) -> float:
    return float(np.max(_errors(values, expected)))


def _errors(values: Floats, expected: Floats) -> Floats:
    """Absolute for small values, relative for large ones."""
    return np.abs(values - expected) / (1 + np.abs(expected))
