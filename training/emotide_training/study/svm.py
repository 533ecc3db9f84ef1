"""Abdelwahab and Busso's experiment: a source SVM, active learning in the target, and adaptation."""

import joblib
import numpy as np
from sklearn.svm import LinearSVC
from tqdm import tqdm

from emotide_training.cache import Array, Arrays, remember
from emotide_training.study import adaptive_svm, selection
from emotide_training.study.domain import Domain
from emotide_training.study.protocol import UNSCORED, Trial
from emotide_training.study.settings import MethodSettings


def train(source: Domain, target: Domain, settings: MethodSettings, seed: int) -> Arrays:
    """The features chosen on the source, and for each trial an SVM on its own under-sample."""
    own = settings.svm

    def compute() -> Arrays:
        balanced = under_sample(source.labels, np.random.default_rng(seed))
        values, labels = source.values[balanced], source.labels[balanced]
        columns = selection.by_correlation(values, labels, own.correlated)
        columns = columns[selection.forward(values[:, columns], labels, own.selected, own.c)]
        values = source.values[:, columns]
        fits = joblib.Parallel(return_as="generator")(
            joblib.delayed(_fit)(values, source.labels, own.c, [seed, trial]) for trial in range(own.trials)
        )
        planes = list(tqdm(fits, "source SVMs", own.trials, unit="fit", disable=None))
        return {"columns": columns, "planes": np.stack(planes)}

    key = (source.fingerprint, own.correlated, own.selected, own.c, own.trials, seed)
    return remember("svm", key, compute)


def run(stop: adaptive_svm.Stop, trial: Trial) -> Arrays:
    """Samples are asked for in one half of the target; the other half, balanced, is scored.

    Scoring the clips that were not asked for would leave only the confident ones.
    """
    own, labels, random = trial.settings.svm, trial.target.labels, np.random.default_rng(trial.seed)
    values = np.column_stack([trial.target.values[:, trial.trained["columns"]], np.ones(len(labels))])
    by_class = np.lexsort((random.random(len(labels)), labels))
    pool, held = by_class[0::2], by_class[1::2]
    scored = held[under_sample(labels[held], random)]
    planes = trial.trained["planes"][trial.repeat]
    asked = pool[adaptive_svm.least_confident(planes, values[pool], own.samples)]
    adapted = adaptive_svm.incremental(planes, values[asked], labels[asked], own.c, stop)
    predicted = np.full(len(labels), UNSCORED, np.int16)
    predicted[scored] = (values[scored] @ adapted.planes.T).argmax(1)
    return {
        "predicted": predicted,
        "samples": np.array(adapted.samples),
        "iterations": np.array(adapted.iterations),
    }


def under_sample(labels: Array, random: np.random.Generator) -> Array:
    """As many random rows of each class as the rarest has."""
    classes, counts = np.unique(labels, return_counts=True)
    return np.concatenate([random.permutation(np.flatnonzero(labels == c))[: counts.min()] for c in classes])


def _fit(values: Array, labels: Array, c: float, seed: list[int]) -> Array:
    rows = under_sample(labels, np.random.default_rng(seed))
    svm = LinearSVC(C=c, loss="hinge", tol=0.01, max_iter=100_000, random_state=0).fit(
        values[rows], labels[rows]
    )
    planes = np.column_stack([svm.coef_, svm.intercept_])
    return planes if len(planes) > 1 else np.concatenate([-planes, planes])  # two classes share one plane
