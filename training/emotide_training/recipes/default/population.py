"""How emotions, speakers, words and rooms move the features: the prior that `PersonalModel` starts from."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, linalg

from emotide.bundle.manifest import SLOTS
from emotide_training.corpora.clip import CLASSES, EMOTIONS
from emotide_training.recipes.default.encoder import HEAD
from emotide_training.recipes.default.personal import FEATURES, HIDDEN, SIZE, PersonalModel
from emotide_training.recipes.descent import minimise
from emotide_training.recipes.material import NEUTRAL

# Each view is fitted alone. The head has seen these very labels, and in one view it would drown the rest.
VIEWS = slice(0, FEATURES - HEAD), slice(FEATURES - HEAD, FEATURES)
MENDING_STEPS = 1_500
MILDNESS = 0.6  # of an emotion in life, against the same emotion in the studio


@dataclass(frozen=True)
class Measured:
    """The features of the same utterances, heard three ways."""

    clean: Tensor
    coloured: Tensor  # by another microphone
    noisy: Tensor  # in a room, with noise
    speakers: NDArray[np.str_]
    emotions: Tensor


@dataclass(frozen=True)
class Variation:
    """Covariances in one view."""

    centres: Tensor  # [EMOTIONS, features]
    utterance: Tensor  # within one speaker and emotion
    manner: Tensor  # between speakers' ways with one emotion
    offset: Tensor  # between wearers


def fit(acted: Measured, ordinary: Measured, *others: Measured) -> PersonalModel:
    """`others` show how words, rooms and noise vary: as a measure of the classes, they did harm."""
    wearer = PersonalModel()
    wearer.mean, wearer.scale = acted.clean.mean(0), acted.clean.std(0).clamp(min=1e-4)
    everything = [acted, ordinary, *others]
    mending = _mending(wearer, everything)
    for number, view in enumerate(VIEWS):
        variation = _variation(*(_standard(wearer, mending, speech, view) for speech in everything))
        axes, spreads = _axes(variation)
        centres = variation.centres[NEUTRAL].lerp(variation.centres, MILDNESS) @ axes
        # A study's own class starts as some emotion, it is not known which.
        felt = centres[torch.arange(len(EMOTIONS)) != NEUTRAL]
        known = (torch.arange(SLOTS) < len(CLASSES))[:, None]
        wearer.projection[view, number * SIZE : (number + 1) * SIZE] = axes
        wearer.centres[number] = felt.mean(0)
        wearer.centres[number, : len(CLASSES)] = centres[: len(CLASSES)]
        wearer.spreads[number] = spreads + ~known * 2 * felt.var(0)
        wearer.offset_precision[number] = linalg.inv(axes.T @ variation.offset @ axes)
    wearer.mending = mending @ wearer.projection
    return wearer


def _mending(wearer: PersonalModel, speech: list[Measured]) -> Tensor:
    """Sets `into`, and returns [hidden, features]: together they take noisy features back to clean ones."""
    clean = wearer.standardise(torch.cat([one.clean for one in speech]))
    noisy = wearer.standardise(torch.cat([one.noisy for one in speech]))
    wearer.into = (torch.randn_like(wearer.into) / FEATURES**0.5 / 2).requires_grad_()
    mending = torch.zeros(HIDDEN, FEATURES, requires_grad=True)

    def loss() -> Tensor:
        rows, share = torch.randint(len(clean), [192]), (1.8 * torch.rand(192, 1) - 0.6).clamp(0, 1)
        heard = clean[rows].lerp(noisy[rows], share)
        mended = heard + wearer.disturbances(heard + 0.2 * torch.randn_like(heard)) @ mending
        return (mended - clean[rows]).square().mean()

    minimise(loss, [wearer.into, mending], MENDING_STEPS, rate=1e-3, decay=0.1)
    wearer.into = wearer.into.detach()
    return mending.detach()


def _variation(acted: Measured, ordinary: Measured, *others: Measured) -> Variation:
    """The weights make up for how little 91 actors with twelve sentences in one studio can vary."""
    speakers, readers, cells = _numbers(acted.speakers), _numbers(ordinary.speakers), _cells(acted)
    centres = means(acted.clean, acted.emotions)
    gaps = acted.clean - centres[acted.emotions]
    offsets, manners, voices = means(gaps, speakers), means(gaps, cells), means(ordinary.clean, readers)

    within = _square(gaps - manners[cells]) * len(gaps) / max(len(gaps) - len(manners), 1)
    manner = 1.2 * _square(manners[cells] - offsets[speakers]) - within * len(manners) / len(gaps)
    talk = [_square(one.clean - means(one.clean, _cells(one))[_cells(one)]) for one in (ordinary, *others)]
    words = torch.stack(talk).mean(0)
    people = 0.7 * _square(offsets) + 0.3 * _square(voices - voices.mean(0))
    # Reading aloud is no emotion, so whatever sets it apart from acted neutral speech is a mere offset.
    style = _square((voices.mean(0) - centres[NEUTRAL])[None])
    microphone, noise = _square(acted.coloured - acted.clean), _square(acted.noisy - acted.clean)
    anything = torch.eye(len(within))
    return Variation(
        centres,
        utterance=0.8 * within + 0.2 * words + 0.05 * noise + 0.5 * anything,
        manner=manner + 0.4 * people,
        offset=1.5 * (people + style + anything) + 0.5 * (microphone + noise),
    )


def _axes(variation: Variation) -> tuple[Tensor, Tensor]:
    """[features, SIZE], where utterances vary by 1 and manners independently; and the manners' variances."""
    emotion = _square(variation.centres - variation.centres.mean(0))
    personal = _diagonalise(variation.manner + emotion, variation.utterance)[1]
    # Those that serve best for a stranger.
    total = variation.utterance + variation.manner + variation.offset
    general = linalg.solve(total, (variation.centres[1:] - variation.centres[0]).T)
    span = torch.cat([personal[:, general.shape[1] - SIZE :], general], 1)
    manner = 0.3 * variation.manner + 0.15 * emotion
    spreads, turn = _diagonalise(span.T @ manner @ span, span.T @ variation.utterance @ span)
    return span @ turn, spreads.clamp(min=0) + 0.05


def _diagonalise(signal: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Variances of the signal, rising, along axes where the noise is white."""
    whiten = linalg.inv(linalg.cholesky(noise)).T
    variances, axes = linalg.eigh(whiten.T @ signal @ whiten)
    return variances, whiten @ axes


def _standard(wearer: PersonalModel, mending: Tensor, speech: Measured, view: slice) -> Measured:
    ways = map(wearer.standardise, (speech.clean, speech.coloured, speech.noisy))
    clean, coloured, noisy = ((rows + wearer.disturbances(rows) @ mending)[:, view].double() for rows in ways)
    return Measured(clean, coloured, noisy, speech.speakers, speech.emotions)


def _cells(speech: Measured) -> Tensor:
    """A number for each pair of speaker and emotion."""
    return _numbers((_numbers(speech.speakers) * len(EMOTIONS) + speech.emotions).numpy())


def _numbers(names: NDArray[np.generic]) -> Tensor:
    return torch.from_numpy(np.unique(names, return_inverse=True)[1])


def means(rows: Tensor, groups: Tensor) -> Tensor:
    counts = groups.bincount()[:, None]
    return rows.new_zeros(len(counts), rows.shape[1]).index_add(0, groups, rows) / counts


def _square(rows: Tensor) -> Tensor:
    return rows.T @ rows / len(rows)
