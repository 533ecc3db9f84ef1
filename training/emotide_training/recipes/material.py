"""The recordings that the recipes read, cut as a device would cut them."""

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
from emotide_training.data_folder import Corpora
from emotide_training.recipes.channel import Surroundings, level

NEUTRAL = EMOTIONS.index("neutral")
VOTES = "AHSNFD"  # as CREMA-D's raters' table spells them
ROOM, NOISE = 12_000, 5 * RATE  # samples kept of each
SILENT = 1e-3  # RMS


@dataclass(frozen=True)
class Speech:
    """Utterances, with one row of each array apiece."""

    samples: list[Tensor]
    speakers: NDArray[np.str_]  # as paths: those of one folder were recorded alike
    emotions: Tensor  # indices into EMOTIONS
    votes: Tensor  # [utterances, EMOTIONS]: what raters heard in the voice alone
    efforts: Tensor  # dB above the speaker's neutral speech; 0 where the corpus has lost that

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, rows: NDArray[np.intp]) -> "Speech":
        samples = [self.samples[i] for i in rows]
        return Speech(samples, self.speakers[rows], self.emotions[rows], self.votes[rows], self.efforts[rows])

    def split(self, every: int) -> tuple["Speech", "Speech"]:
        """Those to train on, and those to hold out."""
        unseen = np.isin(self.speakers, held_out(self.speakers.tolist(), every))
        return self.take(np.flatnonzero(~unseen)), self.take(np.flatnonzero(unseen))


def held_out(speakers: Sequence[str], every: int) -> list[str]:
    return sorted(set(speakers))[every - 1 :: every]


def joined(*parts: Speech) -> Speech:
    columns = (
        torch.cat([getattr(part, name) for part in parts]) for name in ("emotions", "votes", "efforts")
    )
    return Speech(
        [clip for part in parts for clip in part.samples],
        np.concatenate([part.speakers for part in parts]),
        *columns,
    )


def acted(corpora: Corpora) -> Speech:
    """CREMA-D alone was recorded at one gain, so its levels show effort."""
    heard = {
        row["filename"]: row["voicevote"] for row in sheets.read(corpora.ratings, ["filename", "voicevote"])
    }
    speech = _speech(corpora.actors, heard, whole=True)
    for name in np.unique(speech.speakers):
        own = torch.from_numpy(speech.speakers == name)
        speech.efforts[own] -= speech.efforts[own & (speech.emotions == NEUTRAL)].mean().nan_to_num()
    return speech


def spoken(clips: Sequence[Clip], *, whole: bool = False) -> Speech:
    """Each utterance apart, or with `whole` each clip from its first speech to its last."""
    speech = _speech(clips, {}, whole)
    speech.efforts.zero_()
    return speech


def channel(corpora: Corpora) -> Surroundings:
    return Surroundings(rooms(corpora.rooms), noises(corpora.sounds))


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
    found = [(clip, torch.from_numpy(samples)) for clip, utterances in cut for samples in utterances]
    if not found:
        raise InputError(f"there is no speech in {clips[0].path.parent}")
    emotions = [EMOTIONS.index(clip.label) for clip, _ in found]
    heard = [ballots.get(clip.path.stem, VOTES[e]) for (clip, _), e in zip(found, emotions, strict=True)]
    votes = torch.tensor([[float(vote in ballot) for vote in VOTES] for ballot in heard])
    levels = torch.tensor([20 * samples.std().log10() for _, samples in found])
    return Speech(
        [samples.copy_(level(samples)) for _, samples in found],
        np.array([f"{clip.corpus}/{clip.speaker}" for clip, _ in found]),
        torch.tensor(emotions),
        votes / votes.sum(1, keepdim=True),
        levels,
    )


def _spoken(path: Path, whole: bool) -> list[Floats]:
    listener, samples = extractors.model("is09"), read(path)
    cut = [segmenter.trim(listener, samples)] if whole else segmenter.utterances(listener, samples)
    return [utterance.clean.copy() for utterance in cut if utterance.speech]
