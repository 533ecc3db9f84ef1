import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from emotide_training.card import tables, trial
from emotide_training.card.trial import CardTrial, Predictions
from tests.voices import model

CARD = Path(__file__).parents[2] / "docs" / "model-card.md"


@pytest.fixture
def pool():
    """Two speakers, five clips a class. Features are the clip's number and a mark of the condition."""
    labels = np.tile(np.repeat(tables.CLASSES, 5), 2)
    return SimpleNamespace(
        speakers=np.repeat(["a", "b"], 20),
        labels=labels,
        features=lambda condition: np.column_stack([np.arange(40), np.full(40, len(condition))]),
        poor=lambda condition: labels == "anger",
    )


@pytest.mark.parametrize(
    "plan", [CardTrial(tables.each(3), wrong=2), CardTrial(tables.each(9)), tables.lifelike(200)]
)
def test_no_reported_recording_is_ever_scored(plan, pool):
    def oracle(rows, labels, classes, tests):
        reported, scored = rows[:, 0], tests[:, 0]
        assert not set(reported) & set(scored)
        assert len(set(pool.speakers[[*reported, *scored]])) == 1
        assert (pool.labels[reported] != labels).sum() == plan.wrong
        assert not plan.reserved or (len(labels), labels.count("neutral")) == (200, 140)
        certain = (pool.labels[scored, None] == np.array(classes)) * 1.0
        return certain, pool.labels[scored], certain

    outcome = trial.run(plan, pool, oracle)
    assert outcome.uar.tolist() == [100, 100]
    assert outcome.by_speaker(outcome.labelled).tolist() == [75, 75]


def test_a_speaker_without_a_class_is_never_lent_another_speakers_clip(pool):
    pool.labels[20:25] = "neutral"

    def method(rows, labels, classes, tests):
        assert len(set(pool.speakers[[*rows[:, 0], *tests[:, 0]]])) == 1
        return np.full((len(tests), 4), 0.25), np.full(len(tests), None), np.zeros((len(tests), 4))

    assert set(trial.run(tables.lifelike(10), pool, method).speakers) == {"a", "b"}


def test_uar_weighs_classes_alike_and_calibration_error_is_the_gap_to_confidence():
    truth = np.array(["neutral"] * 9 + ["anger"])
    outcome = Predictions(np.zeros(10), truth, np.full(10, "neutral"), np.full(10, 0.65), *np.ones((4, 10)))
    assert outcome.uar.tolist() == [50]
    assert trial.calibration_error([outcome]) == pytest.approx(25)


def test_an_interval_weighs_corpora_alike_and_has_the_width_of_two_standard_errors():
    many = np.resize([40.0, 60.0], 100)
    mean, low, high = map(float, re.findall(r"[\d.]+", trial.interval([many, np.array([70.0, np.nan])])))
    assert (mean, low, high) == pytest.approx((60, 59, 61), abs=0.15)


def test_the_card_describes_the_model_that_ships():
    assert model().id in CARD.read_text(encoding="utf-8")
