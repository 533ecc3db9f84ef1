import doctest
from concurrent.futures import ThreadPoolExecutor

import pytest

import emotide.model
import emotide.tracker
from tests.docs.manual import examples, shell
from tests.needs import eventually
from tests.virtual_microphone import VirtualMicrophone
from tests.voices import SAMPLE, read

EXAMPLES = examples("docs/sdk.md", "python")


def test_the_microphone_example_prints_what_it_hears(beside_a_recording):
    with VirtualMicrophone() as microphone, ThreadPoolExecutor(1) as reader:
        printed = reader.submit(
            shell, "python", beside_a_recording, typed="".join(EXAMPLES[:2]), **microphone.environment
        )
        eventually(lambda: microphone.listeners() or printed.done())
        microphone.play(read(SAMPLE)[:80_000])
        assert "'anger':" in printed.result()


def test_the_examples_run(beside_a_recording):
    exec("\n".join(code for code in EXAMPLES if "sounddevice" not in code), names := {})
    assert len(names["estimates"]) == 6
    (line,) = examples("docs/sdk.md", "sh")
    assert shell(line, beside_a_recording).count("recording.wav,") == 6
    assert (beside_a_recording / "timeline.png").exists()


@pytest.mark.parametrize("module", [emotide.model, emotide.tracker])
def test_the_examples_in_docstrings_hold(module):
    results = doctest.testmod(module)
    assert (results.failed, results.attempted > 0) == (0, True)
