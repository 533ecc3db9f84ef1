"""The microphone's own process: PortAudio's blocks on standard output, until standard input closes.

PortAudio hangs on a stalled device, can abort on an unplugged one, and lists devices only as it starts.
A process that can be killed and started again copes with all three. It loads no numpy, to stay small.
"""

import os
import re
import struct
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import Any

HEADER = struct.Struct("<III")  # rate in Hz, channels, bytes to follow; rate 0: the bytes name a fault
BLOCK_SECONDS = 0.4
# What the model wants, then what microphones that refuse it offer.
FORMATS = [(rate, channels) for rate in (16_000, 48_000, 44_100, 32_000) for channels in (1, 2)]


def _send(rate: int, channels: int, data: bytes) -> None:
    sys.stdout.buffer.write(HEADER.pack(rate, channels, len(data)) + data)
    sys.stdout.buffer.flush()


def choose(wanted: str, devices: Sequence[Mapping[str, Any]], apis: Sequence[str], usual_api: int) -> int:
    """An input's index, from that index or from words of its name and host API, as sounddevice lists them."""
    inputs = {index: device for index, device in enumerate(devices) if device["max_input_channels"]}
    if wanted.isdecimal() and int(wanted) in inputs:
        return int(wanted)
    wanted = wanted.casefold()
    names = {index: f"{device['name']}, {apis[device['hostapi']]}" for index, device in inputs.items()}
    pattern = ".*".join(map(re.escape, wanted.split()))
    found = [
        index for index in inputs if wanted in (names[index].casefold(), inputs[index]["name"].casefold())
    ]
    found = found or [index for index in inputs if re.search(pattern, names[index].casefold())]
    # Windows lists each microphone once under each host API.
    api = min(
        (inputs[index]["hostapi"] for index in found), key=lambda api: (api != usual_api, api), default=0
    )
    found = [index for index in found if inputs[index]["hostapi"] == api]
    if len(found) != 1:
        choices = "; ".join(f"{index} {names[index]}" for index in found or inputs) or "none"
        raise ValueError(
            f"{'several inputs match' if found else 'no input matches'} {wanted!r}. To choose from: {choices}"
        )
    return found[0]


def _open(wanted: str | None) -> Any:
    import sounddevice

    device = None
    if wanted:
        apis = [api["name"] for api in sounddevice.query_hostapis()]
        device = choose(wanted, sounddevice.query_devices(), apis, sounddevice.default.hostapi)
    for rate, channels in FORMATS:
        try:
            frames = int(rate * BLOCK_SECONDS)
            return sounddevice.RawInputStream(rate, frames, device, channels, "int16", BLOCK_SECONDS)
        except sounddevice.PortAudioError as error:
            refusal = error
    raise refusal


def _capture(device: str | None) -> None:
    try:
        stream = _open(device)
        stream.start()
    except Exception as error:
        return _send(0, 0, f"absent: {error}".encode())
    while True:
        data, overflowed = stream.read(stream.blocksize)
        if overflowed:
            return _send(0, 0, b"overflow")
        _send(int(stream.samplerate), stream.channels, bytes(data))


def _leave_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    try:
        _capture(sys.argv[1] or None)
    finally:
        os._exit(0)  # closing a broken stream can hang
