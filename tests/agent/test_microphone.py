"""Which input is opened, and when zeros are a fault: hours of them, on a clock that the test moves."""

import queue

import numpy as np
import pytest

from emotide.prompts import PromptSettings
from emotide_agent import service
from emotide_agent.audio import microphone
from emotide_agent.audio.capture import choose
from emotide_agent.source import Gap, Sound

RATE = 10


class Room:
    """Stands in for the capturing processes. Every open one hears each second."""

    def __init__(self, monkeypatch, *, exclusive=False):
        self.now, self.open, self.openings = 0.0, [], 0
        room = self

        class Stream(microphone._Stream):
            def __init__(self, device, now):
                self.blocks, self.opened, self.since, self.zeros = queue.SimpleQueue(), now(), 0.0, 0.0
                self.working = not (exclusive and room.open)
                self.blocks.put(Sound(np.zeros(RATE), RATE, now()) if self.working else "absent: busy")
                room.open.append(self)
                room.openings += 1

            def close(self):
                room.open.remove(self)

        monkeypatch.setattr(microphone, "_Stream", Stream)
        self.microphone = microphone.Microphone(lambda: self.now)
        self.microphone.read()

    def hear(self, seconds, level=0):
        heard = []
        for _ in range(seconds):
            self.now += 1
            for stream in self.open:
                stream.blocks.put(Sound(np.full(RATE, level), RATE, self.now))
            heard.append(self.microphone.read())
            while self.open and not self.open[0].blocks.empty():
                heard.append(self.microphone.read())
        return heard


def faults(heard):
    return {one.fault for one in heard if isinstance(one, Gap)}


@pytest.mark.parametrize("exclusive", [False, True])
def test_zeros_after_sound_are_a_lull_heard_once_and_whole_until_an_hour_has_passed(monkeypatch, exclusive):
    room = Room(monkeypatch, exclusive=exclusive)
    room.hear(1, level=1)
    lull = room.hear(3_600)
    assert not faults(lull)
    assert sum(len(one.samples) for one in lull) == 3_600 * RATE
    assert faults(room.hear(20)) == {"muted"}
    assert isinstance(room.hear(2, level=1)[-1], Sound)


def test_a_silent_night_is_no_fault_unless_there_was_never_any_sound(monkeypatch):
    room = Room(monkeypatch)
    room.microphone.daytime = lambda: False
    assert faults(room.hear(4)) == {"muted"}
    room.hear(1, level=1)
    before = room.openings
    assert not faults(room.hear(8 * 3_600))
    assert 400 < room.openings - before <= 480  # a known gate is reopened once a minute


def test_night_is_the_studys_quiet_hours(enrolled):
    with enrolled(prompts=PromptSettings(quiet_from=21, quiet_until=8)).running(online=False) as device:
        awake = set()
        for _ in range(24):
            device.wait(3_600)
            if service.daytime(device.agent):
                awake.add(device.agent.core.time.local(device.agent.core.time.now()).hour)
    assert awake == set(range(8, 21))


APIS = ["MME", "Windows DirectSound", "Windows WASAPI"]
WINDOWS = [
    {"name": name, "hostapi": api, "max_input_channels": int("Speakers" not in name)}
    for api in range(3)
    for name in ("Microphone (USB Audio)", "Microphone (HD Webcam C920)", "Speakers (USB Audio)")
]


@pytest.mark.parametrize(
    ("wanted", "index"),
    [("0", 0), ("4", 4), ("usb", 0), ("Microphone (USB Audio)", 0), ("USB wasapi", 6), ("920", 1)],
)
def test_an_input_is_chosen_by_index_or_by_a_name_that_each_host_api_repeats(wanted, index):
    assert choose(wanted, WINDOWS, APIS, 0) == index


@pytest.mark.parametrize(("wanted", "cause"), [("Micro", "several inputs"), ("Speakers", "no input")])
def test_a_name_that_fits_no_one_input_is_told_the_choices(wanted, cause):
    with pytest.raises(ValueError, match=rf"{cause} .* 0 Microphone \(USB Audio\), MME; 1 "):
        choose(wanted, WINDOWS, APIS, 0)
