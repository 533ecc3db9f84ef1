"""MeL, MeL-S and MeL-S-ASPF (Feng and Chaspari, 4.2 to 4.4). Each adaptation is the SDK's, as on a device."""

import msgspec
import numpy as np
import torch

from emotide.adaptation import Adapted, adapt
from emotide.bundle.archive import MANIFEST, Bundle
from emotide.bundle.manifest import Adaptation, Manifest
from emotide.model import Model
from emotide_export.personal import personal_parts
from emotide_training import siamese
from emotide_training import source as pretraining
from emotide_training.cache import Array, Arrays, remember
from emotide_training.study.domain import Domain
from emotide_training.study.protocol import Episode, Trial
from emotide_training.study.settings import MethodSettings

_STATE = "torch/"  # beside the bundle's parts, the network itself: no graph gives out the embedding


def train(
    source: Domain, target: Domain, settings: MethodSettings, seed: int, supervised: bool = True
) -> Arrays:
    """A source network, as the parts of a bundle that adaptation needs."""
    own = settings.mel

    def compute() -> Arrays:
        labels = [source.classes[label] for label in source.labels]
        network = pretraining.fit(
            source.values,
            labels,
            source.classes,
            pair_loss=own.loss,
            supervised=supervised,
            noise=own.source_noise,
            seed=seed,
        )
        rows = torch.tensor(source.values[np.arange(5) % len(labels)])
        parts = personal_parts(network, len(source.classes), own.pairs, rows)
        parts["test.f32"] = parts["weights.f32"]  # a model wants one, and here never reads it
        return {name: np.frombuffer(data, np.uint8) for name, data in parts.items()} | {
            _STATE + name: value.numpy() for name, value in network.state_dict().items()
        }

    key = (source.fingerprint, own.loss, own.pairs, own.source_noise, supervised, seed)
    return remember("snn", key, compute)


def train_metric(source: Domain, target: Domain, settings: MethodSettings, seed: int) -> Arrays:
    return train(source, target, settings, seed, supervised=False)


def nearest_centre(trial: Trial) -> Arrays:
    """As the paper has it: the embedding of each class's mean, not the mean of its embeddings."""
    model, episodes, target, results = _model(trial), trial.episodes(), trial.target, []
    for episode in episodes:
        labels, values = target.labels[episode.labelled], target.values[episode.labelled]
        classes = np.unique(labels)
        means = [values[labels == label].mean(0) for label in classes]
        adapted = _adapt(model, trial, episode, adaptive=False)
        embedded = _embed(trial, adapted, np.vstack([*means, target.values[episode.scored]]))
        centres, scored = np.split(embedded, [len(classes)])
        results.append((classes[np.linalg.norm(scored[:, None] - centres, axis=2).argmin(1)], scored))
    return trial.outcome(episodes, results)


def supervised(pairs: str, trial: Trial) -> Arrays:
    return _classify(_model(trial), trial, adaptive=pairs == "adaptive")


def as_shipped(trial: Trial) -> Arrays:
    return _classify(Model(Bundle.read(trial.trained["bundle"].tobytes())), trial, adaptive=True)


def _classify(model: Model, trial: Trial, adaptive: bool) -> Arrays:
    episodes, results, histories = trial.episodes(), [], []
    for index, episode in enumerate(episodes):
        adapted, values = _adapt(model, trial, episode, adaptive), trial.target.values[episode.scored]
        plotted = not (trial.repeat or index or "bundle" in trial.trained)
        embedding = _embed(trial, adapted, values) if plotted else np.empty(0)
        results.append((adapted.predict(values).argmax(1), embedding))
        histories.append(np.array(adapted.likelihoods))
    outcome = trial.outcome(episodes, results)
    if adaptive and not trial.repeat and all(history.size for history in histories):
        outcome["likelihoods"] = np.hstack(histories)
    return outcome


def _adapt(model: Model, trial: Trial, episode: Episode, adaptive: bool) -> Adapted:
    target, rows = trial.target, episode.labelled
    return adapt(
        model,
        target.values[rows],
        [target.classes[label] for label in target.labels[rows]],
        speakers=target.speakers[rows].tolist(),
        classes=target.classes,
        seed=trial.seed,
        adaptive=adaptive,
    )


def _model(trial: Trial) -> Model:
    """It cannot listen, so it is no valid bundle, and it never leaves the study."""
    own, target = trial.settings.mel, trial.target
    adaptation = Adaptation(
        iterations=own.iterations,
        steps=own.steps,
        pairs=own.pairs,
        rate=own.rate,
        likelihood_rate=own.likelihood_rate,
    )
    manifest = Manifest(
        name="study",
        classes=target.classes,
        space="study",
        size=target.values.shape[1],
        adaptation=adaptation,
    )
    parts = {name: data.tobytes() for name, data in trial.trained.items() if not name.startswith(_STATE)}
    return Model(Bundle(manifest, parts | {MANIFEST: msgspec.json.encode(manifest)}))


@torch.no_grad()
def _embed(trial: Trial, adapted: Adapted, values: Array) -> Array:
    network = siamese.Siamese(values.shape[1])
    network.load_state_dict(
        {name: torch.tensor(trial.trained[_STATE + name]) for name in network.state_dict()}
    )
    torch.nn.utils.vector_to_parameters(torch.tensor(adapted.weights), network.adaptable().values())
    return network.embed(network.standardise(torch.tensor(values), torch.tensor(adapted.context))).numpy()
