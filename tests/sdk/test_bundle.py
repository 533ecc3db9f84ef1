import contextlib
import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emotide
from emotide import ModelError
from emotide.bundle.archive import MANIFEST, Bundle
from emotide.model import Model, load_bundle, locate

SHIPPED = load_bundle("is09")
# Small stand-ins for the graphs: reading checks only their hashes.
SMALL = Bundle.build(SHIPPED.manifest, {name: name.encode() for name in SHIPPED.parts})


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def with_manifest(**changes):
    return {**SMALL.parts, MANIFEST: json.dumps(json.loads(SMALL.parts[MANIFEST]) | changes).encode()}


@pytest.mark.parametrize("name", ["default", "is09"])
def test_a_shipped_model_passes_its_test_vector_and_credits_its_sources(name):
    bundle = load_bundle(name)
    Model(bundle).check()
    assert bundle.manifest.name == name
    assert {"CREMA-D", "Silero VAD 6.2.3"} <= {notice.work for notice in bundle.manifest.notices}
    assert not any(b"site-packages" in data for data in bundle.parts.values())


def test_a_bundle_loads_by_its_path():
    assert emotide.load_model(str(locate("is09"))).id == emotide.load_model(locate("is09")).id == SHIPPED.id


def test_an_unknown_model_is_answered_with_the_shipped_ones():
    with pytest.raises(ModelError, match="default, is09"):
        emotide.load_model("is9")


def test_other_weights_fail_the_test_vector():
    weights = np.frombuffer(SHIPPED.parts["weights.f32"], "<f4") * 0.5
    with pytest.raises(ModelError, match="fails its test vector"):
        Model(Bundle.build(SHIPPED.manifest, {**SHIPPED.parts, "weights.f32": weights.tobytes()})).check()


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({**SMALL.parts, "step.onnx": b"other"}, "step.onnx does not match its hash"),
        ({**SMALL.parts, "../step.onnx": b""}, "unexpected member"),
        ({**SMALL.parts, "step.onnx": bytes(65 << 20)}, "more than 64 MB"),
        ({name: data for name, data in SMALL.parts.items() if name != "step.onnx"}, "lacks.*step.onnx"),
        ({}, "manifest.json is missing"),
        (with_manifest(format=3), "format 3.*upgrade"),
        (with_manifest(classes=["anger"]), "classes"),
        (with_manifest(classes=["anger", "anger"]), "repeat a name"),
        (with_manifest(classes=["anger", "x" * 65]), "classes"),
    ],
    ids=["hash", "path", "size", "part", "empty", "format", "one class", "a class twice", "a long class"],
)
def test_a_bad_bundle_is_refused_with_its_cause(parts, cause):
    with pytest.raises(ModelError, match=cause):
        Bundle.read(zipped(parts))


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(-900, 400), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_archive_is_refused_or_unchanged(damage):
    data = bytearray(SMALL.to_bytes())
    for at, value in damage:
        data[at] = value
    with contextlib.suppress(ModelError):
        assert Bundle.read(bytes(data)) == SMALL


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.sampled_from(sorted(json.loads(SMALL.parts[MANIFEST]))),
    st.recursive(
        st.none() | st.floats() | st.integers() | st.text(),
        lambda x: st.lists(x) | st.dictionaries(st.text(), x),
        max_leaves=4,
    ),
)
def test_any_manifest_is_refused_or_usable(key, value):
    with contextlib.suppress(ModelError):
        manifest = Bundle.from_parts(with_manifest(**{key: value})).manifest
        assert manifest.format == 2
        assert len(set(manifest.classes)) == len(manifest.classes) >= 2
