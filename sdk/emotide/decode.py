"""Audio files of any format, streamed as mono float32 at 16 kHz. A live agent never imports this."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from emotide.audio import Converter, Floats
from emotide.errors import InputError

_OPTIONS = {
    "protocol_whitelist": "file",  # a name that looks like an address, or a playlist, reaches no network
    "max_size": "65536",  # bytes in a packet of WAV; each packet costs a round trip through Python
}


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
    with av.open(f"file:{path}", options=dict(_OPTIONS), metadata_errors="ignore") as file:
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
