"""Runs a new model's trial in a process of its own, within limits, so that the worst it can do is fail."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import msgspec
import psutil

from emotide.errors import ModelError
from emotide.io import memory
from emotide_agent.updates import trial
from emotide_agent.updates.trial import MEMORY, TrialRequest, TrialResult

CPU_SECONDS = 60.0
SECONDS = 600.0  # by the clock: far more, so that a busy device refuses no good model
WATCH = 0.01  # seconds between looks


def probe(request: TrialRequest, cancelled: threading.Event) -> TrialResult:
    """Raises ModelError with the reason."""
    # -P: no module is taken from the folder in which the agent happens to run.
    command = [sys.executable, "-P", "-m", trial.__name__]
    # The threshold has glibc hand back each large block as it is freed.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    memory.give_back()
    process = subprocess.Popen(command, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
    with process, ThreadPoolExecutor(1) as helper:
        output = helper.submit(_converse, process, msgspec.json.encode(request) + b"\n")
        try:
            _watch(process, cancelled)
        finally:
            process.kill()
    if process.returncode:
        raise ModelError(f"its test crashed, with status {process.returncode}")
    result = msgspec.json.decode(output.result(), type=TrialResult)
    if result.failure is not None:
        raise ModelError(result.failure)
    return result


def _converse(process: subprocess.Popen[bytes], message: bytes) -> bytes:
    """Leaves standard input open: the trial ends when that closes, as it does if the agent is killed."""
    assert process.stdin and process.stdout
    rest = memoryview(message)
    with suppress(OSError):
        while rest:
            rest = rest[process.stdin.write(rest) :]
    return process.stdout.read()


def _watch(process: subprocess.Popen[bytes], cancelled: threading.Event) -> None:
    watched, deadline = psutil.Process(process.pid), time.monotonic() + SECONDS
    while process.poll() is None and not cancelled.wait(WATCH):
        with suppress(psutil.Error):  # it has just ended
            # On Windows a virtual environment's python is a launcher, and the trial its child.
            family = [watched, *(watched.children() if sys.platform == "win32" else ())]
            if sum(member.memory_info().rss for member in family) > MEMORY:
                raise ModelError(f"its test took over {MEMORY >> 20} MB of memory")
            if sum(sum(member.cpu_times()[:2]) for member in family) > CPU_SECONDS:
                raise ModelError(f"its test did not finish in {CPU_SECONDS:g} s of processor time")
        if time.monotonic() > deadline:
            raise ModelError(f"its test did not finish in {SECONDS:g} s")
