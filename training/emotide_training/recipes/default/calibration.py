"""Sharpness, the leanings toward neutral, the confidence for a label and the mistakes to expect.

All come from held-out speakers. Unseen actors of one studio are far easier than real wearers, so simulated
wearers differ from them, and are heard through other microphones or in noisy rooms.
"""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from emotide.bundle.manifest import SLOTS, Abstention
from emotide_training.corpora.clip import CLASSES
from emotide_training.recipes.abstention import MOSTLY, abstention
from emotide_training.recipes.default.personal import VIEWS, PersonalModel
from emotide_training.recipes.default.population import MILDNESS, Measured, means
from emotide_training.recipes.descent import minimise
from emotide_training.recipes.material import NEUTRAL
from emotide_training.recipes.weighing import Guess

T = TypeVar("T")

WEARERS = 900
# A third are the actors, but milder. The rest show emotion more as another language's speakers do, and
# half of those also talk as variously as a reader or a speaker in a dialogue.
STUDIO, EVERYDAY = (torch.arange(WEARERS) % 3 == kind for kind in (0, 2))
MILDER, FOREIGN = (0, 0.6), (0.5, 1)  # the range of how much of the studio's way with an emotion they lose
REPORTS, TESTS = 4, 6  # of each class. The last report is the mean of all but the tests, and stands for many.
MANY = 10
# Reports of each class. The first three are the ones that are scored.
TEACHINGS: tuple[tuple[int, ...], ...] = (0, 0, 0, 0), (1, 1, 1, 1), (3, 3, 3, 3), (0, 0, 0, 3)
TEACHINGS += (0, 0, 0, MANY), (2, 2, 2, MANY), (0, 1, 3, MANY), (2, 0, 0, 1), (MANY,) * 4
CALM = 3  # the teaching of a few neutral reports alone
UNSURE = 0.3  # share of utterances left without a label at three reports a class
KNOWN = torch.arange(len(CLASSES))


@torch.no_grad()
def calibrate(
    model: PersonalModel, acted: Measured, read: Measured, dialogue: Measured, learners: Measured
) -> tuple[Abstention, dict[str, float]]:
    """Sets the model's constants; returns when to abstain, and the accuracy on the way."""
    points, mended = _wearers(model, acted, dialogue, learners)
    tests, truth = points[..., REPORTS:, :].flatten(2, 3), KNOWN.repeat_interleave(TESTS)
    contexts = torch.stack([_taught(model, points, teaching) for teaching in TEACHINGS])
    evidence = torch.stack([model.evidence(tests[STUDIO], context[STUDIO]) for context in contexts[:3]])

    readers = model.evidence(model.project(read.clean)[0], contexts[0, 0])[:, KNOWN]
    model.leaning = (readers[:, KNOWN != NEUTRAL].amax(1) - readers[:, NEUTRAL]).quantile(MOSTLY)[None]
    model.temper = torch.zeros(2, requires_grad=True)

    def surprise() -> Tensor:
        logits = model.logits(evidence, contexts[:3, STUDIO])[..., KNOWN]
        return functional.cross_entropy(logits.movedim(-1, 1), truth.expand(logits.shape[:-1]))

    minimise(surprise, [model.temper], 100, rate=0.1)
    model.temper = model.temper.detach()

    classes = (torch.arange(SLOTS) < len(CLASSES)).float()
    each = [
        model.guess(tests, mended[..., REPORTS:, :].flatten(1, 2), context, classes) for context in contexts
    ]
    guesses = Guess(*(torch.stack(parts)[..., : len(CLASSES)] for parts in zip(*each, strict=True)))
    model.weighing.fit(guesses, NEUTRAL, mild=~STUDIO)

    confidence, likeliest = guesses.probabilities[:3, STUDIO].max(-1)
    recalls = (100 * (likeliest == truth).float().mean((1, 2))).tolist()
    cold, calm = (
        guesses.probabilities[level, EVERYDAY][:, truth == NEUTRAL].flatten(0, 1) for level in (0, CALM)
    )
    limits = abstention(CLASSES, round(float(confidence[2].quantile(UNSURE)), 2), cold, calm)
    return limits, {
        f"uar_shifted_{n[0]}_reports": round(r, 1) for n, r in zip(TEACHINGS, recalls, strict=False)
    }


def _taught(model: PersonalModel, points: Tensor, teaching: tuple[int, ...]) -> Tensor:
    counts, places = torch.tensor(teaching)[:, None], torch.arange(REPORTS)
    used = torch.where(counts < MANY, places < counts, MANY * (places == REPORTS - 1)).flatten()
    labels = torch.eye(len(CLASSES), SLOTS).repeat_interleave(REPORTS, 0) * used[:, None]
    return model.infer(points[..., :REPORTS, :].flatten(2, 3), labels.expand(len(points), -1, -1))


def _wearers(
    model: PersonalModel, acted: Measured, dialogue: Measured, read: Measured
) -> tuple[Tensor, Tensor]:
    """Points [wearers, views, classes, reports and then tests, size], and how far each was mended."""
    actors = list(_speakers(model, acted, KNOWN))
    talkers = [talk for speech in (dialogue, read) for (talk,) in _speakers(model, speech, KNOWN[[NEUTRAL]])]
    abroad = means(model.project(dialogue.clean)[0].transpose(0, 1).flatten(1), dialogue.emotions)[KNOWN]
    foreign, studio = (
        functional.pad((centres - centres[:, NEUTRAL, None])[:, KNOWN, None], (0, 1))
        for centres in (abroad.unflatten(1, (VIEWS, -1)).transpose(0, 1), model.centres / MILDNESS)
    )
    wearers = []
    for number in range(WEARERS):
        points = torch.stack([_draw(clips) for clips in _any(actors)], 2)
        if EVERYDAY[number]:  # another's calm talk, moved as the actor's emotions move the actor
            talk, centres = _any(talkers), points.mean(3, keepdim=True)
            points = torch.stack([_draw(talk) for _ in CLASSES], 2) + centres - centres[:, :, NEUTRAL, None]
        # One way of being heard throughout, or a quiet set-up and then days in all kinds of places.
        ways = (
            2
            * (torch.rand(len(CLASSES), REPORTS + TESTS) < torch.rand(()))
            * (torch.arange(REPORTS + TESTS) >= REPORTS)
        )
        ways = ways if number % 2 else torch.randint(3, ()).expand_as(ways)
        heard = (points * functional.one_hot(ways, 3).movedim(-1, 0)[:, None, ..., None]).sum(0)
        lost = torch.empty(len(CLASSES), 1, 1).uniform_(*(MILDER if STUDIO[number] else FOREIGN))
        wearers.append(heard - lost * (studio if STUDIO[number] else studio - foreign))
    found = torch.stack(wearers)
    return found[..., :-1], found[:, 0, ..., -1:]


def _speakers(model: PersonalModel, speech: Measured, classes: Tensor) -> Iterator[list[Tensor]]:
    """For each speaker and class, [ways, views, utterances, size and how far each was mended]."""
    projected = map(model.project, (speech.clean, speech.coloured, speech.noisy))
    ways = torch.stack([torch.cat([points, far.expand(len(points), -1, -1)], 2) for points, far in projected])
    for speaker in np.unique(speech.speakers):
        chosen = [torch.from_numpy(speech.speakers == speaker) & (speech.emotions == c) for c in classes]
        # With fewer utterances, one would be both a report and a test.
        if min(int(rows.sum()) for rows in chosen) >= REPORTS - 1 + TESTS:
            yield [ways[:, :, rows] for rows in chosen]


def _draw(utterances: Tensor) -> Tensor:
    tests, others = utterances[:, :, torch.randperm(utterances.shape[2])].tensor_split([TESTS], 2)
    return torch.cat([others[:, :, : REPORTS - 1], others.mean(2, keepdim=True), tests], 2)


def _any(choices: list[T]) -> T:
    return choices[int(torch.randint(len(choices), ()))]
