from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import metrics

from emotide_training.corpora import Clip
from emotide_training.study import adda, checks, fnn, settings, spectrogram, summary
from emotide_training.study.domain import Domain, standardised
from emotide_training.study.protocol import Trial
from emotide_training.study.result import MethodResult, f1, uar
from tests.voices import model

CLASSES = ("anger", "happiness", "sadness")


def domain(speakers=4, clips=5):
    who, labels = np.divmod(np.random.default_rng(0).permutation(speakers * 3 * clips) // clips, 3)
    values = np.random.default_rng(0).normal(size=(len(who), 6)).astype(np.float32)
    return Domain(CLASSES, values, labels, who, np.ones(len(who), int))


def trial(target, protocol="pooled", shots=2, seed=0):
    return Trial(target, {}, settings.MethodSettings(), protocol, shots, 0, seed)


def result(target, *predictions):
    clips = [Clip(Path(str(i)), "P001", CLASSES[label], "made-up") for i, label in enumerate(target.labels)]
    return MethodResult("mel", "pooled", 1, "is09", target, clips, [{"predicted": p} for p in predictions])


def test_each_speaker_gives_the_shots_of_each_class_and_only_the_rest_is_scored():
    target = domain()
    (episode,) = trial(target).episodes()
    assert (
        np.bincount(3 * target.speakers[episode.labelled] + target.labels[episode.labelled]).tolist()
        == [2] * 12
    )
    assert sorted([*episode.labelled, *episode.scored]) == list(range(60))
    assert set(episode.labelled) < set(trial(target, shots=3).episodes()[0].labelled)
    assert set(episode.labelled) != set(trial(target, seed=1).episodes()[0].labelled)
    assert len(trial(target, shots=9).episodes()[0].scored) == 12


def test_a_wearer_adapts_on_their_own_share_of_the_pooled_clips():
    target = domain()
    episodes = trial(target, "wearer").episodes()
    assert [set(target.speakers[np.r_[e.labelled, e.scored]]) for e in episodes] == [{0}, {1}, {2}, {3}]
    assert {row for e in episodes for row in e.labelled} == set(trial(target).episodes()[0].labelled)


def test_scores_agree_with_scikit_learn_and_ignore_unscored_clips():
    target, predicted = domain(), np.random.default_rng(1).integers(-1, 3, 60)
    truth, guesses = target.labels[predicted >= 0], predicted[predicted >= 0]
    scored = result(target, predicted)
    assert scored.score(uar).value == pytest.approx(100 * metrics.balanced_accuracy_score(truth, guesses))
    assert scored.score(f1).value == pytest.approx(100 * metrics.f1_score(truth, guesses, average="macro"))


def test_the_interval_is_over_speakers_and_repeats_do_not_narrow_it():
    target = domain(speakers=6, clips=10)
    right = np.random.default_rng(2).random(180) < 0.5 + target.speakers / 20
    predicted = np.where(right, target.labels, (target.labels + 1) % 3)
    by_speaker = [100 * right[target.speakers == speaker].mean() for speaker in range(6)]
    score = result(target, predicted, predicted).score(uar)
    assert (score.low, score.high) == pytest.approx(stats.ttest_1samp(by_speaker, 0).confidence_interval())
    lead = result(target, target.labels).lead(result(target, predicted), uar)
    assert (lead.value, lead.low) == pytest.approx((100 - score.value, 100 - score.high))
    alone = domain(speakers=1)
    assert result(alone, alone.labels).score(uar).low is None


def test_only_clips_that_are_nearly_always_wrong_are_listed():
    target = domain()
    predictions = np.tile(target.labels, (10, 1))
    predictions[:5, 8] = (target.labels[8] + 1) % 3
    predictions[:, 7] = (target.labels[7] + 1) % 3
    (miss,) = summary.misses([result(target, *predictions)])
    assert (miss.clip.path.name, miss.taken_for, miss.wrong) == ("7", CLASSES[predictions[0, 7]], 10)


def test_standardising_leaves_a_constant_feature_at_zero():
    rows = [np.array([0.1, value], np.float32) for value in (1, 2, 3)]
    np.testing.assert_allclose(
        np.vstack(standardised(rows, rows)), [[0, -1.2247], [0, 0], [0, 1.2247]], atol=1e-4
    )


@pytest.mark.parametrize(("own_share", "warned"), [(10, False), (12, False), (24, True), (30, True)])
def test_confounding_is_reported_where_speakers_favour_a_label(own_share, warned):
    clips = [
        Clip(
            Path(), f"P00{speaker}", CLASSES[(speaker + (take >= own_share) * (1 + take % 2)) % 3], "made-up"
        )
        for speaker in range(6)
        for take in range(30)
    ]
    assert bool(list(checks.confounding("the target", clips))) == warned


@pytest.mark.parametrize(("corpus", "warned"), [("crema-d", True), ("ravdess", False), ("mine.csv", False)])
def test_a_target_that_the_bundle_was_trained_on_is_reported(corpus, warned):
    assert bool(list(checks.heard_before(model("is09"), [Clip(Path(), "1001", "anger", corpus)]))) == warned


def test_networks_trained_side_by_side_equal_those_trained_alone():
    target, own = domain(), settings.Fnn(epochs=20)
    start, rows = fnn._initial(target, 0), [np.arange(9), np.arange(20, 50)]
    together = fnn.fit(start, target, rows, own, 0)
    for index in range(2):
        for alone, both in zip(fnn.fit(start, target, [rows[index]], own, 0), together, strict=True):
            torch.testing.assert_close(alone[0], both[index], atol=1e-4, rtol=0)


def test_the_in_domain_network_never_sees_the_speaker_that_it_is_scored_on():
    target = domain(speakers=2, clips=10)
    # The two speakers mean opposite things by the same features, and a third feature tells them apart.
    values = np.c_[np.eye(3)[(target.labels + target.speakers) % 3], target.speakers].astype(np.float32)
    task = replace(trial(replace(target, values=values)), settings=settings.parse(["fnn.rate=0.01"]))
    assert (fnn.in_domain(task)["predicted"] == target.labels).mean() == 0


def test_many_speakers_share_the_folds_of_the_in_domain_network(monkeypatch):
    target, fit, folds = domain(speakers=60, clips=1), fnn.fit, []
    monkeypatch.setattr(fnn, "fit", lambda *given: folds.extend(given[2]) or fit(*given))
    predicted = fnn.in_domain(replace(trial(target), settings=settings.parse(["fnn.epochs=1"])))["predicted"]
    left_out = [set(range(60)) - set(target.speakers[rows]) for rows in folds]
    assert (len(folds), sorted(s for own in left_out for s in own)) == (25, list(range(60)))
    assert predicted.min() >= 0


def test_patches_overlap_by_half_and_stay_within_their_clip():
    starts, owners = spectrogram.patches(np.array([30, 44, 61]), np.array([2, 1]))
    assert (starts.tolist(), owners.tolist()) == ([74, 89, 104, 30], [0, 0, 0, 1])
    bands = spectrogram.log_mel(np.random.default_rng(0).normal(0, 0.1, 2000).astype(np.float32))
    assert bands.shape == (30, 256)
    assert bands.mean(0).min() > -5  # no band falls between the bins


def test_adversarial_training_moves_the_target_towards_the_source():
    frames = np.random.default_rng(0).normal(size=(600, 256)).astype(np.float16)
    source = Domain(CLASSES, frames, np.zeros(1, int), np.zeros(1, int), np.array([600]))
    target = replace(source, values=frames * 2)
    torch.manual_seed(0)
    cnn = adda.Cnn(3, 0)

    def centre(of):
        return cnn.encoder(adda._cut(of, np.arange(0, 500, 15))).mean(0).detach()

    goal, before = centre(source), centre(target)
    adda.align(cnn, source, target, settings.Adda(adversarial_steps=40, adversarial_rate=5e-5, batch=8))
    assert (centre(target) - goal).norm() < 0.7 * (before - goal).norm()
