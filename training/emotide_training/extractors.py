"""The feature sets that `--features` chooses between."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from emotide import smile
from emotide.audio import RATE
from emotide.errors import InputError
from emotide.listening import segmenter
from emotide.model import Model, is09, load_bundle
from emotide_training.cache import Array, code_version

# These describe a whole clip, as the papers do. A model's features describe its speech, as a device's do.
_WHOLE_CLIP = ("is09", "opensmile", "is13")
KINDS = (*_WHOLE_CLIP, "default")


def function(kind: str) -> Callable[[Array], Array]:
    """From 16 kHz samples to features; light to send to a worker, which loads the extractor once."""
    if kind not in KINDS and not Path(kind).is_file():
        raise InputError(f"{kind!r} is neither a bundle nor one of the feature sets {', '.join(KINDS)}")
    return functools.partial(_whole if kind in _WHOLE_CLIP else on_speech, kind)


def space(kind: str) -> str:
    """A name that changes whenever the features do."""
    if kind not in _WHOLE_CLIP:
        return speech_space(kind)
    if kind == "is09":
        return f"is09-{model(kind).space}"
    # openSMILE's version need not show every change in its output; a probe does.
    values = " ".join(f"{value:.2e}" for value in probe(kind))
    return f"{kind}-{hashlib.sha256(values.encode()).hexdigest()[:8]}"


def probe(kind: str) -> Array:
    """The features of a rising tone in noise."""
    seconds = np.arange(RATE) / RATE
    tone = 0.2 * np.sin(2 * np.pi * 150 * seconds**1.2) + np.random.default_rng(0).normal(0, 0.02, RATE)
    return function(kind)(tone.astype(np.float32))


def on_speech(name: str, samples: Array, extractor: str | None = None) -> Array:
    """What a device measures in a clip, with this model as it is or with another `extractor` in it."""
    return model(name, extractor).features(segmenter.trim(model(name), samples).clean)


def speech_space(name: str) -> str:
    trimming = code_version("emotide.listening", "emotide.model", "emotide.decode", "emotide.audio")
    trimming += model(name).manifest.hashes["speech.onnx"]
    return f"{model(name).space}-{hashlib.sha256(trimming.encode()).hexdigest()[:8]}"


def _whole(kind: str, samples: Array) -> Array:
    if kind == "is09":
        return is09(samples, RATE)
    if kind == "opensmile":
        return smile.is09(samples)
    return np.asarray(_is13()(samples.clip(-smile.FULL_SCALE, smile.FULL_SCALE), RATE), np.float32).ravel()


@functools.cache
def model(name: str, extractor: str | None = None) -> Model:
    """Loaded once in each worker."""
    bundle = load_bundle(name)
    manifest = msgspec.structs.replace(bundle.manifest, extractor=extractor or bundle.manifest.extractor)
    return Model(dataclasses.replace(bundle, manifest=manifest))


@functools.cache
def _is13() -> Any:
    try:
        import opensmile
    except ModuleNotFoundError:
        raise InputError("IS13 needs the [opensmile] extra: pip install '.[opensmile]'") from None
    return opensmile.Smile(opensmile.FeatureSet.IS13, opensmile.FeatureLevel.Functionals)
