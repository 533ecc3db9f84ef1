"""Refitting, on simulated speakers whose classes lie elsewhere than the default model expects."""

import functools
import subprocess
import sys

import numpy as np
import pytest

from emotide import Tracker, adaptation, load_model
from emotide.errors import InputError
from emotide.model import Model, load_bundle
from emotide.population import Summary, fit, heldout, summarise
from emotide.population.refit import fault, refit, refit_recorded
from tests.voices import OTHER_VOICE, SAMPLE, model, sentences

BASE = load_bundle()
CLASSES = BASE.manifest.classes


@pytest.fixture(autouse=True)
def few_turns(monkeypatch):
    monkeypatch.setattr(heldout, "TURNS", 12)


@functools.cache
def real():
    return np.stack([model().features(one) for voice in (SAMPLE, OTHER_VOICE) for one in sentences(voice)])


def speaker(number, clips=3, classes=CLASSES):
    ways = np.random.default_rng(0).normal(0, 0.7, (len(classes), real().shape[1]))
    rng = np.random.default_rng(number + 1)
    rows = (ways + rng.normal(0, 0.7, ways.shape[1]) + rng.normal(0, 0.3, ways.shape)).repeat(clips, 0)
    features = real().mean(0) + real().std(0) * (rows + rng.normal(0, 1.5, rows.shape))
    return features.astype(np.float32), np.repeat(classes, clips).tolist()


def summaries(count=12):
    return [summarise(model(), *speaker(number)) for number in range(count)]


def newcomers(bundle, classes=CLASSES):
    """With no reports: accuracy, mean confidence, and the mean share weights of each class."""
    adapted = adaptation.adapt(Model(bundle), [], [])
    heard = [adapted.classify(speaker(number, 10, classes)[0]) for number in range(100, 120)]
    chances, weights = (np.reshape([one[at] for one in heard], (20, len(classes), 10, -1)) for at in (0, 1))
    right = chances.argmax(3) == np.arange(len(classes))[:, None]
    return 100 * right.mean(), 100 * chances.max(3).mean(), weights.mean((0, 2))


def test_new_speakers_gain_what_the_manifest_says_and_probabilities_and_shares_stay_true():
    bundle = refit_recorded(BASE, [speaker(number) for number in range(12)], source="a trial")
    (before, *_), (after, confidence, weights) = newcomers(BASE), newcomers(bundle)
    scores = bundle.manifest.scores
    assert after > before + 30 and fault(bundle.manifest) is None
    assert (scores["base_uar_0_reports"], scores["uar_0_reports"]) == pytest.approx((before, after), abs=12)
    assert scores["gain_3_reports"] >= 0 and confidence == pytest.approx(after, abs=12)
    np.testing.assert_allclose(weights, np.eye(4), atol=0.3)
    np.testing.assert_allclose(weights.sum(1), 1, atol=1e-4)
    assert (bundle.manifest.base, bundle.manifest.measured_on) == (BASE.id, "a trial, held out in turn")


def test_a_refit_changes_under_100_kb_and_keeps_a_wearers_reports_and_voice():
    bundle = refit(BASE, summaries())
    changed = {name: len(data) for name, data in bundle.parts.items() if data != BASE.parts[name]}
    assert changed.keys() == {"manifest.json", "population.f32"} and sum(changed.values()) < 100_000
    assert bundle.to_bytes() == refit(BASE, summaries()).to_bytes()
    assert bundle.manifest.views == BASE.manifest.views
    tracker = Tracker(model())
    tracker.add_voice(sentences()[0], 16_000, "sadness")
    tracker.adapt()
    tracker.switch(Model(bundle))
    assert tracker.taught["sadness"] and tracker.has_voice and not tracker.outdated


def test_a_refit_can_be_refitted():
    once = refit(BASE, summaries(24)[:12])
    assert newcomers(refit(once, summaries(24)[12:]))[0] >= newcomers(once)[0]


@pytest.mark.parametrize("size", [3, 1e30])
def test_no_one_speaker_can_spoil_it(size):
    honest, rng = summaries(), np.random.default_rng(0)
    means = {name: rng.normal(0, size, len(mean)) for name, mean in honest[0].means.items()}
    odd = Summary(honest[0].views, dict.fromkeys(CLASSES, 10**9), means)
    assert newcomers(refit(BASE, [odd, *honest]))[0] > newcomers(refit(BASE, honest))[0] - 5


def test_a_class_that_three_speakers_have_is_named_without_reports():
    classes = (*CLASSES, "tired")
    speakers = [speaker(number, classes=classes) for number in range(10)]
    bundle = refit_recorded(BASE, [*speakers, speaker(10, classes=(*classes, "rare"))])
    assert bundle.manifest.classes == classes and "tired" in bundle.manifest.abstention.cold
    accuracy, _, weights = newcomers(bundle, classes)
    assert accuracy > 50 and weights[4, 4] > 0.6


def test_speakers_may_lack_classes_and_have_one_clip_of_each():
    speakers = [speaker(number, 1) for number in range(16)]
    speakers = [(rows[n % 3 :], labels[n % 3 :]) for n, (rows, labels) in enumerate(speakers)]
    bundle = refit_recorded(BASE, speakers)
    assert "uar_3_reports" not in bundle.manifest.scores
    assert newcomers(bundle)[0] > newcomers(BASE)[0] + 10


@pytest.mark.parametrize("classes", [CLASSES, CLASSES[2:]])
def test_labels_at_random_are_a_fault(classes):
    rng, speakers = np.random.default_rng(0), [speaker(number, classes=classes) for number in range(12)]
    speakers = [(rows, rng.permutation(labels).tolist()) for rows, labels in speakers]
    assert "chance" in fault(refit_recorded(BASE, speakers).manifest)


def test_everyday_talk_gets_no_emotion_where_a_corpus_calls_it_sad():
    prior = fit.population_of(model())
    talk = np.concatenate([one.views for one in heldout.talk(prior, 3)])
    assert talk.std(0).min() > 0, "the shipped bundle must describe everyday talk"
    known = summaries()
    shift = talk.mean(0) - np.mean([one.means["sadness"] for one in known], 0)
    moved = [Summary(s.views, s.counts, {name: m + shift for name, m in s.means.items()}) for s in known]
    new = Model(refit(BASE, moved))
    adapted = adaptation.adapt(new, [], [])
    chances = new.graph("classify")(talk, adapted.weights, adapted.context, adapted.mask)[0][:, :4]
    assert np.mean(chances.argmax(1) == 2) > 0.5 and adapted.labels(chances).count("sadness") < 0.02 * len(
        talk
    )


def test_what_cannot_be_fitted_is_refused():
    first, *others = summaries(4)
    broken = Summary(first.views, first.counts, {name: mean * np.nan for name, mean in first.means.items()})
    for given, message in [
        (others[:2], "at least 3 speakers"),
        ([broken, *others], "summary 1 needs a count and 97 finite values"),
        ([Summary("other", first.counts, first.means), *others], "of the views other"),
    ]:
        with pytest.raises(InputError, match=message):
            refit(BASE, given)
    with pytest.raises(InputError, match="cannot be refitted"):
        summarise(load_model("is09"), [], [])


def test_the_fit_needs_no_training_library():
    code = "import sys, emotide.population.refit; assert not {'torch', 'onnx', 'scipy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
