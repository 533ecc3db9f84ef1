import csv
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from emotide_cli.main import main
from tests.needs import corpus, eventually

SWAP = {"anger": "sadness", "sadness": "anger"}


@pytest.fixture(scope="module")
def source(hummed):
    return hummed(["P001", "P002", "P003"], 3)


@pytest.fixture(scope="module")
def target(hummed):
    return hummed(["P101", "<b>P102</b>"], 4)


def command(source, target, out, *options):
    return ["study", f"--source={source}", f"--target={target}", f"--out={out}", "--jobs=1", *options]


def study(source, target, out, *options):
    assert main(command(source, target, out, *options)) == 0
    return results(out)


def results(out, name="results.csv"):
    with (out / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def edited(manifest, name, change):
    copy = manifest.with_name(name)
    copy.write_text(change(manifest.read_text()))
    return copy


def test_a_mislabelled_clip_is_listed_and_its_speaker_stays_text(source, target, tmp_path):
    wrong = edited(target, "wrong.csv", lambda text: text.replace("</b>,anger", "</b>,sadness", 1))
    study(source, wrong, tmp_path, "--methods=fnn-out-of-domain,fnn-finetune", "--shots=1", "--repeats=4")
    (miss,) = results(tmp_path, "misclassified.csv")
    assert (Path(miss["path"]).name, miss["label"], miss["taken_for"]) == ("17-0.wav", "sadness", "anger")
    assert "&lt;b&gt;P102" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_interrupted_study_resumes_to_the_same_results_on_any_number_of_cores(source, target, tmp_path):
    options = ["--methods=fnn-finetune", "--shots=1", "--repeats=12", "--set=fnn.source_noise=3"]
    whole = study(source, target, tmp_path / "whole", *options)
    arguments = command(source, target, tmp_path, *options)
    with subprocess.Popen([sys.executable, "-m", "emotide_cli", *arguments, "--jobs=2"]) as process:
        eventually(lambda: list(tmp_path.glob("trials/*.npz")), 200)
        process.send_signal(signal.SIGINT)
    kept = {file: file.stat().st_mtime_ns for file in tmp_path.glob("trials/*.npz")}
    resumed = study(source, target, tmp_path, *options)
    assert kept == {file: file.stat().st_mtime_ns for file in kept}
    assert [row | {"cpu_seconds": 0} for row in resumed] == [row | {"cpu_seconds": 0} for row in whole]
    assert len(list(tmp_path.glob("trials/*.npz"))) == 12


def test_a_changed_target_is_not_answered_from_saved_trials(source, target, tmp_path):
    swapped = edited(target, "swapped.csv", lambda text: re.sub("anger|sadness", lambda m: SWAP[m[0]], text))
    scores = [study(source, t, tmp_path, "--methods=fnn-out-of-domain")[0]["uar"] for t in (target, swapped)]
    assert scores == ["100.0", "33.33"]


def test_shared_speakers_and_confounding_are_reported(source, target, tmp_path, capsys):
    lopsided = edited(target, "lopsided.csv", lambda text: re.sub(",[^,]*,anger", ",P103,anger", text))
    study(source, lopsided, tmp_path, "--methods=fnn-out-of-domain", f"--source={target}")
    for output in capsys.readouterr().err, (tmp_path / "report.html").read_text(encoding="utf-8"):
        assert "and label are confounded in the target" in output
        assert re.search("in both the source .* and the target: .*P101", output)
        assert "left out of the source (24)" in output


def test_a_source_without_any_of_the_classes_is_passed_over(source, target, tmp_path):
    other = edited(source, "other.csv", lambda text: re.sub("anger|happiness|sadness", "calm", text))
    (row,) = study(source, target, tmp_path, "--methods=fnn-out-of-domain", f"--source={other}")
    assert row["uar"] == "100.0"


def test_a_shipped_model_is_adapted_without_a_source(target, tmp_path):
    options = [
        "--methods=bundle",
        "--model=is09",
        "--shots=0,3",
        "--repeats=1",
        "--protocol=wearer",
        "--jobs=1",
    ]
    assert main(["study", f"--target={target}", f"--out={tmp_path}", *options]) == 0
    cold, taught = results(tmp_path)
    assert cold["shots"] == "0" and float(cold["uar"]) < 80 < float(taught["uar"])
    assert "are left out" not in (tmp_path / "report.html").read_text(encoding="utf-8")  # neutral takes part


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--shots=4", "allows 3 shots at most"),
        ("--shots=0", "shots must be from 1"),
        ("--methods=mel-x", "there is no method 'mel-x'"),
        ("--classes=anger,fear", "no usable clip of fear"),
        ("--classes=sad,sadness", "two or more different classes"),
        ("--speakers=P999", "no speaker P999"),
        ("--set=mel.loss=hinge", "mel.loss"),
        ("--set=mel.pairs=5000", "mel.pairs"),
        ("--set=svm.gamma=1", "there is no setting 'svm.gamma'"),
        ("--source=crema-d=nowhere", "nowhere is not a folder"),
        ("--source=emodb=.", "crema-d, ravdess"),
        ("--shots=1001", "shots must be from 1 to 1000"),
        ("--repeats=1001", "repeats must be from 1 to 1000"),
        ("--repeats=1000", "40,000 trials, over 20,000"),
        ("--classes=a,b,c,d,e,f,g,h,i", "room for 8 classes"),
        ("--set=fnn.rate=5", "fnn.rate"),
        ("--methods=adda,svm --features=is10", "neither a bundle nor"),
        ("--methods=mel,bundle --model=nowhere", "neither a bundle's path"),
        ("--source=narrow.csv", "gives 64 features, and the feature table"),
        ("--source=narrow.csv --methods=adda", "narrow.csv is a feature table"),
        ("--source=narrow.csv --source=other.csv", "differ in the columns x, y"),
    ],
)
def test_a_mistake_is_named_before_any_work(source, target, tmp_path, capsys, monkeypatch, option, cause):
    monkeypatch.chdir(tmp_path)
    for name, column in ("narrow", "x"), ("other", "y"):
        Path(f"{name}.csv").write_text(f"id,speaker,label,{column}\n1,P009,sad,0.5")
    assert main(command(source, target, tmp_path / "out", *option.split())) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_mel_s_aspf_gains_from_shots_on_the_papers_own_tables(tmp_path):
    source, target = sorted(corpus("paper-features").glob("*.csv"))
    rows = study(source, target, tmp_path, "--methods=mel-s-aspf", "--shots=1,7", "--repeats=3")
    assert 55 < float(rows[0]["uar"]) < float(rows[1]["uar"]) - 3
