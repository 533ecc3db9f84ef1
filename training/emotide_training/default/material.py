"""The recordings that the recipe reads, cut as a device would cut them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emotide.audio import RATE, Floats
from emotide.errors import InputError
from emotide.io import sheets
from emotide.listening import segmenter
from emotide_training import extractors
from emotide_training.corpora.clip import EMOTIONS, Clip, read
from emotide_training.default.encoder import level

NEUTRAL = EMOTIONS.index("neutral")
VOTES = "AHSNFD"  # as CREMA-D's raters' table spells them
ROOM, NOISE = 12_000, 5 * RATE  # samples kept of each
SILENT = 1e-3  # RMS


@dataclass(frozen=True)
class Speech:
    """Utterances, with one row of each array apiece."""

    samples: list[Tensor]
    speakers: NDArray[np.str_]
    emotions: Tensor  # indices into EMOTIONS
    votes: Tensor  # [utterances, EMOTIONS]: what raters heard in the voice alone

    def __len__(self) -> int:
        return len(self.samples)

    def where(self, chosen: NDArray[np.bool_]) -> "Speech":
        rows = np.flatnonzero(chosen)
        return Speech(
            [self.samples[i] for i in rows], self.speakers[rows], self.emotions[rows], self.votes[rows]
        )

    def split(self, every: int) -> tuple["Speech", "Speech"]:
        """Those to train on, and those to hold out."""
        unseen = np.isin(self.speakers, held_out(self.speakers.tolist(), every))
        return self.where(~unseen), self.where(unseen)


def held_out(speakers: Sequence[str], every: int) -> list[str]:
    return sorted(set(speakers))[every - 1 :: every]


def acted(clips: Sequence[Clip], ratings: Path) -> Speech:
    heard = {row["filename"]: row["voicevote"] for row in sheets.read(ratings, ["filename", "voicevote"])}
    return _speech(clips, heard, whole=True)


def ordinary(clips: Sequence[Clip]) -> Speech:
    return _speech(clips, {}, whole=False)


def rooms(paths: Sequence[Path]) -> Tensor:
    """[rooms, ROOM] impulse responses, each from its direct sound on."""
    aligned = [response[max(np.abs(response).argmax() - 16, 0) :] for response in map(read, paths)]
    return torch.from_numpy(np.stack([np.pad(response, (0, ROOM))[:ROOM] for response in aligned]))


def noises(paths: Sequence[Path]) -> Tensor:
    """[sounds, NOISE] of unit power."""
    sounds = [np.resize(read(path), NOISE) for path in paths]
    return torch.from_numpy(np.stack([sound / sound.std() for sound in sounds if sound.std() > SILENT]))


def _speech(clips: Sequence[Clip], ballots: Mapping[str, str], whole: bool) -> Speech:
    """A clip without a ballot was heard as it was meant."""
    pool = joblib.Parallel(-1 if len(clips) > 1_000 else 1, return_as="generator")
    cut = zip(clips, pool(joblib.delayed(_spoken)(clip.path, whole) for clip in clips), strict=True)
    found = [(clip, level(torch.tensor(samples))) for clip, utterances in cut for samples in utterances]
    if not found:
        raise InputError(f"there is no speech in {clips[0].path.parent}")
    emotions = [EMOTIONS.index(clip.label) for clip, _ in found]
    heard = [ballots.get(clip.path.stem, VOTES[e]) for (clip, _), e in zip(found, emotions, strict=True)]
    votes = torch.tensor([[float(vote in ballot) for vote in VOTES] for ballot in heard])
    return Speech(
        [samples for _, samples in found],
        np.array([clip.speaker for clip, _ in found]),
        torch.tensor(emotions),
        votes / votes.sum(1, keepdim=True),
    )


def _spoken(path: Path, whole: bool) -> list[Floats]:
    listener, samples = extractors.model("is09"), read(path)
    cut = [segmenter.trim(listener, samples)] if whole else segmenter.utterances(listener, samples)
    return [utterance.samples for utterance in cut if utterance.speech]
