"""The feed-forward baselines: in-domain, out-of-domain and fine-tuned (Feng and Chaspari, 4.5.1 and 4.5.3).

A network this small spends its time in torch's overhead, so a trial's networks are trained side by side:
every weight has a leading axis with one entry for each network.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from emotide_training.cache import Array, Arrays, remember
from emotide_training.study.domain import Domain
from emotide_training.study.protocol import Episode, Trial
from emotide_training.study.settings import Fnn, MethodSettings

HIDDEN = (32, 16, 16)
MOST_FOLDS = 25  # each trains on nearly every clip, so one for each speaker would cost the corpus's square


def train(source: Domain, target: Domain, settings: MethodSettings, seed: int) -> Arrays:
    def compute() -> Arrays:
        rows = [np.arange(len(source.labels))]
        weights = fit(_initial(source, seed), source, rows, settings.fnn, seed, settings.fnn.source_noise)
        return {str(index): weight.numpy() for index, weight in enumerate(weights)}

    return remember("fnn", (source.fingerprint, settings.fnn, seed), compute)


def out_of_domain(trial: Trial) -> Arrays:
    clips = np.arange(len(trial.target.labels))
    return _score(trial, [Episode(clips[:0], clips)], _weights(trial.trained))


def in_domain(trial: Trial) -> Arrays:
    groups = trial.target.speakers % MOST_FOLDS
    folds = [Episode(np.flatnonzero(groups != g), np.flatnonzero(groups == g)) for g in np.unique(groups)]
    start = _initial(trial.target, trial.seed)
    return {"predicted": _tune(trial, folds, start, trial.settings.fnn.source_noise)["predicted"]}


def fine_tune(trial: Trial) -> Arrays:
    return _tune(trial, trial.episodes(), _weights(trial.trained))


def fit(
    start: list[Tensor], domain: Domain, rows: Sequence[Array], settings: Fnn, seed: int, noise: float = 0
) -> list[Tensor]:
    """A copy of the network `start` for each set of `rows`, trained on that set alone."""
    weights = [weight.repeat(len(rows), 1, 1).requires_grad_() for weight in start]
    optimiser = torch.optim.Adam(weights, settings.rate, fused=True)
    values, targets = torch.tensor(domain.values), torch.eye(len(domain.classes))[torch.tensor(domain.labels)]
    padded = torch.nn.utils.rnn.pad_sequence([torch.tensor(r) for r in rows], True, -1).numpy()
    random = np.random.default_rng(seed)
    batches = math.ceil(padded.shape[1] / settings.batch)
    for _ in range(settings.epochs):
        for batch in torch.from_numpy(random.permuted(padded, axis=1)).tensor_split(batches, dim=1):
            real = (batch >= 0).float()[..., None]
            shares = real / real.sum(1, keepdim=True).clamp(min=1)
            inputs = values[batch]
            if noise:
                inputs += noise * torch.from_numpy(random.standard_normal(inputs.shape, np.float32))
            logits = _forward(weights, inputs)[0]
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(
                logits, targets[batch], shares, reduction="sum"
            ).backward()
            optimiser.step()
    return [weight.detach() for weight in weights]


def _tune(trial: Trial, episodes: list[Episode], start: list[Tensor], noise: float = 0) -> Arrays:
    rows = [episode.labelled for episode in episodes]
    return _score(trial, episodes, fit(start, trial.target, rows, trial.settings.fnn, trial.seed, noise))


def _score(trial: Trial, episodes: list[Episode], weights: list[Tensor]) -> Arrays:
    results = []
    for index, episode in enumerate(episodes):
        own = [weight[index : index + 1] for weight in weights]
        logits, hidden = _forward(own, torch.tensor(trial.target.values[episode.scored])[None])
        results.append((logits[0].argmax(1).numpy(), hidden[0].numpy()))
    return trial.outcome(episodes, results)


def _forward(weights: list[Tensor], values: Tensor) -> tuple[Tensor, Tensor]:
    """The logits, and the last hidden layer."""
    for matrix, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        values = torch.baddbmm(bias, values, matrix).relu()
    return torch.baddbmm(weights[-1], values, weights[-2]), values


def _initial(domain: Domain, seed: int) -> list[Tensor]:
    """As `torch.nn.Linear` starts."""
    random = torch.Generator().manual_seed(seed)
    return [
        (2 * torch.rand(1, rows, outputs, generator=random) - 1) / math.sqrt(inputs)
        for inputs, outputs in itertools.pairwise((domain.values.shape[1], *HIDDEN, len(domain.classes)))
        for rows in (inputs, 1)
    ]


def _weights(trained: Arrays) -> list[Tensor]:
    return [torch.tensor(trained[str(index)]) for index in range(len(trained))]
