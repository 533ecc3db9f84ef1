"""IEMOCAP, MSP-IMPROV and eNTERFACE'05, whose labels lie outside the files' names."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from emotide.errors import InputError
from emotide_training.corpora.clip import Clip, by_stem, files, recordings, spell

_IEMOCAP_TURN = re.compile(
    r"\[[\d.]+ - [\d.]+\]\s+((Ses\d\d)[FM]_(impro|script)\w+_([FM])\d+)\s+([a-z]{3})\b"
)
_MSP_TURN = re.compile(r"(?:UTD|MSP)-(IMPROV-S\d\d[A-Z]-([FM]\d\d)-[\w-]+)\.\w+\s*;\s*([A-Z])\s*;")
_MSP_LABELS = {"A": "anger", "H": "happiness", "S": "sadness", "N": "neutral"}


def iemocap(folder: Path, corpus: str, *, dialogs: tuple[str, ...] = ("impro", "script")) -> list[Clip]:
    """Excitement counts as happiness, as is usual. Turns on which the raters did not agree are left out."""
    audio = by_stem(folder)
    clips = []
    labels = (path for path in files(folder) if path.match("EmoEvaluation/Ses*.txt"))
    for turn in _turns(labels, _IEMOCAP_TURN):
        name, session, dialog, sex, label = turn.groups()
        if dialog in dialogs and label not in ("xxx", "oth"):
            # The letter after the session says who wore the markers, not who speaks.
            path = audio.get(name, folder / f"{name}.wav")
            clips.append(Clip(path, session + sex, spell("hap" if label == "exc" else label), corpus))
    return clips


def msp_improv(folder: Path, corpus: str) -> list[Clip]:
    """The label is the raters' consensus, not the intended emotion in the file's name."""
    audio = by_stem(folder)
    labels = [path for path in files(folder) if path.name in ("Evalution.txt", "Evaluation.txt")]
    if not labels:
        raise InputError(f"{folder} has no Evalution.txt, which holds MSP-IMPROV's labels")
    return [
        Clip(
            audio.get(f"MSP-{turn[1]}", folder / f"MSP-{turn[1]}.wav"), turn[2], _MSP_LABELS[turn[3]], corpus
        )
        for turn in _turns(labels, _MSP_TURN)
        if turn[3] in _MSP_LABELS
    ]


def enterface(folder: Path, corpus: str) -> list[Clip]:
    """Goes by the folders, as some files are misnamed. Subject 6, never cut into sentences, is left out."""
    return [
        Clip(path, str(int(match[1])), spell(match[2]), corpus)
        for path in recordings(folder, _enterface_place)
        if (match := _enterface_place(path))
    ]


def _enterface_place(path: Path) -> re.Match[str] | None:
    return re.fullmatch(r"subject[ _]?(\d+)/([a-z]+)/sentence[ _]?\d+", "/".join(path.parts[-4:-1]).lower())


def _turns(labels: Iterable[Path], pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """Each turn once, even where a folder holds two copies of the labels."""
    turns = {
        match[1]: match
        for file in sorted(labels)
        for match in pattern.finditer(file.read_text(encoding="utf-8", errors="replace"))
    }
    return iter(turns.values())
