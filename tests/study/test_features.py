from pathlib import Path

import numpy as np
import pytest
import soundfile

import emotide
import emotide_cli
from emotide import decode
from emotide.errors import InputError
from emotide_training import cache, corpora, extractors, features


def extract(clips, kind="is09"):
    return features.extract(clips, extractors.function(kind), extractors.space(kind))


@pytest.fixture
def clips(hummed, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOTIDE_CACHE", str(tmp_path))
    return corpora.load(hummed(["P001"], 1))


def test_a_clip_is_measured_again_only_when_it_or_the_extractor_changes(clips):
    calls = []

    def length(samples):
        calls.append(len(samples))
        return np.array([len(samples)])

    features.extract(clips, length, "length")
    soundfile.write(clips[1].path, np.sin(np.arange(4000.0)) / 2, 16000)
    assert features.extract(clips, length, "length").values[:, 0].tolist() == [9600, 4000, 9600, 9600]
    assert calls == [9600] * 4 + [4000]
    features.extract(clips, length, "length-2")
    assert len(calls) == 9


def test_broken_silent_and_missing_clips_are_listed_and_skipped(clips, capsys):
    clips[0].path.write_text("not audio")
    soundfile.write(clips[1].path, np.zeros(8000), 16000)
    clips[2].path.unlink()
    table = extract(clips)
    assert table.clips == clips[3:]
    np.testing.assert_array_equal(table.values[0], emotide.is09(decode.read(clips[3].path), 16000))
    listed = capsys.readouterr().err
    assert all(str(clip.path) in listed for clip in clips[:3])
    assert "silent" in table.skipped[1][1]
    with pytest.raises(InputError, match="none of the 3 clips"):
        extract(clips[:3])


def test_clips_past_the_limits_are_skipped(clips, monkeypatch):
    monkeypatch.setattr(corpora.clip, "LONGEST_CLIP", 1)
    for clip, length in zip(clips, (0, 800, 32000), strict=False):
        soundfile.write(clip.path, np.sin(np.arange(length)) / 2, 16000)
    table = features.extract(clips, np.std, "deviation")
    assert table.clips == clips[3:]
    assert "at least 0.1 s" in table.skipped[1][1]
    assert "longer than 1 s" in table.skipped[2][1]


def test_a_damaged_cache_is_named(clips, tmp_path):
    features.extract(clips, np.std, "deviation")
    (file,) = tmp_path.glob("*.sqlite")
    file.write_text("damaged" * 100)
    with pytest.raises(InputError, match=f"{file.name}.*delete it"):
        features.extract(clips, np.std, "deviation")


def test_the_version_of_a_package_covers_each_of_its_files(tmp_path, monkeypatch):
    (tmp_path / "made_up" / "part").mkdir(parents=True)
    (tmp_path / "made_up" / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    versions = set()
    for code in ("RATE = 1", "RATE = 2", "RATE = 1"):
        (tmp_path / "made_up" / "part" / "helper.py").write_text(code)
        versions.add(cache.code_version.__wrapped__("made_up"))
    assert len(versions) == 2


def test_the_default_features_are_the_ones_that_a_device_measures():
    sample = corpora.Clip(Path(emotide_cli.__file__).with_name("sample.opus"), "P001", "neutral", "synthetic")
    estimate = emotide.Tracker(emotide.load_model()).classify(decode.read(sample.path), 16000)
    np.testing.assert_array_equal(extract([sample], "default").values[0], estimate.features)


def test_each_feature_set_has_its_own_size_and_space(clips):
    tables = [extract(clips[:1], kind) for kind in extractors.KINDS]
    assert [table.values.shape[1] for table in tables] == [64, 64, 6373, emotide.load_model().manifest.size]
    assert len(set(map(extractors.space, extractors.KINDS))) == 4
    with pytest.raises(InputError, match="is09, opensmile, is13, default"):
        extract(clips, "is10")


@pytest.mark.parametrize("kept_bytes", [0, 100])
def test_a_result_that_was_cut_short_is_computed_again(clips, tmp_path, kept_bytes):
    cache.remember("x", 1, lambda: {"a": np.arange(3)})
    assert cache.remember("x", 1, dict)["a"].tolist() == [0, 1, 2]
    (file,) = tmp_path.glob("x-*")
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert cache.remember("x", 1, lambda: {"a": np.arange(2)})["a"].tolist() == [0, 1]
