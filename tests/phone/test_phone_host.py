"""The bundle format as docs/bundle.md gives it holds on onnxruntime-web in Node."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from emotide.bundle import selftest
from emotide.model import Model, load_bundle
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


def test_another_host_accepts_and_refuses_the_same_signatures():
    assert node() == [case["expected"] for case in PUBLISHED["signing"]]


@pytest.mark.parametrize("name", ["is09", "default"])
def test_another_runtime_passes_the_bundles_test_vector(name, tmp_path):
    bundle = load_bundle(name)
    for file, data in bundle.parts.items():
        (tmp_path / file).write_bytes(data)
    found, test = node(tmp_path), bundle.manifest.test
    assert found.keys() == test.expected.keys() >= {"gradient", "voice"}
    for output, values in selftest.outputs(Model(bundle)):
        for wanted in (values, test.expected[output]):
            assert selftest.agrees(output, np.array(found[output]), np.array(wanted), test.tolerance), output
