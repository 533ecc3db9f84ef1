"""A host written from docs/bundle.md, on onnxruntime-web in Node, agrees with the SDK."""

import dataclasses
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from emotide import adaptation, decode
from emotide.bundle import selftest
from emotide.doubt import Quality
from emotide.listening import voice
from emotide.listening.segmenter import utterances
from emotide.model import Model, load_bundle
from emotide.state import Voice
from tests.agent.rig import SAMPLE
from tests.needs import program
from tests.phone import vectors

HERE = Path(__file__).parent
PUBLISHED = json.loads(vectors.PATH.read_text())


def node(*arguments):
    if not (HERE / "node_modules").is_dir():
        (pytest.fail if os.environ.get("EMOTIDE_NEED_PROGRAMS") else pytest.skip)(
            "needs npm install in tests/phone"
        )
    # Without V8's optimising compiler, which would spend longer on the runtime than the test does.
    command = [program("node"), "--liftoff-only", HERE / "run.js", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def assert_close(found, wanted, where=""):
    if isinstance(wanted, dict):
        assert found.keys() == wanted.keys(), where
        for key in wanted:
            assert_close(found[key], wanted[key], f"{where}/{key}")
    elif isinstance(wanted, list):
        assert_close(dict(enumerate(found)), dict(enumerate(wanted)), where)
    else:
        assert found == (pytest.approx(wanted, rel=1e-4, abs=0) if isinstance(wanted, float) else wanted), (
            where
        )


def test_the_published_vectors_and_constants_are_the_sdks():
    """After a deliberate change: python -m tests.phone.vectors"""
    assert_close(json.loads(vectors.text(vectors.build())), PUBLISHED)
    assert vectors.page() == vectors.PAGE.read_text()


def test_the_other_host_passes_every_vector():
    cases = {name: value for name, value in PUBLISHED.items() if isinstance(value, list)}
    assert_close(node(), {name: [case["expected"] for case in value] for name, value in cases.items()})


@pytest.mark.parametrize("name", ["is09", "default"])
def test_the_other_host_tracks_and_learns_as_python_does(name, tmp_path, monkeypatch):
    bundle = load_bundle(name)
    model, sound = Model(bundle), decode.read(SAMPLE)
    spoken, settings = list(utterances(model, sound)), bundle.manifest.adaptation
    features = np.array([model.features(each.samples) for each in spoken])
    chances = np.random.default_rng(0).random(
        (settings.iterations * settings.steps * settings.pairs, 5), "f4"
    )
    arrays = {"sound.f32": sound, "features.f32": features, "chances.f32": chances}
    for file, data in {**bundle.parts, **{file: each.tobytes() for file, each in arrays.items()}}.items():
        (tmp_path / file).write_bytes(data)
    classes, slots = (*model.classes, "calm"), [2, 0, len(model.classes), 2]  # one that training never saw
    found = node(tmp_path, json.dumps(slots))

    def differs(got, wanted):
        assert np.shape(got) == np.shape(wanted)
        return selftest.error(np.array(got), np.array(wanted))

    tolerance = bundle.manifest.test.tolerance
    assert found["test"].keys() == bundle.manifest.test.expected.keys() >= {"gradient", "voice"}
    for output, values in selftest.outputs(model):
        for wanted in (values, bundle.manifest.test.expected[output]):
            assert selftest.agrees(output, np.array(found["test"][output]), np.array(wanted), tolerance), (
                output
            )

    assert len(spoken) > len(slots)
    assert found["spans"] == [[each.start, each.end, each.speech] for each in spoken]
    assert (
        differs(found["quality"], [dataclasses.astuple(Quality.of(each.samples)) for each in spoken]) < 1e-3
    )
    assert selftest.agrees("features", np.array(found["features"]), features, tolerance)
    profile = np.frombuffer(voice.extend(model, Voice(), spoken[0]).packed, "<f4").reshape(
        -1, model.manifest.speaker.size
    )
    scores = [model.graph("speaker")(each.samples, profile)[1][0] for each in spoken]
    assert differs(found["scores"], scores) <= tolerance

    monkeypatch.setattr(np.random, "default_rng", lambda _: vectors.Chances(chances))
    labels, count = [classes[slot] for slot in slots], len(classes)
    taught = adaptation.adapt(model, features[: len(slots)], labels, classes=classes)
    untaught = adaptation.adapt(model, [], [], classes=classes).predict(features)
    assert differs(np.array(found["untaught"])[:, :count], untaught) < 1e-3
    wanted, unstepped = taught.predict(features), dataclasses.replace(taught, weights=model.weights)
    # Against what the steps themselves change, or it could hold without a single one.
    gap = differs(np.array(found["taught"])[:, :count], wanted)
    assert gap < min(1e-3, 0.1 * differs(unstepped.predict(features), wanted))
    assert differs(taught.predict(found["features"]), wanted) < 0.01
