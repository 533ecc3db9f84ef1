"""Audio files of any format, streamed as mono float32 at 16 kHz. A live agent never imports this."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from emotide.audio import Converter, Floats
from emotide.errors import InputError

# A name that looks like an address, or a playlist, must not reach the network.
_OPTIONS = {"protocol_whitelist": "file"}
# Each packet costs a trip through Python, and the search for a hidden codec more than decoding a short file.
_WAV_OPTIONS = {"max_size": "32768", "max_probe_packets": "1"}


def blocks(path: str | os.PathLike[str]) -> Iterator[Floats]:
    """About a second at a time, in constant memory. Raises InputError, naming the file."""
    try:
        yield from _blocks(Path(path))
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"cannot read {path} as audio: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"cannot read {path} as audio: {error}") from error


def read(path: str | os.PathLike[str]) -> Floats:
    """A whole file."""
    return np.concatenate(list(blocks(path)))


def _blocks(path: Path) -> Iterator[Floats]:
    options = _OPTIONS | (_WAV_OPTIONS if path.suffix.lower() == ".wav" else {})
    with av.open(f"file:{path}", options=options, metadata_errors="ignore") as file:
        if not file.streams.audio:
            raise InputError("it has no audio track")
        converter = Converter()
        # Joined recordings change their format midway.
        parts = itertools.groupby(file.decode(audio=0), lambda f: (f.rate, f.layout.name, f.format.name))
        for (rate, _, _), frames in parts:
            to_floats = av.AudioResampler(format="flt", frame_size=rate)
            for frame in itertools.chain(frames, [None]):
                for second in to_floats.resample(frame):
                    yield converter.convert(second.to_ndarray().reshape(second.samples, -1), rate)
        yield converter.flush()
