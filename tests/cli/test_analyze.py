import csv
import io
import json
import shutil
import sys
from pathlib import Path

import av
import msgspec
import numpy as np
import pytest
import soundfile
import soxr

from emotide.bundle.archive import Bundle
from emotide.measures import MEASURES
from emotide_cli.analysis import files, listener, progress
from emotide_cli.main import main
from tests import praat
from tests.release.bundles import changed, shipped
from tests.voices import OTHER_VOICE, SAMPLE, read, sentences

CLASSES = ["anger", "happiness", "sadness", "neutral"]
SPEECH = read(SAMPLE)[: 9 * 16_000]


def analyze(capsys, *arguments):
    status = main(["analyze", *map(str, arguments), "--format", "jsonl"])
    out, err = capsys.readouterr()
    return status, [json.loads(line) for line in out.splitlines()], err


def encode(path, codec, rate, layout):
    samples = soxr.resample(SPEECH, 16_000, rate)
    planes = np.stack([samples] * (2 if layout == "stereo" else 1))
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, rate, layout=layout)
        stream.bit_rate = 96_000
        frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
        frame.rate = rate
        file.mux(stream.encode(frame))
        file.mux(stream.encode(None))


def with_latin_1_title(path):
    with soundfile.SoundFile(path, "w", 16_000, 1) as file:
        file.title = "cafe"
        file.write(SPEECH)
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9", 1))


WRITERS = {
    "tagged.wav": with_latin_1_title,
    "16.wav": lambda path: encode(path, "pcm_s16le", 44_100, "stereo"),
    "24.wav": lambda path: soundfile.write(path, SPEECH, 16_000, "PCM_24"),
    "32.wav": lambda path: soundfile.write(path, SPEECH, 16_000, "PCM_32"),
    "six channels.wav": lambda path: soundfile.write(path, np.tile(SPEECH[:, None], 6), 16_000),
    "a.flac": lambda path: encode(path, "flac", 48_000, "mono"),
    "a.mp3": lambda path: encode(path, "libmp3lame", 44_100, "stereo"),
    "a.ogg": lambda path: soundfile.write(path, SPEECH, 16_000, "VORBIS"),
    "a.opus": lambda path: encode(path, "libopus", 48_000, "mono"),
    "phone.m4a": lambda path: encode(path, "aac", 44_100, "mono"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_same_speech_gives_the_same_result_in_every_format(name, tmp_path, capsys):
    soundfile.write(tmp_path / "float.wav", SPEECH, 16_000, "FLOAT")
    WRITERS[name](tmp_path / name)
    status, rows, _ = analyze(capsys, tmp_path / "float.wav", tmp_path / name)
    assert (status, len(rows)) == (0, 4)
    for plain, other in zip(rows[:2], rows[2:], strict=True):
        assert (other["start"], other["end"]) == pytest.approx((plain["start"], plain["end"]), abs=0.15)
        assert other["label"] == plain["label"]
        assert [other[c] for c in CLASSES] == pytest.approx([plain[c] for c in CLASSES], abs=0.1)


def test_eight_bits_keep_the_labels_and_give_what_the_same_samples_give_as_floats(tmp_path, capsys):
    clean, eight, same = (tmp_path / f"{name}.wav" for name in ("clean", "eight", "same"))
    soundfile.write(clean, SPEECH, 16_000, "FLOAT")
    soundfile.write(eight, SPEECH, 16_000, "PCM_U8")  # adds a hiss that the model hears
    soundfile.write(same, soundfile.read(eight)[0], 16_000, "FLOAT")
    clean, eight, same = (
        [r | {"file": ""} for r in analyze(capsys, path)[1]] for path in (clean, eight, same)
    )
    assert eight == same
    assert [row["label"] for row in eight] == [row["label"] for row in clean] == ["neutral"] * 2


def test_unreadable_files_are_named_and_the_others_still_run(tmp_path, capsys):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.mp3").write_text("not audio\n" * 100)
    soundfile.write(tmp_path / "nan.wav", np.full(16_000, np.nan), 16_000, "FLOAT")
    bad = [tmp_path / name for name in ("empty.wav", "notes.mp3", "nan.wav", "missing.wav", ".")]
    status, rows, err = analyze(capsys, *bad[:2], SAMPLE, *bad[2:])
    assert (status, len(rows)) == (1, 6)
    assert [str(path) in line for path, line in zip(bad, err.splitlines(), strict=True)] == [True] * 5


def test_csv_keeps_a_file_name_as_text(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1, é.opus", "pipe:0.opus"]
    for name in names:
        shutil.copy(OTHER_VOICE, name)
    assert main(["analyze", *names, "--format", "csv"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert list(rows[0]) == ["file", "start", "end", "label", *CLASSES]
    assert [row["file"] for row in rows] == ["'=1+1, é.opus"] * 4 + ["pipe:0.opus"] * 4


def test_many_files_come_back_in_order_from_threads_and_from_processes(capsys, monkeypatch):
    arguments = [*[SAMPLE, "missing.wav", OTHER_VOICE] * 2, "--model", "is09"]
    monkeypatch.setattr(files, "CORES", 1)
    alone = analyze(capsys, *arguments)
    monkeypatch.setattr(files, "CORES", 2)
    assert analyze(capsys, *arguments) == alone
    for name, value in ("WORTH_PROCESSES", 0), ("JOB", 1), ("ThreadPoolExecutor", None):
        monkeypatch.setattr(files, name, value)
    assert analyze(capsys, *arguments) == alone
    assert (alone[0], len(alone[1])) == (1, 20)


def test_the_table_and_the_plot(tmp_path, capsys):
    assert main(["analyze", str(SAMPLE), "--plot", str(tmp_path / "timeline.png")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split() == ["start", "end", "label", *CLASSES]
    assert [line.split()[0][:7] for line in lines[2:4]] == ["0:00:00", "0:00:05"]
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_never_overwrites_a_recording(tmp_path, capsys):
    recording = shutil.copy(SAMPLE, tmp_path)
    assert main(["analyze", "--plot", recording, str(SAMPLE)]) == 1
    assert ".png" in capsys.readouterr().err
    assert (tmp_path / SAMPLE.name).read_bytes() == SAMPLE.read_bytes()


def test_a_class_cannot_overwrite_a_column(tmp_path, capsys):
    (path := tmp_path / "own.emotide").write_bytes(changed(classes=("start", "b", "c", "d")).to_bytes())
    assert main(["analyze", str(SAMPLE), "--model", str(path)]) == 1
    assert "'start' has the name of a column" in capsys.readouterr().err


@pytest.mark.parametrize("cores", [1, 2])
def test_the_speech_before_a_files_damage_is_still_given(cores, tmp_path, capsys, monkeypatch):
    samples = read(SAMPLE).copy()
    samples[14 * 16_000] = float("nan")
    soundfile.write(tmp_path / "damaged.wav", samples, 16_000, "FLOAT")
    monkeypatch.setattr(files, "CORES", cores)
    status, rows, *_ = analyze(capsys, tmp_path / "damaged.wav", "--model", "is09")
    assert (status, len(rows)) == (1, 3)


@pytest.mark.parametrize("cores", [1, 2])
def test_what_was_skipped_and_each_file_without_speech_are_named(cores, tmp_path, capsys, monkeypatch):
    silent, padded = tmp_path / "silent.wav", tmp_path / "padded.mp3"
    soundfile.write(silent, np.zeros(16_000), 16_000)
    encode(padded, "libmp3lame", 44_100, "mono")
    padded.write_bytes(padded.read_bytes() + bytes(10_000))
    monkeypatch.setattr(files, "CORES", cores)
    status, rows, err = analyze(capsys, silent, padded, "--model", "is09")
    assert (status, len(rows)) == (0, 2)
    assert err.splitlines() == [
        f"emotide: no speech found in {silent}",
        f"emotide: {padded}: skipped 1 packet that could not be decoded",
    ]


def test_measures_are_added_to_each_row_only_on_request(capsys):
    plain, measured = (analyze(capsys, SAMPLE, *more)[1] for more in ((), ["--measures"]))
    assert [list(row) for row in measured] == [[*row, *MEASURES] for row in plain]
    for row, sentence in zip(measured, sentences(), strict=True):
        assert abs(12 * np.log2(row["pitch_hz"] / praat.measures(sentence)["pitch_hz"])) < 1


def test_a_model_without_measures_summarises_the_rest_and_says_so_when_asked(tmp_path, capsys):
    bundle = shipped()
    parts = {name: data for name, data in bundle.parts.items() if name != "measures.onnx"}
    without = Bundle.build(msgspec.structs.replace(bundle.manifest, measures=None), parts)
    (path := tmp_path / "own.emotide").write_bytes(without.to_bytes())
    status, (row,), _ = analyze(capsys, SAMPLE, "--model", path, "--summary")
    assert (status, row["speaker"], row["turns"], "pitch_hz" in row) == (0, "all", 6, False)
    status, rows, err = analyze(capsys, SAMPLE, "--model", path, "--measures")
    assert (status, rows) == (1, []) and "has no voice measures" in err


@pytest.fixture
def interview(tmp_path, monkeypatch):
    """Two turns each. The wearer is on channel 1, and their other sentences are in voice.wav."""
    monkeypatch.chdir(tmp_path)
    turns = [sentences(who)[number] for number in (0, 1) for who in (SAMPLE, OTHER_VOICE)]
    parts = [np.outer(np.pad(turn, 4_000), np.eye(2)[number % 2]) for number, turn in enumerate(turns)]
    soundfile.write("interview.wav", np.concatenate(parts), 16_000)
    soundfile.write("voice.wav", np.concatenate([np.pad(one, 8_000) for one in sentences()[2:]]), 16_000)
    soundfile.write("clip.wav", sentences()[2], 16_000)
    return "interview.wav"


def test_speakers_are_told_apart_and_summarised_and_nothing_is_stored(interview, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    before = sorted(Path().rglob("*"))
    turns = analyze(capsys, interview, "--voice", "voice.wav")[1]
    assert [row["speaker"] for row in turns] == ["wearer", "other"] * 2
    wearer, other, unclear = analyze(capsys, interview, "--voice", "voice.wav", "--summary")[1]
    for channel, row in enumerate((wearer, other), 1):
        (alone,) = analyze(capsys, interview, "--channel", channel, "--summary")[1]
        assert (row["turns"], sum(row[name] for name in CLASSES)) == (2, pytest.approx(1, abs=1e-3))
        assert row["low:neutral"] <= row["neutral"] <= row["high:neutral"]
        for name in "speech_seconds", "pitch_hz", "speech_rate":
            assert row[name] == pytest.approx(alone[name], rel=0.1)
    assert (unclear["speech_seconds"], unclear["neutral"], unclear["pitch_hz"]) == (0, None, None)
    assert sorted(Path().rglob("*")) == before


def test_clips_teach_the_wearers_estimates_and_nobody_elses_in_every_worker(interview, capsys, monkeypatch):
    plain = analyze(capsys, interview, "--voice", "voice.wav")[1]
    arguments = interview, interview, "--voice", "voice.wav", "--clip", "sadness=clip.wav"
    taught = analyze(capsys, *arguments)[1]
    assert [new["sadness"] > old["sadness"] for old, new in zip(plain, taught, strict=False)][::2] == [
        True
    ] * 2
    assert taught[1:4:2] == plain[1::2]
    for name, value in ("CORES", 2), ("WORTH_PROCESSES", 0), ("OPENING", 10**9), ("ThreadPoolExecutor", None):
        monkeypatch.setattr(files, name, value)
    assert analyze(capsys, *[interview] * 3, *arguments)[1][-8:] == taught


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--voice clip.wav", "needs 10 s"),
        ("--voice missing.wav", "cannot read missing.wav"),
        ("--clip bliss=clip.wav", "unknown label 'bliss'"),
        ("--clip anger=silent.wav", "no speech found in silent.wav"),
        ("--channel 3 --summary", "no channel 3"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(options, cause, interview, capsys):
    soundfile.write("silent.wav", np.zeros(16_000), 16_000)
    status, rows, err = analyze(capsys, interview, *options.split())
    assert (status, rows) == (1, []) and cause in err


def test_a_terminal_shows_progress_within_a_long_file(interview, capsys, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(files, "LONG", 0)
    found = files.timelines([interview], listener.ListeningPlan("is09"))
    steps = [item.work for item in found if isinstance(item, files.Progress)]
    assert len(steps) > 2 and sum(steps) == files.work_of(interview)
    quiet = analyze(capsys, interview, "--model", "is09")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    *same, err = analyze(capsys, interview, "--model", "is09")
    assert (*same, "") == quiet and "% |" in err
