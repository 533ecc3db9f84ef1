import dataclasses
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import emotide
from emotide import smile
from emotide.listening.segmenter import trim
from emotide.model import load_bundle
from emotide_cli.main import main
from emotide_export.export import export
from emotide_export.listening import Listening
from emotide_training import acoustics, corpora, extractors, features, source
from emotide_training.is09 import IS09
from emotide_training.recipes import checkpoint, paper
from tests.voices import OTHER_VOICE, SAMPLE, sentences

# Simulated classes that any working model can tell apart.
MANNERS = {"anger": lambda x: x, "sadness": lambda x: 0.2 * acoustics.low_passed(x, 1_500)}


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    lines = ["path,speaker,label", "broken.wav,0,anger"]
    (folder / "broken.wav").write_text("not audio")
    for speaker, sentence in enumerate(sentences(SAMPLE)[1:] + sentences(OTHER_VOICE)):
        for label, manner in MANNERS.items():
            soundfile.write(folder / f"{speaker}{label}.wav", manner(sentence), 16_000)
            lines.append(f"{speaker}{label}.wav,{speaker},{label}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    fit = source.fit
    monkeypatch.setattr(source, "fit", lambda *arguments, **options: fit(*arguments, **options, steps=100))


def train(manifest, out, *options):
    return main(
        ["train", "--source", str(manifest), "--classes", "anger,sadness", "--out", str(out), *options]
    )


def test_a_bundle_on_opensmile_measures_on_a_device_what_it_was_trained_on(manifest, tmp_path, capsys):
    assert train(manifest, tmp_path / "model.pt", "--features", "opensmile") == 0
    assert "broken.wav" in capsys.readouterr().err
    assert main(["export", str(tmp_path / "model.pt"), "--out", str(tmp_path / "model.emotide")]) == 0

    model, unheard = emotide.load_model(tmp_path / "model.emotide"), sentences()[0]
    tracker = emotide.Tracker(model)
    for label, manner in MANNERS.items():
        assert tracker.classify(manner(unheard), 16_000).label == label
    assert tracker.classify(unheard, 16_000).features == pytest.approx(smile.is09(trim(model, unheard).clean))
    long = np.concatenate(sentences()[:3])  # heard in pieces
    assert tracker.classify(long, 16_000).features == pytest.approx(
        extractors.on_speech("is09", long, "opensmile")
    )
    assert "openSMILE" in [notice.work for notice in model.manifest.notices]


def test_the_seed_decides_the_weights(manifest, tmp_path):
    weights = []
    for seed in ("1", "1", "2"):
        train(manifest, tmp_path / "model.pt", "--seed", seed)
        weights.append(checkpoint.load(tmp_path / "model.pt").network.flat_weights())
    assert torch.equal(weights[0], weights[1])
    assert not torch.equal(weights[0], weights[2])


def test_a_class_without_clips_is_named(manifest, tmp_path, capsys):
    assert main(["train", "--source", str(manifest), "--out", str(tmp_path / "model.pt")]) == 1
    assert "happiness, neutral" in capsys.readouterr().err


def test_export_refuses_a_graph_that_differs_from_torch(manifest, tmp_path):
    class Drifting(IS09):
        def forward(self, samples):
            return super().forward(samples) + (0.1 if torch.onnx.is_in_onnx_export() else 0)

    train(manifest, tmp_path / "model.pt")
    trained = dataclasses.replace(checkpoint.load(tmp_path / "model.pt"), features=Drifting())
    with pytest.raises(emotide.ModelError, match="ONNX Runtime and torch differ"):
        export(trained, Listening.of(load_bundle("is09")))


@pytest.mark.parametrize("content", [b"", b"text", np.arange(99).tobytes()])
def test_export_names_a_file_that_is_no_checkpoint(content, tmp_path, capsys):
    (tmp_path / "model.pt").write_bytes(content)
    assert main(["export", str(tmp_path / "model.pt"), "--out", str(tmp_path / "model.emotide")]) == 1
    assert "model.pt is not a checkpoint" in capsys.readouterr().err
    assert not (tmp_path / "model.emotide").exists()


def test_a_checkpoint_past_the_limit_or_of_other_tensors_is_refused(tmp_path):
    with (tmp_path / "large.pt").open("wb") as file:
        file.truncate(checkpoint.LARGEST + 1)
    checkpoint.save(tmp_path / "other.pt", "is09", {"network": {"weight": torch.zeros(1)}})
    for name, cause in ("large.pt", "over 256 MiB"), ("other.pt", "does not fit this emotide's is09 recipe"):
        with pytest.raises(emotide.InputError, match=cause):
            checkpoint.load(tmp_path / name)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train --source m.csv --out m.pt --seed -1", "0 to 4294967295"),
        ("train --source m.csv --out m.csv", "would overwrite the input"),
        ("train --source m.csv --out m.pt --classes a,b,c,d,e,f,g,h,i", "2 to 8 classes"),
        ("export m.pt --out m.pt", "would overwrite the input"),
        ("export m.pt --out .", "is a folder"),
        ("export m.pt --out m.emotide --name 'my model'", "up to 40 of the letters"),
        ("export m.pt --out m.emotide --like nowhere", "neither a bundle's path"),
    ],
)
def test_a_bad_option_is_named_before_any_input_is_read(line, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        sys.exit(main(shlex.split(line)))
    assert stop.value.code and cause in capsys.readouterr().err


def test_no_speaker_and_no_recording_is_both_trained_on_and_scored():
    """Two sessions list the same ten people, and one recording is filed under each of them."""
    clips = [
        corpora.Clip(Path(), f"{prefix}{speaker}", "anger", session)
        for session, prefix in (("spring.csv", "P"), ("autumn.csv", "p"))
        for speaker in range(10)
    ]
    table = features.MeasuredClips(clips, [], ["copy"] * 10 + list("abcdefghij"), [])
    for seed in range(5):
        seen, unseen = paper.split(table, seed)
        assert len(seen) == 16 and len(unseen) == 2 and unseen.min() >= 10
        assert not set(seen % 10) & set(unseen % 10)


def test_no_score_is_given_where_the_held_out_speakers_lack_a_class(manifest, capsys):
    apart = manifest.with_name("whisper.csv")
    apart.write_text("path,speaker,label\n0anger.wav,0,anger\n1sadness.wav,1,sadness")
    trained = paper.trained(paper.train([apart], classes=["anger", "sadness"]))
    assert (trained.scores, trained.notices) == ({}, ())  # and a manifest's name credits no one
    assert "no score" in capsys.readouterr().err
