"""A live microphone that names its faults and comes back from them."""

import logging
import math
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import IO

import numpy as np

from emotide_agent.audio import capture
from emotide_agent.source import Gap, Sound

log = logging.getLogger(__name__)

# All in seconds. A retry and a start together stay under the 10 s in which listening resumes.
RETRY = 3.0
START = 8.0  # allowed for the first block
STALL = 3.0  # allowed between blocks, and as their lag behind the clock
MUTED = 3.0  # of exact zeros, from a microphone that has never given sound
LATELY = 3600.0  # of exact zeros by day, from one that has: a noise gate gives them in every lull
REOPEN = 6.0  # of exact zeros: sound servers move an unplugged microphone's stream to a silent dummy
REOPEN_GATED = 60.0  # the same, once zeros have ended by themselves; each opening costs battery
BACKLOG = 30.0  # of audio held while the agent is busy


class _Stream:
    """One opening of the microphone, in a process of its own."""

    def __init__(self, device: str | None, now: Callable[[], float]) -> None:
        # -P keeps the script's folder off the path, where the agent's modules would hide others.
        command = [sys.executable, "-P", capture.__file__, device or ""]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self.blocks: queue.SimpleQueue[Sound | str] = queue.SimpleQueue()
        self.opened = now()
        self.since = -math.inf  # what it heard before this time, another stream has given
        self.working = False  # it has given a block
        self.zeros = 0.0  # seconds of them, since its last sound
        arguments = (self._process.stdout, self, now)
        threading.Thread(target=_relay, args=arguments, name="microphone", daemon=True).start()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        assert self._process.stdin is not None
        self._process.stdin.close()


class Microphone:
    """`now` gives monotonic seconds; `device` is an input's index or part of its name, or None."""

    live = True

    def __init__(self, now: Callable[[], float], device: str | None = None) -> None:
        self.daytime: Callable[[], bool] = lambda: True  # nobody is expected to make a sound at night
        self._now = now
        self._device = device
        self._stream: _Stream | None = None
        self._spare: _Stream | None = None  # opens beside a silent stream, so that no word falls between
        self._fault: str | None = "starting"
        self._deadline = 0.0  # for the next block or, with no stream, the next try
        self._last: Sound | None = None
        self._heard = self._gated = False  # whether it has given sound; and sound after long zeros
        self._silent = 0.0  # seconds of zeros that count towards "muted"
        self._settled = 0.0  # when it last gave sound, or was last opened

    def read(self) -> Sound | Gap:
        if self._stream is None and self._now() >= self._deadline:
            self._stream = self._open()
            self._deadline = self._now() + START
        if self._stream is None:
            time.sleep(1)
            return self._gap()
        asked = self._now()
        try:
            block = self._stream.blocks.get(timeout=1)
        except queue.Empty:
            if self._now() > self._deadline:
                # Having overslept, it was this process that stood still.
                self._fail("overflow" if self._now() - asked > STALL else "stalled", wait=0)
            elif self._fault is None and self._last is not None:
                return replace(self._last, samples=self._last.samples[:0])  # late, but not yet lost
            return self._gap()
        if isinstance(block, str):
            self._fail(block, wait=0 if block == "overflow" else RETRY)
            return self._gap()
        if (repeated := self._stream.since - block.start) > 0:
            block = replace(block, samples=block.samples[round(repeated * block.rate) :])
        self._deadline, self._last = self._now() + STALL, block
        self._weigh(block, self._stream)
        if self._muted:
            self._name("muted")
            return Gap(block.start, block.end, "muted")
        self._fault = None
        return block

    def rest(self) -> Gap:
        self.close()
        time.sleep(0.5)
        self._fault, self._deadline = "starting", 0.0
        return self._gap()

    def close(self) -> None:
        self._drop_spare()
        if self._stream is not None:
            self._stream.close()
            self._stream = None

    @property
    def _muted(self) -> bool:
        return self._silent > (LATELY if self._heard else MUTED)

    def _weigh(self, block: Sound, stream: _Stream) -> None:
        if block.samples.any():
            self._heard, self._gated = True, self._gated or stream.zeros > MUTED
            self._silent, self._settled, stream.zeros = 0.0, block.end, 0.0
            self._drop_spare()
            return
        stream.zeros += block.end - block.start
        if not self._heard or self.daytime():
            self._silent += block.end - block.start
        if self._spare is None:
            if block.end - self._settled > (REOPEN_GATED if self._gated else REOPEN):
                self._spare = self._open()
        elif not self._spare.blocks.empty() or block.end - self._spare.opened > START:
            self._hand_over(stream, self._spare, block.end)

    def _hand_over(self, old: _Stream, new: _Stream, at: float) -> None:
        if new.working:
            self._stream, self._spare, new.since = new, old, at
        elif self._muted:  # a device that opens only once at a time must be closed first
            self._fail("muted", wait=0)
        self._drop_spare()

    def _drop_spare(self) -> None:
        if self._spare is not None:
            self._spare.close()
            self._spare = None

    def _open(self) -> _Stream:
        self._settled = self._now()
        return _Stream(self._device, self._now)

    def _gap(self) -> Gap:
        now = self._now()
        return Gap(now - 1, now, self._fault)

    def _fail(self, cause: str, *, wait: float) -> None:
        self.close()
        self._name(cause)
        self._deadline = self._now() + wait

    def _name(self, cause: str) -> None:
        fault = cause.partition(":")[0]
        if fault != self._fault:
            log.warning("microphone %s", cause)
        self._fault = fault


def _relay(pipe: IO[bytes], stream: _Stream, now: Callable[[], float]) -> None:
    """Date each block as it arrives, and end with the name of a fault."""
    blocks, end = stream.blocks, None
    with pipe:
        while len(header := pipe.read(capture.HEADER.size)) == capture.HEADER.size:
            rate, channels, size = capture.HEADER.unpack(header)
            if len(data := pipe.read(size)) < size:
                break
            if rate == 0:
                return blocks.put(data.decode())
            samples = np.frombuffer(data, np.int16).reshape(-1, channels)
            arrived = now()
            due = arrived if end is None else min(arrived, end + len(samples) / rate)
            # Not every driver reports an overflow, but lost audio always falls behind the clock.
            if arrived - due > STALL or blocks.qsize() * capture.BLOCK_SECONDS > BACKLOG:
                return blocks.put("overflow")
            end = due + 0.01 * (arrived - due)  # follows a sound card whose crystal runs slow
            stream.working = True
            blocks.put(Sound(samples, rate, end))
    blocks.put("unplugged")
