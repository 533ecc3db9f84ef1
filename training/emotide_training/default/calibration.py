"""Sharpness, the leaning toward neutral and the confidence that earns a label, all from held-out speakers.

Unseen actors of the same studio are far easier than real wearers, so each simulated wearer here also has
milder emotions, and is heard clean, through other microphones or in noisy rooms.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from emotide.bundle.manifest import SLOTS
from emotide_training.corpora.clip import CLASSES
from emotide_training.default.material import NEUTRAL
from emotide_training.default.population import MILDNESS, Measured
from emotide_training.default.wearer import Wearer

EPISODES = 30  # of each speaker
SHOTS, TESTS = (0, 1, 3), 6  # of each class
STRENGTHS = 0.4, 1.0  # the range of a simulated wearer's emotions, against the actor's
ORDINARY = 0.9  # share of read speech that is to sound neutral with no reports
UNSURE = 0.3  # share of utterances left without a label at three reports a class


@torch.no_grad()
def calibrate(wearer: Wearer, acted: Measured, ordinary: Measured) -> tuple[float, dict[str, float]]:
    """Sets the wearer's constants; returns the least confidence for a label, and the accuracy on the way."""
    points, classes = _episodes(wearer, acted), torch.arange(len(CLASSES))
    tests, truth = points[:, :, :, -TESTS:].flatten(2, 3), classes.repeat_interleave(TESTS)
    contexts = [
        wearer.infer(points[:, :, :, :n].flatten(2, 3), _labels(n).expand(len(points), -1, -1)) for n in SHOTS
    ]
    evidence = [wearer.evidence(tests, context) for context in contexts]

    read = wearer.evidence(wearer.project(ordinary.clean), contexts[0][0])[:, classes]
    wearer.leaning = (read[:, classes != NEUTRAL].amax(1) - read[:, NEUTRAL]).quantile(ORDINARY)[None]
    wearer.temper = constants = torch.zeros(2, requires_grad=True)

    def logits() -> Tensor:
        found = [wearer.logits(*pair) for pair in zip(evidence, contexts, strict=True)]
        return torch.stack(found)[..., classes]

    def loss() -> Tensor:
        found = logits()
        value = functional.cross_entropy(found.movedim(-1, 1), truth.expand(found.shape[:-1]))
        (constants.grad,) = torch.autograd.grad(value, constants)
        return value

    torch.optim.LBFGS([constants], max_iter=50, line_search_fn="strong_wolfe").step(loss)
    wearer.temper = constants.detach()
    confidence, guesses = logits().softmax(-1).max(-1)
    recalls = 100 * (guesses == truth).float().mean((1, 2))
    scores = {f"uar_shifted_{n}_reports": round(float(r), 1) for n, r in zip(SHOTS, recalls, strict=True)}
    return round(float(confidence[-1].quantile(UNSURE)), 2), scores


def _episodes(wearer: Wearer, acted: Measured) -> Tensor:
    """[wearers, views, classes, reports and then tests, size]"""
    ways = [wearer.project(rows) for rows in (acted.clean, acted.coloured, acted.noisy)]
    emotions = (wearer.centres - wearer.centres[:, NEUTRAL, None])[:, : len(CLASSES), None] / MILDNESS
    wanted, episodes = max(SHOTS) + TESTS, []
    for speaker in np.unique(acted.speakers):
        own = torch.from_numpy(acted.speakers == speaker)
        by_class = [(own & (acted.emotions == c)).nonzero()[:, 0] for c in range(len(CLASSES))]
        # With fewer clips, one would be both a report and a test.
        for number in range(EPISODES if min(map(len, by_class)) >= wanted else 0):
            drawn = torch.stack([rows[torch.randperm(len(rows))[:wanted]] for rows in by_class])
            strengths = torch.empty(len(CLASSES), 1, 1).uniform_(*STRENGTHS)
            episodes.append(ways[number % len(ways)][:, drawn] - (1 - strengths) * emotions)
    return torch.stack(episodes)


def _labels(shots: int) -> Tensor:
    return torch.eye(len(CLASSES), SLOTS).repeat_interleave(shots, 0)
