"""The folder of corpora that `--data` names. Each list is checked at once, and none is decoded for that."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from emotide.errors import InputError
from emotide.io import sheets
from emotide_training import corpora
from emotide_training.corpora.clip import EMOTIONS, Clip, recordings

MOST_RECORDINGS = 10_000  # of one corpus: the recipes hold them in memory
FEWEST_SPEAKERS = 12
FEWEST_TAKES = 9  # of each emotion by each actor


RATINGS, DIALOGUES = "crema-d/processedResults/summaryTable.csv", "resd/labels.csv"


@dataclass(frozen=True)
class Corpora:
    """All that may be trained on."""

    actors: list[Clip]
    ratings: Path
    dialogues: list[Clip]
    readers: list[Clip]
    learners: list[Clip]  # of English, reading aloud
    rooms: list[Path]
    sounds: list[Path]

    @classmethod
    def of(cls, data: Path, *more: str) -> "Corpora":
        folders = "librispeech/train", "speechocean/train", "rooms/train", "esc10/train"
        require(data, RATINGS, DIALOGUES, *folders, *more)
        read, learned, rooms, sounds = (data / name for name in folders)
        return cls(
            actors(data),
            data / RATINGS,
            _dialogues(data),
            readers(read),
            _learners(learned),
            files(rooms),
            files(sounds),
        )


def require(data: Path, *names: str) -> None:
    if missing := [name for name in names if not (data / name).exists()]:
        raise InputError(f"{data} lacks {', '.join(missing)}; docs/model.md gives the layout")


def files(folder: Path) -> list[Path]:
    paths = recordings(folder)
    _check_count(folder, len(paths))
    return paths


def labelled(data: Path, corpus: str) -> list[Clip]:
    clips = corpora.load(f"{corpus}={data / corpus}")
    _check_count(data / corpus, len(clips))
    return clips


def actors(data: Path) -> list[Clip]:
    clips = labelled(data, "crema-d")
    takes = Counter((clip.speaker, clip.label) for clip in clips)
    for actor in _speakers(data / "crema-d", clips):
        for emotion in EMOTIONS:
            if (count := takes[actor, emotion]) < FEWEST_TAKES:
                raise InputError(
                    f"CREMA-D's actor {actor} has {count} clips of {emotion}, and {FEWEST_TAKES} are needed:"
                    " keep or leave out actors whole"
                )
    return clips


def readers(folder: Path) -> list[Clip]:
    """LibriSpeech has no labels. It stands for neutral speech with many different words."""
    clips = [Clip(path, path.stem.split("-")[0], "neutral", "librispeech") for path in files(folder)]
    _speakers(folder, clips)
    return clips


def _learners(folder: Path) -> list[Clip]:
    clips = [Clip(path, path.parent.name, "neutral", "speechocean") for path in files(folder)]
    _speakers(folder, clips)
    return clips


def _dialogues(data: Path) -> list[Clip]:
    """RESD. Each dialogue has two actors, and each of them keeps to one emotion."""
    table, clips = data / DIALOGUES, []
    paths = {path.stem: path for path in files(table.parent)}
    for row in sheets.read(table, ["path", "dialogue", "emotion"]):
        label, path = row["emotion"].replace("enthusiasm", "happiness"), paths.get(Path(row["path"]).stem)
        if label not in EMOTIONS or path is None:
            raise InputError(f"{table} lists {row['path']}, which is missing or has an unknown emotion")
        clips.append(Clip(path, f"{row['dialogue']}/{row['emotion']}", label, "resd"))
    _speakers(table.parent, clips)
    return clips


def _check_count(folder: Path, count: int) -> None:
    if not 0 < count <= MOST_RECORDINGS:
        raise InputError(f"{folder} holds {count:,} recordings; it must hold 1 to {MOST_RECORDINGS:,}")


def _speakers(folder: Path, clips: list[Clip]) -> list[str]:
    speakers = sorted({clip.speaker for clip in clips})
    if len(speakers) < FEWEST_SPEAKERS:
        raise InputError(f"{folder} has {len(speakers)} speakers, and {FEWEST_SPEAKERS} are needed")
    return speakers
