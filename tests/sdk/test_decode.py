"""Recordings as recorders and editors leave them: each must give the clean one's sound, at its time."""

import av
import numpy as np
import pytest
import soundfile

from emotide import audio, decode
from emotide.errors import InputError
from tests.voices import SAMPLE, read

RATE = 16_000
SPEECH = read(SAMPLE)[: 12 * RATE]
HALVES = np.split(SPEECH, 2)


def encode(path, codec, *tracks, dropped=()):
    """`dropped` lists the seconds that the stream lost."""
    with av.open(path, "w") as file:
        streams = [file.add_stream(codec, RATE, layout="mono") for _ in tracks]
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None].copy(), "flt", "mono")
            frame.rate, frame.pts = RATE, 0
            packets = [*stream.encode(frame), *stream.encode(None)]
            file.mux([one for one in packets if int((one.pts or 0) * one.time_base) not in dropped])
    return path.read_bytes()


def wav(path, samples, subtype="PCM_16"):
    soundfile.write(path, samples, RATE, subtype)
    return path.read_bytes()


def joined_mp3(path, between=b""):
    path.write_bytes(between.join([encode(path, "libmp3lame", half) for half in HALVES]))


def bad_packet(path):
    data = bytearray(encode(path, "aac", SPEECH))
    start = data.index(b"\xff\xf1", len(data) // 2)
    data[start + 7 : start + 40] = b"\xfe" * 33
    path.write_bytes(data)


def stale_header(path):
    data = wav(path, SPEECH)
    path.write_bytes(data[:40] + len(SPEECH).to_bytes(4, "little") + data[44:])


AWKWARD = {
    "inverted.wav": (lambda path: wav(path, np.c_[SPEECH, -SPEECH]), None),
    "opposite offsets.wav": (lambda path: wav(path, np.c_[SPEECH / 2 + 0.3, SPEECH / 2 - 0.3]), None),
    "second track.mkv": (lambda path: encode(path, "flac", 0 * HALVES[0], SPEECH), None),
    "a track each.mkv": (lambda path: encode(path, "flac", HALVES[0], np.r_[0 * HALVES[0], HALVES[1]]), None),
    "dropout.mkv": (lambda path: encode(path, "aac", SPEECH, dropped=(4, 5)), "2.0 s of sound are missing"),
    "joined.mp3": (joined_mp3, "skipped 1 packet"),
    "padded.mp3": (lambda path: joined_mp3(path, bytes(50_000)), "skipped 1 packet"),
    "bad packet.aac": (bad_packet, "skipped 1 packet"),
    "stale.wav": (stale_header, "too short a length"),
    "joined.wav": (lambda path: path.write_bytes(b"".join(wav(path, h) for h in HALVES)), "too short"),
}


def decoded(path):
    notes = []
    return np.concatenate(list(decode.blocks(path, notes.append))), notes


@pytest.mark.parametrize("name", AWKWARD)
def test_no_speech_is_lost_or_shifted_and_what_was_skipped_is_said(name, tmp_path):
    write, note = AWKWARD[name]
    write(tmp_path / name)
    samples, notes = decoded(tmp_path / name)
    assert [name in one and note in one for one in notes[:1]] == ([True] if note else [])
    assert len(samples) == pytest.approx(len(SPEECH), abs=0.25 * RATE)
    for start in RATE, 7 * RATE:
        piece = SPEECH[start : start + RATE]
        near = samples[start - RATE // 20 : start + RATE + RATE // 4]  # a join keeps its encoder's padding
        assert np.correlate(near, piece).max() > 0.4 * piece @ piece


def test_the_silence_frames_of_amr_keep_their_time(tmp_path):
    speech, comfort_noise, no_data = b"\x3c" + bytes(range(31)), b"\x44" + bytes(5), b"\x7c"  # 20 ms each
    second, pause = speech * 50, comfort_noise + no_data * 99
    (path := tmp_path / "call.amr").write_bytes(b"#!AMR\n" + pause + second + pause + second + pause)
    samples, notes = decoded(path)
    assert len(samples) == 8 * RATE
    assert [abs(part[800:-800]).max() > 1e-5 for part in np.split(samples, 8)] == [0, 0, 1, 0, 0, 1, 0, 0]
    assert "6.0 s" in notes[-1]


@pytest.mark.parametrize("tag", [b"LIST\x08\0\0\0INFO\xff\xff\xff\x7f", b"TAG" + b"\x7f" * 125])
def test_a_tag_after_a_wavs_sound_is_not_played(tag, tmp_path):
    (path := tmp_path / "tagged.wav").write_bytes(wav(path, SPEECH, "FLOAT") + tag)
    samples, notes = decoded(path)
    assert np.array_equal(samples, SPEECH) and not notes


def test_ogg_chained_at_two_rates_says_where_it_stops_and_what_to_do(tmp_path):
    path, links = tmp_path / "chained.ogg", []
    for rate in RATE, 2 * RATE:
        soundfile.write(path, HALVES[0], rate, "VORBIS")
        links.append(path.read_bytes())
    path.write_bytes(b"".join(links))
    with pytest.raises(InputError, match=r"past 6.0 s .* sample rate .* separate files"):
        decode.read(path)


@pytest.mark.parametrize("size", [7, 160, len(SPEECH)])
def test_a_stream_loses_an_inverted_channel_but_never_a_second_voice(size):
    first, second = SPEECH[RATE : 3 * RATE], SPEECH[6 * RATE : 8 * RATE]

    def converted(*channels):
        converter, frames = audio.Converter(), np.stack(channels, 1)
        return np.concatenate(
            [converter.convert(frames[at : at + size], RATE) for at in range(0, 32_000, size)]
        )

    assert converted(first, -first) == pytest.approx(first, abs=1e-6)
    assert converted(first, second)[1600:] == pytest.approx((first + second)[1600:] / 2, abs=1e-6)


def test_one_channel_is_read_alone_counting_through_the_tracks(tmp_path):
    wav(tmp_path / "stereo.wav", np.c_[HALVES[0], HALVES[1]], "FLOAT")
    encode(tmp_path / "tracks.mkv", "flac", *HALVES)
    for path in tmp_path.iterdir():
        for channel, half in enumerate(HALVES, 1):
            assert decode.read(path, channel=channel) == pytest.approx(half, abs=1e-4)
        for channel in 0, 3:
            with pytest.raises(InputError, match=f"{path.name}.* no channel {channel}.* 1 to 2"):
                decode.read(path, channel=channel)
