import doctest

import pytest

import emotide.model
import emotide.tracker
from tests.docs.manual import examples, shell


def test_the_examples_run(beside_a_recording):
    exec("\n".join(examples("docs/sdk.md", "python")), names := {})
    assert len(names["estimates"]) == 6
    (line,) = examples("docs/sdk.md", "sh")
    assert shell(line, beside_a_recording).count("recording.wav,") == 6
    assert (beside_a_recording / "timeline.png").exists()


@pytest.mark.parametrize("module", [emotide.model, emotide.tracker])
def test_the_examples_in_docstrings_hold(module):
    results = doctest.testmod(module)
    assert (results.failed, results.attempted > 0) == (0, True)
