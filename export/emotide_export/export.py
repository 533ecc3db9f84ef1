"""Assemble a bundle, and refuse to finish unless ONNX Runtime agrees with torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
import torch
from torch import nn

from emotide import smile
from emotide.audio import RATE, Floats
from emotide.bundle import selftest
from emotide.bundle.archive import Bundle, digest
from emotide.bundle.manifest import Abstention, Adaptation, Manifest, Notice, TestVector
from emotide.graph import Graph
from emotide.model import retested
from emotide_export import graphs, measures
from emotide_export.listening import Listening
from emotide_export.network import Network
from emotide_export.personal import personal_parts

INT8_TOLERANCE = 1e-2  # between runtimes, on one int8 graph
ROUNDING_TOLERANCE = 0.25  # between an int8 graph and torch's floats, on the worst value


@dataclass(frozen=True, kw_only=True)
class Trained:
    """All that training hands over."""

    name: str
    classes: tuple[str, ...]
    features: (
        nn.Module | bytes | None
    )  # samples [n] -> [D], or a graph of that; None leaves them to openSMILE
    piece_seconds: float = 5  # the most that they hear at once
    network: Network
    conditions: nn.Module | None = None  # features [N, D] -> the chances of `abstention.conditions`
    int8: Sequence[nn.Module] = ()  # the parts of `features` to quantise
    adaptation: Adaptation = field(default_factory=Adaptation)
    abstention: Abstention = field(default_factory=Abstention)
    notices: tuple[Notice, ...] = ()
    scores: dict[str, float] = field(default_factory=dict)
    measured_on: str = ""


def export(trained: Trained, listening: Listening, like: Bundle | None = None) -> Bundle:
    """Where `like` gives the same features, its graph and space are kept, so wearers' reports stay usable."""
    probes, parts = _probes(trained.piece_seconds), dict(listening.parts)
    if trained.features is None:
        space, rows = "opensmile-is09", [smile.is09(probe) for probe in probes]
    else:
        data = trained.features
        if isinstance(data, nn.Module):
            data = features_graph(data, trained.int8, trained.piece_seconds, like)
        parts["features.onnx"], graph = data, Graph("features", data)
        space, rows = digest(data)[:12], [graph(probe)[0] for probe in probes]
    examples = torch.from_numpy(np.stack(rows))
    parts |= personal_parts(trained.network, len(trained.classes), trained.adaptation.pairs, examples)
    if trained.conditions:
        parts["conditions.onnx"] = graphs.convert(
            trained.conditions, {"features": examples}, ["chances"], "features"
        )
        graphs.verify(
            "conditions", parts["conditions.onnx"], trained.conditions, [[examples], [examples[:1]]]
        )
    parts["measures.onnx"] = measures.to_graph(probes, like)
    parts["test.f32"] = synthetic_vowel(1.0).astype("<f4").tobytes()
    manifest = Manifest(
        name=trained.name,
        classes=trained.classes,
        space=space,
        size=len(rows[0]),
        extractor="opensmile" if trained.features is None else "graph",
        piece_seconds=trained.piece_seconds,
        adaptation=trained.adaptation,
        abstention=trained.abstention,
        speaker=listening.speaker,
        measures=measures.METHOD,
        notices=tuple(dict.fromkeys(trained.notices + listening.notices)),
        population={name: tuple(value.shape) for name, value in trained.network.population().items()},
        scores=trained.scores,
        measured_on=trained.measured_on,
    )
    return with_test_vector(manifest, parts)


def with_test_vector(manifest: Manifest, parts: dict[str, bytes]) -> Bundle:
    int8 = any(b"DynamicQuantize" in data for name, data in parts.items() if name.endswith(".onnx"))
    test = TestVector(tolerance=INT8_TOLERANCE if int8 else graphs.FLOAT_TOLERANCE, expected={})
    return retested(msgspec.structs.replace(manifest, test=test), parts)


def synthetic_vowel(seconds: float, seed: int = 0) -> Floats:
    """Glides in pitch and loudness. It stands in for speech, so that no recording has to ship in a bundle."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * RATE)) / RATE
    pitch = rng.uniform(120, 200) * (1 + 0.2 * np.sin(2 * np.pi * 0.7 * time))
    harmonics = np.arange(1, 25)[:, None]
    formants = sum(1 / (1 + ((harmonics * pitch - centre) / 150) ** 2) for centre in (600, 1300, 2500))
    vowel = (formants / harmonics * np.sin(2 * np.pi * harmonics * np.cumsum(pitch) / RATE)).sum(0)
    noisy = 0.2 * vowel * (1.2 + np.sin(2 * np.pi * 3 * time)) + rng.normal(0, 3e-4, len(time))
    # On 16-bit steps, so that every machine makes the same bytes.
    return (np.round(noisy * 2**15) / 2**15).astype(np.float32)


def _probes(longest: float) -> list[Floats]:
    return [synthetic_vowel(seconds, seed) for seed, seconds in enumerate((0.1, 0.73, 1.5, 2.9, longest))]


def features_graph(
    module: nn.Module, int8: Sequence[nn.Module], longest: float, like: Bundle | None = None
) -> bytes:
    """For pieces of up to `longest` seconds. It is that of `like` where the two compute the same."""
    cases = [[torch.from_numpy(probe)] for probe in _probes(longest)]
    data = graphs.convert(module, {"samples": cases[-1][0]}, ["features"], "samples")
    silent = [[torch.zeros(RATE)], [torch.cat([torch.zeros(RATE // 2), cases[1][0]])]]
    graphs.verify("features", data, module, cases + silent)
    if int8:
        data = graphs.quantise(data, int8)
        graphs.verify("int8 features", data, module, cases[1:], ROUNDING_TOLERANCE)
    if like and (known := like.parts.get("features.onnx")):
        new, old = Graph("features", data), Graph("features", known)
        # Vowels alone would miss a change in how pure or unvoiced sound is measured.
        whistle = np.sin(np.arange(RATE, dtype=np.float32) / 12)
        hiss = np.random.default_rng(0).standard_normal(RATE, np.float32)
        sounds = [*(case.numpy() for (case,) in cases + silent), whistle / 2, hiss / 10, hiss / 1e4]
        pairs = ((new(sound)[0], old(sound)[0]) for sound in sounds)
        if all(a.shape == b.shape and selftest.error(a, b) < 1e-4 for a, b in pairs):
            return known
    return data
