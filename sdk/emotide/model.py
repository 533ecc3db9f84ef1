"""A loaded bundle. It holds no personal state, so any number of trackers can share one."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from emotide import audio, smile
from emotide.audio import RATE, Floats
from emotide.bundle import archive, selftest
from emotide.bundle.archive import Bundle
from emotide.bundle.manifest import Manifest, TestVector
from emotide.errors import InputError, ModelError
from emotide.graph import Graph
from emotide.measures import MEASURES, TurnMeasures, summary

SHIPPED = Path(__file__).parent / "models"
LONGEST_IS09 = 600  # seconds
LONGEST_MEASURED = 10  # seconds at once; more than any turn of a stream


class Model:
    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        self.id = bundle.id
        self.classes = self.manifest.classes
        self.space = self.manifest.space
        self.weights = _array(bundle, "weights.f32")
        self.test_signal = _array(bundle, "test.f32")
        self.population = _array(bundle, archive.POPULATION) if self.manifest.population else None
        self._unloaded: dict[str, bytes | Path] = {
            n.removesuffix(".onnx"): d for n, d in bundle.parts.items() if n.endswith(".onnx")
        }
        self._graphs: dict[str, Graph] = {}

    def __repr__(self) -> str:
        return f"<Model {self.id}: {', '.join(self.classes)}>"

    def graph(self, name: str) -> Graph:
        """Loaded on first use: a short job seldom needs them all."""
        if (data := self._unloaded.get(name)) is not None:
            self._graphs[name] = Graph(name, data)
            self._unloaded.pop(name, None)
        return self._graphs[name]

    def load(self) -> None:
        """Every graph now, for a host that runs for long, but for that of the measures, which few want."""
        for name in self._unloaded.keys() - {"measures"}:
            self.graph(name)

    def features(self, samples: Floats) -> Floats:
        """The feature vector of 16 kHz speech. A long stretch gives the mean of its pieces."""
        pieces = in_pieces(samples, self.manifest.piece_seconds)
        if self.manifest.extractor == "opensmile":
            vectors = [smile.is09(piece) for piece in pieces]
        else:
            vectors = [self.graph("features")(piece)[0] for piece in pieces]
        return self.finite(np.mean(vectors, 0, np.float32), "features")

    def views(self, features: Floats) -> Floats:
        """[N, features] -> the rows that `prepare` and `classify` take."""
        return features if self.population is None else self.graph("views")(features)[0]

    def prepare(self, features: Floats, labels: Floats) -> Sequence[Floats]:
        """Reports and their one-hot labels -> a context, and the reports as `step` takes them."""
        population = [] if self.population is None else [self.population]
        return self.graph("prepare")(self.views(features), labels, *population)

    def measures(self, samples: Floats) -> dict[str, float]:
        """The voice measures of 16 kHz speech: none if too little is voiced, or the model has none."""
        if not self.manifest.measures:
            return {}
        found = []
        for piece in in_pieces(samples, LONGEST_MEASURED):
            values = self.finite(self.graph("measures")(piece)[0], "voice measures").tolist()
            named = dict(zip(MEASURES, values, strict=True)) if values[0] else {}
            found.append(TurnMeasures(len(piece) / RATE, 0, named))
        return summary(found) if len(found) > 1 else named

    def conditions(self, features: Floats) -> Floats:
        """[N, features] -> [N, conditions]: the chance of each thing that the model cannot judge."""
        shape = len(features), len(self.manifest.abstention.conditions)
        if not all(shape):
            return np.empty(shape, np.float32)
        return self.finite(self.graph("conditions")(features)[0], "conditions")

    def finite(self, values: Floats, what: str) -> Floats:
        if not np.isfinite(values).all():
            raise ModelError(f"model {self.id} gave non-finite {what}")
        return values

    def check(self) -> None:
        """Run the bundle's test vector through every graph, and raise ModelError where it differs."""
        selftest.check(self)


def retested(manifest: Manifest, parts: Mapping[str, bytes]) -> Bundle:
    """The bundle of these parts, whose test vector expects what they give here."""
    if manifest.test is None:
        raise ModelError(f"model {manifest.name} has no test vector")

    def expecting(values: dict[str, list[float]], test: TestVector = manifest.test) -> Bundle:
        return Bundle.build(replace(manifest, test=replace(test, expected=values)), parts)

    outputs = selftest.outputs(Model(expecting({})))
    bundle = expecting({name: [float(f"{v:.6g}") for v in values.ravel()] for name, values in outputs})
    Model(bundle).check()
    return bundle


def in_pieces(samples: Floats, seconds: float) -> list[Floats]:
    """The one way in which long speech is cut, in training too."""
    return np.array_split(samples, -(-len(samples) // round(seconds * RATE)))


def locate(name: str | os.PathLike[str] | None = None) -> Path:
    """The file of a shipped model's name, or else the path as given."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.emotide"))}
    name = "default" if name is None else name
    if isinstance(name, str) and name in shipped:
        return shipped[name]
    if not Path(name).is_file():
        raise ModelError(f"{name} is neither a bundle's path nor a shipped model ({', '.join(shipped)})")
    return Path(name)


def load_bundle(name: str | os.PathLike[str] | None = None) -> Bundle:
    path = locate(name)
    with path.open("rb") as file:
        data = file.read(min(path.stat().st_size, archive.LARGEST + 1))
    try:
        return Bundle.read(data)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def load_model(name: str | os.PathLike[str] | None = None) -> Model:
    """The default model, a shipped one by name, or the bundle at a path.

    >>> load_model("is09").classes
    ('anger', 'happiness', 'sadness', 'neutral')
    """
    return Model(load_bundle(name))


def is09(samples: ArrayLike, rate: float) -> Floats:
    """The paper's 64 acoustic values for a whole clip, in openSMILE's column order.

    >>> is09(np.sin(np.arange(16_000) / 10), 16_000).shape
    (64,)
    """
    signal = audio.clip(samples, rate)
    if len(signal) > LONGEST_IS09 * RATE:
        raise InputError(f"IS09 describes one utterance, of at most {LONGEST_IS09} s: split the recording")
    return _is09_graph()(signal)[0]


@functools.cache
def _is09_graph() -> Graph:
    return load_model("is09").graph("features")


def _array(bundle: Bundle, name: str) -> Floats:
    data = bundle.parts[name]
    if not data or len(data) % 4:
        raise ModelError(f"the bundle's {name} is not an array of float32")
    return np.frombuffer(data, "<f4")
