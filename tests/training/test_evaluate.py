"""emotide evaluate, on real speech that is labelled at will."""

import csv

import numpy as np
import pytest
import soundfile

from emotide import Tracker, decode
from emotide_cli.main import main
from emotide_training import acoustics
from emotide_training.card import trial
from emotide_training.card.trial import Predictions
from emotide_training.evaluation.figures import Figures
from tests.voices import OTHER_VOICE, SAMPLE, model, sentences

RATE = 16_000


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Two speakers, each with four clips as recorded and four played faster. The second's sound is dull."""
    folder, lines = tmp_path_factory.mktemp("corpus"), ["path,speaker,label,Site"]
    for speaker, (voice, site) in enumerate([(SAMPLE, "<b>north"), (OTHER_VOICE, "south")]):
        for take, piece in enumerate(np.array_split(np.concatenate(sentences(voice))[: 8 * RATE], 4)):
            for label, sound in {"neutral": piece, "happiness": acoustics.faster(piece, 1.5)}.items():
                sound = acoustics.low_passed(sound, 1_200) if speaker else sound
                soundfile.write(folder / f"{speaker}{label}{take}.wav", sound, RATE)
                lines.append(f"{speaker}{label}{take}.wav,{speaker},{label},{site}")
    (folder / "list.csv").write_text("\n".join(lines))
    return folder / "list.csv"


@pytest.fixture(autouse=True)
def few_turns(monkeypatch):
    monkeypatch.setattr(trial, "WEARERS", 4)


def evaluate(corpus, out, *options):
    assert main(["evaluate", *options, f"--target={corpus}", f"--out={out}"]) == 0
    with (out / "results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_figures_are_those_of_a_tracker(corpus, tmp_path):
    cold, taught = evaluate(corpus, tmp_path, "default", "--shots=0,3")
    tracker, paths = Tracker(model()), sorted(corpus.parent.glob("*.wav"))
    estimates = [tracker.classify(decode.read(path), RATE) for path in paths]
    right = [
        max(e.probabilities, key=e.probabilities.get) in p.name for e, p in zip(estimates, paths, strict=True)
    ]
    assert (cold["shots"], float(cold["uar"])) == ("0", 100 * np.mean(right))
    assert float(cold["no_label"]) == 100 * np.mean([estimate.label is None for estimate in estimates])
    assert float(taught["uar"]) > max(float(cold["uar"]), 85)


def test_two_models_are_compared_by_group_and_a_taught_microphone_is_no_doubt(corpus, tmp_path):
    rows = evaluate(corpus, tmp_path, "is09", "default", "--by=site")
    found = {(row["model"].split("-")[0], row["shots"], row["group"]): row for row in rows}
    assert len(found) == 2 * 2 * 3
    first, second = (found[name, "3", "south"] for name in ("is09", "default"))
    assert float(second["gain"]) == pytest.approx(float(second["uar"]) - float(first["uar"]), abs=0.02)
    assert (second["speakers"], second["uar_low"]) == ("1", "")
    assert float(found["default", "0", "south"]["no_label"]) == 100 > float(second["no_label"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;north" in page and "no clip of anger, sadness" in page


def test_a_copy_of_a_clip_is_not_scored_beside_it(corpus, tmp_path):
    (corpus.parent / "copy.flac").write_bytes((corpus.parent / "0neutral0.wav").read_bytes())
    (listing := corpus.with_name("copied.csv")).write_text(corpus.read_text() + "\ncopy.flac,0,neutral,x")
    (row,) = evaluate(listing, tmp_path, "default", "--shots=0")
    assert row["clips"] == "16"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--shots=4", "allows --shots 3 at most"),
        ("--shots=151", "the most that a device keeps"),
        ("--by=sex", "has no column sex"),
        ("--classes=fear,pain", "choose --classes from happiness, neutral"),
    ],
)
def test_what_cannot_be_measured_is_refused(corpus, tmp_path, capsys, option, message):
    assert main(["evaluate", "default", option, f"--target={corpus}", f"--out={tmp_path}"]) == 1
    assert message in capsys.readouterr().err


def figures(speakers, truth, guess, weights):
    ones = np.ones(len(truth))
    outcome = Predictions(
        *map(np.array, (speakers, truth, guess)), ones, ones > 0, weights, ones, np.array(speakers)
    )
    return Figures(outcome, ("sadness", "neutral"), "neutral")


def test_classes_weigh_alike_where_each_speaker_has_one():
    found = figures(range(4), ["sadness"] + 3 * ["neutral"], 4 * ["neutral"], np.ones((4, 2)))
    assert found.uar.value == 50 and found.share_error is None


def test_the_error_of_shares_is_that_of_the_days_mean_weights():
    classes = ["sadness", "neutral"]
    assert figures([0, 0], classes, classes, np.eye(2)).share_error.value == pytest.approx(0)
    # Half of all sadness is missed, on days with 30% and 51% of it.
    missed = np.array([[0.5, 0.5], [0, 1]])
    assert figures([0, 0], classes, classes, missed).share_error.value == pytest.approx((15 + 25.5) / 2)
