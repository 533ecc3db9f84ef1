"""MeL-S-ASPF (Feng and Chaspari): pair sampling and Adam around a bundle's own graphs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emotide.audio import Floats
from emotide.bundle.manifest import SLOTS, Adaptation
from emotide.doubt import label_for, unfamiliar
from emotide.errors import InputError
from emotide.model import Model

Indices = NDArray[np.intp]
PIECE = 200  # rows classified at once: more would outgrow the cache, and the agent's memory


class Classified(NamedTuple):
    probabilities: Floats  # [N, classes]
    weights: Floats  # [N, classes]: see emotide.share
    error: float


@dataclass(frozen=True)
class Adapted:
    """A model's personal part: a seeded function of the model and the labelled features."""

    model: Model
    classes: tuple[str, ...]
    weights: Floats
    context: Floats
    mask: Floats  # the slots in use
    slots: Indices  # of each class
    reported: frozenset[str]  # the classes that have reports
    conditions: dict[str, float]  # the chance at which each is a doubt for this wearer
    likelihoods: list[Floats] = field(default_factory=list)  # of selecting each sample, after each iteration

    def predict(self, features: ArrayLike) -> Floats:
        """[N, features] -> [N, classes]"""
        return self.classify(features).probabilities

    def classify(self, features: ArrayLike) -> Classified:
        rows, graph = np.asarray(features), self.model.graph("classify")
        if rows.shape[1:] != (self.model.manifest.size,):
            raise InputError(f"features must be shaped [N, {self.model.manifest.size}], not {rows.shape}")
        found, error, shares = np.zeros((2, len(rows), SLOTS), np.float32), 0.0, []
        for at in range(0, len(rows), PIECE):
            piece = self.model.views(np.asarray(rows[at : at + PIECE], np.float32))
            found[0, at : at + PIECE], *shares = graph(piece, self.weights, self.context, self.mask)
            if shares:
                found[1, at : at + PIECE], (error,) = shares
        probabilities, weights = self.model.finite(found[..., self.slots], "probabilities")
        if not shares:  # a graph that gives none leaves shares to count labels
            for row, label in zip(weights, self.labels(probabilities), strict=True):
                row[:] = [name == label for name in self.classes]
        return Classified(probabilities, weights, float(error))

    def labels(self, probabilities: NDArray[np.floating]) -> list[str | None]:
        """For rows of `predict`, where the sound itself leaves no doubt."""
        limits, best = self.model.manifest.abstention, probabilities.argmax(1).tolist()
        found = zip(best, probabilities.max(1).tolist(), strict=True)
        return [label_for(limits, self.classes[index], chance, self.reported) for index, chance in found]

    def condition(self, features: Floats) -> str | None:
        """What keeps one utterance from being judged, if anything does."""
        found = zip(self.conditions.items(), self.model.conditions(features[None])[0], strict=True)
        return next((name for (name, limit), chance in found if chance >= limit), None)


def adapt(
    model: Model,
    features: ArrayLike,
    labels: Sequence[str],
    *,
    speakers: Sequence[Hashable] | None = None,
    classes: Sequence[str] | None = None,
    seed: int = 0,
    adaptive: bool = True,
    settings: Adaptation | None = None,
) -> Adapted:
    """One round from the model's own weights. Pairs stay within a speaker; without `adaptive`, at random."""
    classes = check_classes(model, classes)
    settings = settings or model.manifest.adaptation
    order = [*model.classes, *(name for name in classes if name not in model.classes)]
    slots = np.array([order.index(name) for name in classes])
    targets = np.array([order.index(check_label(label, classes)) for label in labels], np.intp)
    rows = _check_rows(model, features, len(labels), speakers)

    # A class that training never saw takes part from its first report.
    mask = np.zeros(SLOTS, np.float32)
    mask[slots[slots < len(model.classes)]] = mask[targets] = 1
    if not mask.any():
        mask[slots] = 1
    one_hot = np.eye(SLOTS, dtype=np.float32)[targets]
    # Graphs need a row; one without a label is padding.
    padding = np.zeros((1, rows.shape[1]), np.float32), np.zeros((1, SLOTS), np.float32)
    context, inputs = model.prepare(*((rows, one_hot) if len(labels) else padding))
    conditions = unfamiliar(model.manifest.abstention, model.conditions(rows))
    adapted = Adapted(
        model, classes, model.weights.copy(), context, mask, slots, frozenset(labels), conditions
    )
    if not len(labels):
        return adapted

    sampler = PairSampler(targets, speakers, np.random.default_rng(seed))
    step, adam = model.graph("step"), Adam(adapted.weights, settings.rate)
    likelihoods = np.ones(len(labels), np.float32)
    for _ in range(settings.iterations):
        left, right = sampler.draw(likelihoods, (settings.steps, settings.pairs))
        for batch in zip(inputs[left], inputs[right], one_hot[left], one_hot[right], strict=True):
            adam.step(step(adapted.weights, context, mask, *batch)[0])
        if adaptive:
            errors = np.abs(adapted.predict(rows) - one_hot[:, slots]).sum(1)
            likelihoods = likelihoods + settings.likelihood_rate * errors  # equation 3
        adapted.likelihoods.append(likelihoods)
    model.finite(adapted.weights, "weights")
    return adapted


class PairSampler:
    """Algorithm 1: a speaker and a class, the same class or another, then a sample of each by equation 4."""

    def __init__(
        self, labels: Indices, speakers: Sequence[Hashable] | None, rng: np.random.Generator
    ) -> None:
        numbers: dict[Hashable, int] = {}
        who = (
            [0] * len(labels) if speakers is None else [numbers.setdefault(s, len(numbers)) for s in speakers]
        )
        keys = np.array(who) * SLOTS + labels
        self._rng = rng
        # Sorted so, each speaker's class is one run of samples (a group), and each speaker one run of groups.
        self._order = np.argsort(keys, kind="stable")
        groups, starts = np.unique(keys[self._order], return_index=True)
        self._bounds = np.append(starts, len(labels))
        _, self._first_group, self._groups = np.unique(groups // SLOTS, return_index=True, return_counts=True)

    def draw(self, likelihoods: Floats, shape: tuple[int, ...]) -> tuple[Indices, Indices]:
        chance = self._rng.random((6, *shape))
        speaker = (chance[0] * len(self._groups)).astype(np.intp)
        count = self._groups[speaker]
        own = (chance[1] * count).astype(np.intp)
        other = (own + (chance[2] <= 0.5) * (1 + (chance[3] * (count - 1)).astype(np.intp))) % count
        group = self._first_group[speaker] + np.stack([own, other])

        total = np.append(0, np.cumsum(likelihoods[self._order], dtype=np.float64))
        low, high = total[self._bounds[group]], total[self._bounds[group + 1]]
        found = np.searchsorted(total, low + chance[4:] * (high - low), "right") - 1
        left, right = self._order[np.minimum(found, self._bounds[group + 1] - 1)]
        return left, right


class Adam:
    """Updates `weights` in place."""

    def __init__(self, weights: Floats, rate: float) -> None:
        self._weights, self._rate, self._steps = weights, rate, 0
        self._mean, self._square = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, gradient: Floats) -> None:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient * gradient - self._square)
        spread = np.sqrt(self._square / (1 - 0.999**self._steps)) + 1e-8
        self._weights -= self._rate / (1 - 0.9**self._steps) * self._mean / spread


def check_classes(model: Model, classes: Sequence[str] | None) -> tuple[str, ...]:
    if not isinstance(model, Model):
        raise InputError(f"a model is what emotide.load_model() returns, not {type(model).__name__}")
    if classes is None:
        return model.classes
    if isinstance(classes, str) or not all(isinstance(name, str) and name.strip() for name in classes):
        raise InputError(f"classes must be a list of names, not {classes!r}")
    if len(classes) < 2 or len(set(classes)) < len(classes):
        raise InputError(f"classes must be two or more different names, not {list(classes)}")
    if len({*classes, *model.classes}) > SLOTS:
        raise InputError(f"model {model.id} has room for {SLOTS - len(model.classes)} classes beside its own")
    return tuple(classes)


def check_label(label: str, classes: Sequence[str]) -> str:
    if label not in classes:
        raise InputError(f"unknown label {label!r}: the classes are {', '.join(classes)}")
    return label


def _check_rows(model: Model, features: ArrayLike, count: int, speakers: Sequence[Hashable] | None) -> Floats:
    shape = count, model.manifest.size
    rows = np.asarray(features, np.float32)
    if rows.shape != shape and (count or rows.size):
        raise InputError(f"{count} labels need features shaped {shape}, not {rows.shape}")
    if not np.isfinite(rows).all():
        raise InputError("features hold NaN or infinity")
    if speakers is not None and len(speakers) != count:
        raise InputError(f"{count} labels need as many speakers, not {len(speakers)}")
    return rows.reshape(shape)
