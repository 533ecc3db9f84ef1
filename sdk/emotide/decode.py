"""Audio files of any format, streamed as mono float32 at 16 kHz. A live agent never imports this."""

import itertools
import logging
import os
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from emotide.audio import RATE, Converter, Floats, Mixer
from emotide.errors import InputError

log = logging.getLogger(__name__)

# A name that looks like an address, or a playlist, must not reach the network.
_OPTIONS = {"protocol_whitelist": "file"}
# Each packet costs a trip through Python, and the search for a hidden codec more than decoding a short file.
_WAV_OPTIONS = {"max_size": "32768", "max_probe_packets": "1"}
JITTER = 0.1  # seconds by which timestamps stray with no sound missing
LONGEST_HOLE = 6 * 3600  # seconds; a longer leap is a change of clock

Notify = Callable[[str], object]


def blocks(
    path: str | os.PathLike[str], notify: Notify = log.warning, *, channel: int | None = None
) -> Iterator[Floats]:
    """About a second at a time, in constant memory. Raises InputError, naming the file.

    All tracks are mixed, unless one `channel` is asked for, counting from 1 through the tracks. Sound that is
    missing becomes silence, so that what follows keeps its time, and `notify` is told.
    """
    try:
        yield from _blocks(Path(path), lambda note: notify(f"{path}: {note}"), channel)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"cannot read {path} as audio: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"cannot read {path} as audio: {error}") from error


def read(path: str | os.PathLike[str], *, channel: int | None = None) -> Floats:
    """A whole file."""
    return np.concatenate(list(blocks(path, channel=channel)))


def seconds(path: str | os.PathLike[str]) -> float | None:
    """The length that a file states, which may be wrong."""
    with suppress(av.FFmpegError, OSError, ValueError), _open(Path(path), _OPTIONS) as file:
        return file.duration / av.time_base if file.duration else None
    return None


def _open(path: Path, options: dict[str, str]) -> InputContainer:
    return av.open(f"file:{path}", options=options, metadata_errors="ignore")


def _blocks(path: Path, notify: Notify, channel: int | None) -> Iterator[Floats]:
    options = _OPTIONS | (_WAV_OPTIONS if path.suffix.lower() == ".wav" else {})
    if path.is_file() and _outruns_its_header(path):
        options |= {"ignore_length": "1"}
        notify("its header gives too short a length, so it is read to the end of the file")
    with ExitStack() as stack:

        def opened() -> InputContainer:
            return stack.enter_context(_open(path, options))

        file = opened()
        known = [n for n, stream in enumerate(file.streams.audio) if stream.codec_context is not None]
        if not known:
            raise InputError("it has no audio track in a known format")
        if channel is not None:
            places = [(n, c) for n in known for c in range(file.streams.audio[n].channels)]
            if not 1 <= channel <= len(places):
                raise InputError(f"it has no channel {channel}: its channels count from 1 to {len(places)}")
            number, column = places[channel - 1]
            yield from _track(file, number, notify, slice(column, column + 1))
            return
        first, *others = known if path.is_file() else known[:1]  # a pipe opens only once
        if skipped := len(file.streams.audio) - 1 - len(others):
            notify(f"skipped {skipped} of its {len(file.streams.audio)} audio tracks, which cannot be read")
        # A reader for each track, since one reader would have to hold whatever lies between their packets.
        tracks = [_track(file, first, notify), *(_track(opened(), number, notify) for number in others)]
        yield from _mixed(tracks) if others else tracks[0]


def _outruns_its_header(path: Path) -> bool:
    """Whether more sound follows a WAV's stated data. FFmpeg's `ignore_length` would play tags as well."""
    with path.open("rb") as file:
        if not re.fullmatch(rb"(?s)RIFF....WAVE", file.read(12)):
            return False
        name = b""
        while name != b"data" and len(header := file.read(8)) == 8:
            name, size = struct.unpack("<4sI", header)
            file.seek(size + (size % 2 if name != b"data" else 0), os.SEEK_CUR)
        rest = file.read(9)
    # A tag, or a chunk other than a joined file's: a name, and a size under 16 MiB.
    return len(rest) == 9 and not re.match(rb"(?s).?(ID3|TAG|APETAGEX|(?!RIFF)[\w ]{4}...\0)", rest)


def _track(
    file: InputContainer, number: int, notify: Notify, channels: slice = slice(None)
) -> Iterator[Floats]:
    converter = Converter()
    # Joined recordings change their format midway.
    parts = itertools.groupby(_frames(file, number, notify), lambda f: (f.rate, f.layout.name, f.format.name))
    for (rate, _, _), frames in parts:
        to_floats = av.AudioResampler(format="flt", frame_size=rate)
        for frame in itertools.chain(frames, [None]):
            for second in to_floats.resample(frame):
                samples = second.to_ndarray().reshape(second.samples, -1)[:, channels]
                if not samples.shape[1]:
                    raise InputError("the channel is missing from a part of it")
                yield converter.convert(samples, rate)
    yield converter.flush()


def _frames(file: InputContainer, number: int, notify: Notify) -> Iterator[av.AudioFrame]:
    """A track's frames, with silence wherever their timestamps show that sound is missing."""
    due = (file.start_time or 0) / av.time_base  # the timestamp that the next frame should have
    position = missing = refused_until = 0.0
    refusals, refusal, slack, frame = 0, None, JITTER, None
    try:
        for packet in file.demux(file.streams.audio[number]):
            try:
                frames = packet.decode()
            except av.FFmpegError as error:  # damage, padding, or the comfort noise of AMR
                refusals, refusal, slack = refusals + 1, error, 0.002
                refused_until = float(((packet.pts or 0) + (packet.duration or 0)) * (packet.time_base or 0))
                continue
            for frame in frames:
                hole = 0.0 if frame.time is None else frame.time - due
                if slack < hole <= LONGEST_HOLE:
                    yield from _silence(hole, frame)
                    position, missing = position + hole, missing + hole
                elif hole > LONGEST_HOLE:
                    notify(f"its timestamps leap by {hole / 3600:,.0f} hours at {position:.1f} s; ignored")
                seconds = frame.samples / frame.rate
                due += seconds + (hole if abs(hole) > slack else 0)
                position, slack, frame.pts = position + seconds, JITTER, None
                yield frame
    except av.FFmpegError as error:
        raise InputError(
            f"it cannot be followed past {position:.1f} s ({error.strerror}). If it was joined from "
            "recordings that differ in sample rate or channels, give those as separate files"
        ) from error
    if refusal:
        if frame is None:
            raise refusal
        if slack < (hole := refused_until - due) <= LONGEST_HOLE:
            yield from _silence(hole, frame)
            missing += hole
        notify(f"skipped {refusals:,} packet{'s' * (refusals > 1)} that could not be decoded")
    if missing > JITTER:
        notify(f"{missing:.1f} s of sound are missing, and count as silence")


def _silence(seconds: float, like: av.AudioFrame) -> Iterator[av.AudioFrame]:
    for left in range(round(seconds * like.rate), 0, -like.rate):
        frame = av.AudioFrame(like.format.name, like.layout.name, min(left, like.rate))
        frame.rate = like.rate
        for plane in frame.planes:
            plane.update((b"\x80" if like.format.bytes == 1 else b"\0") * plane.buffer_size)
        yield frame


def _mixed(tracks: Sequence[Iterator[Floats]]) -> Iterator[Floats]:
    mixer = Mixer()
    for seconds in itertools.zip_longest(*map(_by_second, tracks), fillvalue=np.empty(0, np.float32)):
        longest = max(map(len, seconds))
        yield mixer.mono(np.stack([np.pad(one, (0, longest - len(one))) for one in seconds], 1))


def _by_second(track: Iterator[Floats]) -> Iterator[Floats]:
    held = np.empty(0, np.float32)
    for block in track:
        held = np.concatenate([held, block])
        while len(held) > RATE:
            yield held[:RATE]
            held = held[RATE:]
    yield held
