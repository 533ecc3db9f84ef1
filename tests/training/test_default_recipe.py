"""The default recipe's parts, on simulated features and synthetic speech."""

import copy

import numpy as np
import pytest
import torch

from emotide import Tracker
from emotide.bundle.manifest import SLOTS
from emotide.listening.segmenter import Utterance
from emotide_training.corpora.clip import EMOTIONS
from emotide_training.recipes.abstention import MOSTLY
from emotide_training.recipes.channel import Conditions, PaddedClips, Surroundings, level
from emotide_training.recipes.default import calibration, population, recipe, tuning
from emotide_training.recipes.default.balance import balance
from emotide_training.recipes.default.encoder import BANDS, Encoder
from emotide_training.recipes.default.personal import FEATURES, SIZE, inverse
from emotide_training.recipes.material import NEUTRAL, Speech
from tests.voices import model, sentences

CPU = torch.device("cpu")
FOUR = (torch.arange(SLOTS) < 4).float()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def encoder(seeded):
    encoder = Encoder().eval()
    encoder.mel = torch.eye(BANDS).repeat_interleave(3, 0)[: len(encoder.mel)]
    return encoder


@pytest.fixture
def speech():
    clips = [
        level(torch.tensor(sentence[: 12_000 + 3_000 * i])) for i, sentence in enumerate(sentences()[:4])
    ]
    emotions = torch.arange(len(clips))
    return Speech(
        clips, np.array(["a", "a", "b", "b"]), emotions, torch.eye(len(EMOTIONS))[emotions], torch.zeros(4)
    )


@pytest.fixture
def channel(seeded):
    return Surroundings(torch.randn(3, 800) * torch.linspace(1, 0, 800), torch.randn(3, 16_000))


def test_training_measures_the_features_that_a_device_computes(speech, channel):
    speech.samples[0] = level(torch.tensor(np.concatenate(sentences()[:3])))  # several pieces long
    measured = recipe.measure(recipe.extractor(model().graph("features")), speech, channel)
    device = [Tracker(model()).estimate(Utterance(0, clip.numpy(), 1)).features for clip in speech.samples]
    assert measured.clean.numpy() == pytest.approx(np.stack(device), abs=1e-5)


def test_balancing_for_int8_changes_the_weights_and_not_the_output(encoder, speech):
    batch, balanced = PaddedClips.of(speech.samples, CPU), copy.deepcopy(encoder)
    balance(balanced, batch)
    assert not torch.allclose(balanced.blocks[0].attend.weight, encoder.blocks[0].attend.weight, atol=1e-3)
    with torch.no_grad():
        assert balanced(batch.samples).pooled == pytest.approx(encoder(batch.samples).pooled, abs=1e-4)


def test_a_channel_adds_noise_at_the_level_asked_for(speech, channel):
    batch, heard = PaddedClips.of(speech.samples, CPU), []
    for noise in (0, 1):
        torch.manual_seed(1)
        heard.append(channel.apply(batch, Conditions(colour_db=0, noise=noise, snr_db=(10, 10))).samples)
    ratios = heard[0].square().sum(1) / (heard[1] - heard[0]).square().sum(1)
    assert 10 * ratios.log10() == pytest.approx(torch.full([4], 10.0), abs=1)
    assert not heard[1][~batch.mask].any()


def test_tuning_standardises_the_states_and_reaches_every_weight(encoder, speech, channel):
    before = copy.deepcopy(encoder)
    tuning.tune(encoder, speech, speech, channel, tuning.Tuning(steps=2, acted=3, ordinary=1))
    for old, new in zip(before.parameters(), encoder.parameters(), strict=True):
        assert 0 < (new - old).abs().max() < 0.01
    with torch.no_grad():
        old, new = (e(speech.samples[0][None]).states.std(1).mean() for e in (before, encoder))
    assert not encoder.training and abs(new - 1) < abs(old - 1)


def test_newtons_inverse_is_the_inverse():
    axes = torch.linalg.qr(torch.randn(SIZE, SIZE))[0]
    matrix = axes * torch.logspace(-1, 1.5, SIZE) @ axes.T
    assert inverse(matrix) @ matrix == pytest.approx(torch.eye(SIZE), abs=1e-3)


class People:
    """Simulated features, in which people differ along the very axes that emotions do."""

    def __init__(self):
        self.axes = torch.randn(len(EMOTIONS), FEATURES) / 5

    def speak(self, emotions, offset):
        return (torch.eye(len(EMOTIONS))[emotions] + offset) @ self.axes + torch.randn(
            len(emotions), FEATURES
        )

    def corpus(self, count, emotions):
        rows = torch.cat([self.speak(emotions, torch.randn(len(EMOTIONS)) / 3) for _ in range(count)])
        speakers = np.repeat(np.arange(count), len(emotions)).astype(str)
        return population.Measured(rows, rows, rows, speakers, emotions.repeat(count))


@pytest.fixture(scope="module")
def fitted():
    torch.manual_seed(0)
    people, acted, read = People(), torch.arange(60) % len(EMOTIONS), torch.full([6], NEUTRAL)
    return people, population.fit(people.corpus(30, acted), people.corpus(30, read)), acted, read


@torch.no_grad()
def test_neutral_reports_alone_remove_a_wearers_offset(fitted):
    people, wearer, *_ = fitted
    sounds_sad, truth = torch.tensor([0, 0, 1.5, 0, 0, 0]), torch.arange(200) % 4
    reports, tests = people.speak(torch.full([3], NEUTRAL), sounds_sad), people.speak(truth, sounds_sad)

    def accuracy(labels):
        guesses = wearer.classify(
            wearer.views(tests), wearer.prepare(wearer.views(reports), labels)[0], FOUR
        )[0].argmax(1)
        return (guesses == truth).float().mean()

    assert accuracy(torch.zeros(3, SLOTS)) < 0.6
    assert accuracy(torch.eye(SLOTS)[[NEUTRAL] * 3]) > 0.8


@torch.no_grad()
def test_calibration_makes_most_unseen_ordinary_speech_neutral(fitted):
    people, wearer, acted, read = copy.deepcopy(fitted)
    unseen = (
        people.corpus(3, acted),
        people.corpus(150, read),
        people.corpus(3, acted),
        people.corpus(3, read),
    )
    limits, scores = calibration.calibrate(wearer, *unseen)
    context = wearer.prepare(wearer.views(torch.zeros(1, FEATURES)), torch.zeros(1, SLOTS))[0]
    guesses = wearer.classify(wearer.views(people.corpus(150, read).clean), context, FOUR)[0].argmax(1)
    assert (guesses == NEUTRAL).float().mean() == pytest.approx(MOSTLY, abs=0.06)
    assert 0.25 < limits.confidence <= 1 and scores["uar_shifted_3_reports"] > scores["uar_shifted_0_reports"]


def test_calibration_never_scores_a_report(fitted):
    people, wearer, acted, _ = fitted
    corpus = people.corpus(2, acted)
    corpus.speakers[72:] = "rest"  # leaves the second speaker two clips of each emotion
    assert len([*calibration._speakers(wearer, corpus, calibration.KNOWN)]) == 1
    points = calibration._wearers(wearer, corpus, corpus, corpus)[0]
    assert all(len(one[0, 0].unique(dim=0)) == 10 for one in points)
