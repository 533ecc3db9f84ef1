"""Real agents on virtual microphones. They listen in real time, so all the cases run at once."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import psutil
import pytest

from tests.agent.rig import EAGER, Device, sentences
from tests.needs import eventually, program
from tests.virtual_microphone import VirtualMicrophone


def absent(microphone, process):
    return lambda: None, microphone.plug


def unplugged(microphone, process):
    return microphone.unplug, microphone.plug


def stalled(microphone, process):
    return microphone.stall, microphone.unstall


def muted(microphone, process):
    """From the start: zeros that follow sound could be a noise gate's."""
    return lambda: None, microphone.unmute


def overflow(microphone, process):
    """The agent is kept off the processor until the audio has overrun every buffer."""

    def starve():
        process.send_signal(signal.SIGSTOP)
        time.sleep(4.5)
        process.send_signal(signal.SIGCONT)

    return starve, lambda: None


def crashed(microphone, process):
    """PortAudio aborts."""
    return lambda: psutil.Process(process.pid).children()[0].kill(), lambda: None


FAULTS = {absent: "absent", unplugged: "unplugged", stalled: "stalled", muted: "muted"}
FAULTS |= {overflow: "overflow", crashed: "unplugged"}


def listening(device):
    return device.page("state")["fault"] is None


def spans(device, state):
    return [span for span in device.rows("coverage") if span.state == state]


def suffer(device, fault):
    with VirtualMicrophone() as microphone:
        if fault is absent:
            microphone.unplug()
        if fault is muted:
            microphone.mute()
        with device.process(microphone.environment) as process:
            begin, end = fault(microphone, process)
            if fault not in (absent, muted):
                eventually(lambda: device.rows("coverage") and listening(device))
            broke = time.time()
            begin()
            if fault is not overflow:
                eventually(lambda: (health := device.health()) and FAULTS[fault] in (health.problem or ""))
            end()
            returned = time.time()
            eventually(
                lambda: spans(device, "microphone")[-1:] and spans(device, "microphone")[-1].end > broke
            )
            eventually(lambda: listening(device))
            spoke = time.time()
            microphone.play(sentences()[0])
            eventually(lambda: device.rows("estimates"))
            eventually(lambda: any(span.end > spoke for span in spans(device, "listening")))
    return device, broke, returned, spoke


# PulseAudio converts to any format, and ALSA's plug-ins that restrict one hang on top of it. So the
# refusals are brought about here, by asking PortAudio for the impossible; the capture itself is real.
ONLY_48K_STEREO = """
import sys
if "capture.py" in " ".join(sys.orig_argv):
    import sounddevice
    real = sounddevice.RawInputStream
    sounddevice.RawInputStream = lambda *a: real(*a[:3], 2 if (a[0], a[3]) == (48_000, 2) else 999, *a[4:])
"""


def hear_at_48k(device, folder):
    (folder / "sitecustomize.py").write_text(ONLY_48K_STEREO)
    with (
        VirtualMicrophone() as microphone,
        device.process(microphone.environment | {"PYTHONPATH": str(folder)}),
    ):
        eventually(lambda: microphone.listeners() and listening(device))
        formats = microphone.listeners()
        microphone.play(sentences()[0])
        return formats, eventually(lambda: device.rows("estimates"))


def speak_through_a_gate(device):
    """Chosen by its index, too. The lull outlasts a reopening."""
    with (
        VirtualMicrophone(room=None) as microphone,
        device.process(microphone.environment, "--microphone", "0"),
    ):
        eventually(microphone.listeners)
        microphone.play(sentences()[0])
        spoke = time.time()
        eventually(lambda: device.page("state")["question"])
        again = time.time()
        microphone.play(sentences()[1])
        eventually(lambda: device.rows("estimates")[1:])
    return device, spoke, again


@pytest.fixture(scope="module")
def runs(served, tmp_path_factory):
    program("pulseaudio")
    sentences()

    def device(**settings):
        return Device(served.hub, tmp_path_factory.mktemp("state"), sync_seconds=1, **settings)

    with ThreadPoolExecutor(len(FAULTS) + 2) as pool:
        yield {fault: pool.submit(suffer, device(), fault) for fault in FAULTS} | {
            "48k": pool.submit(hear_at_48k, device(), tmp_path_factory.mktemp("site")),
            "gate": pool.submit(speak_through_a_gate, device(prompts=replace(EAGER, lull_seconds=12))),
        }


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_recorded_as_a_gap_and_listening_resumes_within_ten_seconds(runs, fault):
    device, broke, returned, spoke = runs[fault].result()
    gaps = [span for span in spans(device, "microphone") if span.end > broke]
    assert FAULTS[fault] in {span.reason for span in gaps}
    assert gaps[-1].end < returned + 10
    if fault is not overflow:  # a starved agent was, in part, off
        assert all(abs(b.start - a.end) < 1.5 for a, b in pairwise(device.rows("coverage")))
    assert abs(device.rows("estimates")[0].start - spoke) < 4


def test_a_microphone_that_offers_only_48_khz_stereo_is_heard(runs):
    formats, estimates = runs["48k"].result()
    assert "2ch 48000Hz" in formats[0]
    assert abs(estimates[0].end - estimates[0].start - (len(sentences()[0]) / 16_000 - 0.5)) < 0.4


def test_a_wearer_whose_microphone_has_a_noise_gate_is_asked_after_the_lull(runs):
    device, spoke, again = runs["gate"].result()
    assert not [span for span in spans(device, "microphone") if span.end > spoke]
    assert abs(device.rows("estimates")[1].start - again) < 4
