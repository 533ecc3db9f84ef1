"""The listening recipe, the default recipe and the card, briefly and on simulated corpora."""

import functools
import itertools

import numpy as np
import pytest
import soundfile

import emotide
from emotide.population import heldout
from emotide_cli.main import main
from emotide_training import acoustics
from emotide_training.card import company, life, tables, trial
from emotide_training.recipes import conditions, weighing
from emotide_training.recipes.default import population
from emotide_training.recipes.listening import detector, episodes, recipe, speaker
from tests.voices import OTHER_VOICE, SAMPLE, model, sentences

RATE = 16_000
MANNERS = {"ANG": 1.15, "HAP": 1.08, "SAD": 0.87, "NEU": 1, "FEA": 1.22, "DIS": 0.93}  # simulated by speed
LABELS = dict(zip(MANNERS, ("anger", "happiness", "sadness", "neutral", "fear", "disgust"), strict=True))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)

    def write(name, samples):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, samples, RATE)

    def say(name, person, emotion="NEU", seconds=1):
        own = sentences((SAMPLE, OTHER_VOICE)[person % 2])
        write(name, acoustics.faster(own[rng.integers(4)], MANNERS[emotion] + person / 200)[: seconds * RATE])

    ratings, dialogues = ["FileName,VoiceVote"], ["path,dialogue,emotion"]
    for person, emotion, take in itertools.product(range(12), MANNERS, range(9)):
        stem = f"{1001 + person}_AA{'ABCDEFGHI'[take]}_{emotion}_XX"
        say(f"crema-d/{stem}.wav", person, emotion)
        ratings.append(f"{stem},{emotion[0]}")
        if person < 2 and emotion != "DIS" and take < 5:
            code = {"NEU": 1, "HAP": 3, "SAD": 4, "ANG": 5, "FEA": 6}[emotion]
            say(f"ravdess/03-01-0{code}-01-01-0{take}-0{person + 1}.wav", person, emotion)
            say(f"nemo/AA{person}_{LABELS[emotion]}_{take}.wav", person, emotion)
        if emotion == [*MANNERS][person % 6]:
            say(f"resd/talk{person // 2}/{stem}.wav", person, emotion)
            dialogues.append(f"talk{person // 2}/{stem}.wav,talk{person // 2},{LABELS[emotion]}")
        if emotion == "NEU":
            say(f"speechocean/train/{person}/{stem}.wav", person)
        if emotion == "NEU" and person < 2:
            say(f"coraa/talk{person}_{take}_{'non-' * (take > 6)}neutral.wav", person, seconds=2)
            say(f"phone/room{person}/{'talk' if take else 'singing'}/{take}.wav", 0, seconds=3)
    for part in ("train", "test"):
        for person in range(12):
            say(f"librispeech/{part}/{person}-1-1.wav", person, seconds=4)
        write(f"rooms/{part}/a.wav", np.r_[1, 0.05 * rng.normal(size=2_000) * np.linspace(1, 0, 2_000)] / 2)
        write(f"esc10/{part}/a.wav", acoustics.at_level(acoustics.hiss(2 * RATE, 1, rng), -30))
        write(f"music/{part}/a.wav", 0.1 * np.sin(np.arange(4 * RATE) / 9))
    people = ["ActorID,Age,Sex,Race", *(f"{1001 + person},30,Female,Unknown" for person in range(12))]
    (folder / "crema-d/processedResults").mkdir()
    (folder / "crema-d/processedResults/summaryTable.csv").write_text("\n".join(ratings))
    (folder / "crema-d/VideoDemographics.csv").write_text("\n".join(people))
    (folder / "resd/labels.csv").write_text("\n".join(dialogues))
    return folder


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    few = {
        detector: {"STEPS": 20, "SCENES": 1},
        recipe: {"TALKS": 8},
        population: {"MENDING_STEPS": 3},
        weighing: {"STEPS": 3},
        conditions: {"EXAMPLES": 4, "STEPS": 3},
        trial: {"WEARERS": 2},
        heldout: {"RESAMPLES": 20},
        tables: {"COUNTS": (0, 5)},
        company: {"WEARERS": 2, "TURNS": 2},
        life: {"WEARERS": 2},
    }
    for module, values in few.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(speaker, "fit", functools.partial(speaker.fit, steps=3))
    monkeypatch.setattr(episodes, "fit", functools.partial(episodes.fit, steps=3))


def rebuilt(data, folder, *options):
    assert main(["train", *options, f"--data={data}", f"--out={folder / 'a.pt'}"]) == 0
    assert main(["export", str(folder / "a.pt"), f"--out={folder / 'a.emotide'}"]) == 0
    return emotide.load_model(folder / "a.emotide")


def test_a_rebuilt_listening_part_keeps_reports_and_asks_for_the_voice_again(data, tmp_path):
    new, tracker = rebuilt(data, tmp_path, "--recipe=listening"), emotide.Tracker(model())
    tracker.add_voice(sentences()[0], RATE, "neutral")
    tracker.adapt()
    tracker.switch(new)
    assert (tracker.outdated, tracker.taught["neutral"]) == ({"voice"}, 1)
    assert tracker.add_voice(sentences()[1], RATE) > 1
    tracker.feed(sentences()[2], RATE), tracker.flush()
    assert not tracker.outdated and sum(tracker.tally) > 1


def test_the_default_recipe_can_keep_the_feature_space(data, tmp_path):
    new = rebuilt(data, tmp_path, "--recipe=default", "--keep=default")
    assert new.space == model().space and new.id != model().id
    tracker = emotide.Tracker(new)
    weights = tracker.weigh([new.features(sentence[: 4 * RATE]) for sentence in sentences()])
    assert weights.sum(1) == pytest.approx(1, abs=1e-4)


def test_the_card_is_written_with_spontaneous_speech_first(data, tmp_path):
    assert main(["card", f"--data={data}", f"--out={tmp_path / 'card.md'}"]) == 0
    text = (tmp_path / "card.md").read_text()
    assert model().id in text and "nan" not in text.split()
    assert (
        text.index("| Rated neutral, no reports | 14 |")
        < text.index("| Only a television |")
        < text.index("| 3 a class |")
    )
