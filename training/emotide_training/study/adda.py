"""Adversarial discriminative domain adaptation of a CNN, then fine-tuning (Feng and Chaspari, 4.5.3)."""

import copy
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from tqdm import trange

from emotide_training.cache import Array, Arrays, remember
from emotide_training.study.domain import Domain
from emotide_training.study.protocol import Trial
from emotide_training.study.settings import Adda, MethodSettings
from emotide_training.study.spectrogram import BANDS, PATCH, patches

WIDTH = 128


class Cnn(nn.Module):
    def __init__(self, classes: int, dropout: float) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            *(nn.Conv1d(BANDS, WIDTH, 15), nn.ReLU(), nn.MaxPool1d(3, 2)),
            *(nn.Conv1d(WIDTH, WIDTH, 3, dilation=2), nn.ReLU(), nn.MaxPool1d(3, 2)),
            *(nn.AdaptiveMaxPool1d(1), nn.Flatten()),
        )
        self.head = _dense(classes, dropout)

    def forward(self, patches: Tensor) -> Tensor:
        return self.head(self.encoder(patches))


def train(source: Domain, target: Domain, settings: MethodSettings, seed: int) -> Arrays:
    """Train on the source; then align the encoder to the target's clips, whose labels it does not see."""
    own = settings.adda

    def on_source() -> Arrays:
        torch.manual_seed(seed)
        cnn = Cnn(len(source.classes), own.dropout)
        epochs = trange(own.source_epochs, desc="ADDA on the source", unit="epoch", disable=None)
        _fit(cnn, source, np.arange(len(source.labels)), epochs, own)
        return _save(cnn)

    def aligned() -> Arrays:
        key = (source.fingerprint, own.source_epochs, own.rate, own.batch, own.dropout, seed)
        cnn = _load(remember("adda-source", key, on_source), source, own)
        torch.manual_seed(seed)
        align(cnn, source, target, own)
        return _save(cnn)

    return remember("adda", (source.fingerprint, target.fingerprint, own, seed), aligned)


def fine_tune(trial: Trial) -> Arrays:
    own, episodes, results = trial.settings.adda, trial.episodes(), []
    torch.manual_seed(trial.seed)
    for episode in episodes:
        cnn = _load(trial.trained, trial.target, own)
        _fit(cnn, trial.target, episode.labelled, range(own.tuning_epochs), own)
        results.append(_predict(cnn, trial.target, episode.scored))
    return trial.outcome(episodes, results)


def align(cnn: Cnn, source: Domain, target: Domain, settings: Adda) -> None:
    """Move the encoder until a critic takes its target patches for the frozen encoder's source patches."""
    frozen, critic = copy.deepcopy(cnn.encoder), _dense(1, 0)
    critic_optimiser = torch.optim.Adam(critic.parameters(), settings.rate, betas=(0.5, 0.999))
    optimiser = torch.optim.Adam(cnn.encoder.parameters(), settings.adversarial_rate, betas=(0.5, 0.999))
    source_starts, target_starts = (patches(d.lengths, np.arange(len(d.labels)))[0] for d in (source, target))
    ones = torch.ones(settings.batch, 1)

    def draw(domain: Domain, starts: Array) -> Tensor:
        return _cut(domain, starts[torch.randint(len(starts), (settings.batch,)).numpy()])

    for _ in trange(settings.adversarial_steps, desc="ADDA's alignment", unit="step", disable=None):
        with torch.no_grad():
            real = frozen(draw(source, source_starts))
        moved = cnn.encoder(draw(target, target_starts))
        verdicts = critic(torch.cat([real, moved.detach()]))
        _step(critic_optimiser, binary_cross_entropy_with_logits(verdicts, torch.cat([ones, 0 * ones])))
        _step(optimiser, binary_cross_entropy_with_logits(critic(moved), ones))


def _fit(cnn: Cnn, domain: Domain, clips: Array, epochs: Iterable[int], settings: Adda) -> None:
    starts, owners = patches(domain.lengths, clips)
    labels = torch.tensor(domain.labels[clips][owners])
    optimiser = torch.optim.Adam(cnn.parameters(), settings.rate, fused=True)
    for _ in epochs:
        for batch in torch.randperm(len(starts)).tensor_split(-(-len(starts) // settings.batch)):
            _step(optimiser, cross_entropy(cnn(_cut(domain, starts[batch.numpy()])), labels[batch]))


@torch.no_grad()
def _predict(cnn: Cnn, domain: Domain, clips: Array) -> tuple[Array, Array]:
    """The majority of each clip's patches, and their mean last hidden layer."""
    cnn.eval()
    starts, owners = patches(domain.lengths, clips)
    chunks = np.array_split(starts, -(-len(starts) // 128))
    hidden = torch.cat([cnn.head[:-1](cnn.encoder(_cut(domain, chunk))) for chunk in chunks])
    chances = cnn.head[-1](hidden).softmax(1)
    votes = torch.eye(chances.shape[1])[chances.argmax(1)] + 1e-4 * chances  # the chances only break ties
    index, sizes = torch.tensor(owners), np.bincount(owners)[:, None]
    votes, hidden = (torch.zeros(len(clips), v.shape[1]).index_add(0, index, v) for v in (votes, hidden))
    return votes.argmax(1).numpy(), hidden.numpy() / sizes


def _dense(outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Dropout(dropout), nn.Linear(WIDTH, WIDTH), nn.ReLU()),
        *(nn.Dropout(dropout), nn.Linear(WIDTH, WIDTH), nn.ReLU()),
        nn.Linear(WIDTH, outputs),
    )


def _cut(domain: Domain, starts: Array) -> Tensor:
    return torch.from_numpy(domain.values[starts[:, None] + np.arange(PATCH)]).float().transpose(1, 2)


def _step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def _save(cnn: Cnn) -> Arrays:
    return {name: weight.numpy() for name, weight in cnn.state_dict().items()}


def _load(weights: Arrays, domain: Domain, settings: Adda) -> Cnn:
    cnn = Cnn(len(domain.classes), settings.dropout)
    cnn.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
    return cnn
