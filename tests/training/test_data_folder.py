"""What the recipes and the card refuse before any work. The recordings are empty files."""

import shutil

import pytest

from emotide_cli.main import main
from emotide_training import data_folder

DEFAULT, LISTENING, CARD = "train --recipe=default", "train --recipe=listening", "card"
ACTORS = range(1001, 1013)


@pytest.fixture(scope="module")
def complete(tmp_path_factory):
    names = [
        "ravdess/03-01-01-01-01-01-01.wav",
        "nemo/EB0_anger_1.wav",
        "crema-d/processedResults/summaryTable.csv",
    ]
    for part in ("train", "test"):
        names += [f"rooms/{part}/a.wav", f"esc10/{part}/a.wav", f"esc10/{part}/README.txt"]
        names += [f"librispeech/{part}/{reader}-1-1.wav" for reader in range(12)]
    names += [
        "music/train/a.wav",
        *(f"{folder}/{n}/{n}.wav" for folder in ("resd", "speechocean/train") for n in range(12)),
    ]
    for emotion in ("ANG", "HAP", "SAD", "NEU", "FEA", "DIS"):
        names += [f"crema-d/{actor}_AA{take}_{emotion}_XX.wav" for actor in ACTORS for take in "ABCDEFGHI"]
    data = tmp_path_factory.mktemp("data")
    for name in names:
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).touch()
    (data / "resd/labels.csv").write_text(
        "path,dialogue,emotion\n" + "".join(f"{n}/{n}.wav,{n},anger\n" for n in range(12))
    )
    people = "".join(f"{actor},30,Female,Unknown\n" for actor in ACTORS if actor != 1010)
    (data / "crema-d/VideoDemographics.csv").write_text(f"ActorID,Age,Sex,Race\n{people}")
    return data


@pytest.mark.parametrize(
    ("command", "removed", "cause"),
    [
        (
            DEFAULT,
            "*/train",
            "lacks librispeech/train, speechocean/train, rooms/train, esc10/train, music/train",
        ),
        (DEFAULT, "crema-d/processed*", "lacks crema-d/processedResults/summaryTable.csv"),
        (DEFAULT, "crema-d/*_AAA_FEA_*", "actor 1001 has 8 clips of fear"),
        (DEFAULT, "esc10/train/a.wav", "holds 0 recordings"),
        (DEFAULT, "resd/3/*", "lists 3/3.wav, which is missing"),
        (LISTENING, "crema-d/1001_*", "crema-d has 11 speakers"),
        (LISTENING, "librispeech/train/0-*", "train has 11 speakers"),
        (CARD, "crema-d/Video*", "lacks crema-d/VideoDemographics.csv"),
        (CARD, "rooms/test/*", "holds 0 recordings"),
        (CARD, "rooms/train", "does not give the age of actor 1010"),
        (f"{CARD} --model=is09", "rooms/train", "default recipe"),
    ],
)
def test_what_is_lacking_is_named(complete, tmp_path, capsys, command, removed, cause):
    data = shutil.copytree(complete, tmp_path / "data")
    for path in list(data.glob(removed)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert main([*command.split(), f"--data={data}", f"--out={tmp_path / 'out'}"]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_corpus_too_large_to_hold_is_refused(complete, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(data_folder, "MOST_RECORDINGS", 600)
    assert main([*DEFAULT.split(), f"--data={complete}", f"--out={tmp_path / 'out'}"]) == 1
    assert "holds 648 recordings; it must hold 1 to 600" in capsys.readouterr().err
