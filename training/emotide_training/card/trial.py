"""Each speaker in turn plays a new wearer: some of their clips are reports, and others are scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from emotide import adaptation
from emotide.model import Model
from emotide.population import heldout
from emotide_training.cache import Array
from emotide_training.card.pool import Pool

BANDS = np.linspace(0, 1, 11)  # of confidence
WEARERS = 96  # of each corpus, at least: its speakers in turn, with other clips drawn each time
MOST_SCORED = 12  # clips of a class in one turn

# Reports, their labels, the classes and the features to score -> for each of those rows: probabilities,
# the label or None, and share weights, which are zeros where it does not count.
Judged = tuple[Array, Array, Array]
Method = Callable[[Array, Sequence[str], Sequence[str], Array], Judged]


@dataclass(frozen=True)
class CardTrial:
    reports: Mapping[str, int]  # of each class
    wrong: int = 0  # reports that name another class
    taught: str = "clean"  # the conditions of the reports and of the scored clips
    scored: str = "clean"
    reserved: bool = False  # a fixed share of the clips is kept for scoring, and reports repeat the rest
    most_scored: int | None = MOST_SCORED


@dataclass(frozen=True)
class Predictions:
    """One row for each scored clip."""

    speakers: Array
    truth: Array
    guess: Array
    confidence: Array
    labelled: Array
    weights: Array  # [rows, classes]
    clips: Array  # each row's place in the pool
    turns: Array

    def take(self, rows: Array) -> "Predictions":
        return Predictions(*(values[rows] for values in vars(self).values()))

    def by_speaker(self, values: Array, where: Array | None = None) -> Array:
        """Each speaker's percentage, with every class weighing alike."""
        shares = []
        for speaker in np.unique(self.speakers):
            own = (self.speakers == speaker) & (True if where is None else where)
            means = [values[own & (self.truth == name)].mean() for name in np.unique(self.truth[own])]
            shares.append(100 * np.mean(means) if means else np.nan)
        return np.array(shares)

    @property
    def right(self) -> Array:
        return self.guess == self.truth

    @property
    def uar(self) -> Array:
        return self.by_speaker(self.right)


def on_device(model: Model, **options: Any) -> Method:
    def method(rows: Array, labels: Sequence[str], classes: Sequence[str], tests: Array) -> Judged:
        adapted = adaptation.adapt(model, rows, labels, classes=classes, **options)
        probabilities, weights, _ = adapted.classify(tests)
        clear = np.all(model.conditions(tests) < list(adapted.conditions.values()), 1, keepdims=True)
        given = np.array(adapted.labels(probabilities), object)
        return probabilities, np.where(clear.ravel(), given, np.array(None)), weights * clear

    return method


def run(trial: CardTrial, pool: Pool, method: Method) -> Predictions:
    """The same clips are drawn whatever the method, so outcomes can be compared speaker by speaker."""
    classes, speakers, rows = list(trial.reports), np.unique(pool.speakers), []
    drawn = trial.most_scored or any(trial.reports.values())  # or every turn of a speaker would be the same
    for turn, speaker in enumerate(np.tile(speakers, -(-WEARERS // len(speakers)) if drawn else 1)):
        rng = np.random.default_rng(turn)
        own = [np.flatnonzero((pool.speakers == speaker) & (pool.labels == name)) for name in classes]
        split = [
            _split(rng.permutation(c), n, trial) for c, n in zip(own, trial.reports.values(), strict=True)
        ]
        taught, scored = (np.concatenate(part) for part in zip(*split, strict=True))
        labels = pool.labels[taught].tolist()
        for row in rng.permutation(len(labels))[: trial.wrong]:
            labels[row] = str(rng.choice([name for name in classes if name != labels[row]]))
        tests = pool.features(trial.scored)[scored]
        probabilities, given, weights = method(_reports(pool, taught, trial), labels, classes, tests)
        confidence, guess = probabilities.max(1), np.array(classes)[probabilities.argmax(1)]
        sound = ~pool.poor(trial.scored)[scored]
        found = guess, confidence, (given == guess) & sound, weights * sound[:, None]
        rows.append((pool.speakers[scored], pool.labels[scored], *found, scored, np.full(len(scored), turn)))
    return Predictions(*map(np.concatenate, zip(*rows, strict=True)))


def interval(groups: Sequence[Array], signed: bool = False) -> str:
    """The mean of the groups' means, with 95% limits from resampling the speakers of each group."""
    groups = [group[~np.isnan(group)] for group in groups]
    if not all(map(len, groups)):
        return "none"
    mean, low, high = heldout.interval(groups)
    form = "+z.1f" if signed else ".1f"
    return f"{mean:{form}} ({low:{form}} to {high:{form}})"


def calibration_error(outcomes: Sequence[Predictions]) -> float:
    """How far confidence lies from accuracy, in points, averaged over ten bands of confidence."""
    confidence = np.concatenate([outcome.confidence for outcome in outcomes])
    right = np.concatenate([outcome.right for outcome in outcomes])
    gaps, _ = np.histogram(confidence.clip(max=1), BANDS, weights=confidence - right)
    return float(100 * np.abs(gaps).sum() / len(right))


def _split(clips: Array, wanted: int, trial: CardTrial) -> tuple[Array, Array]:
    """Clips to report, and others to score."""
    if trial.reserved:
        kept = min(len(clips) // 2, MOST_SCORED)
        return np.resize(clips[kept:], wanted if len(clips) else 0), clips[:kept]
    used = max(min(wanted, len(clips) - 1), 0)
    return clips[:used], clips[used:][: trial.most_scored]


def _reports(pool: Pool, clips: Array, trial: CardTrial) -> Array:
    """A clip that comes again is heard retold, then in a noisy room, and so on in turn."""
    repeats = np.tril(clips[:, None] == clips, -1).sum(1)
    ways = (trial.taught, "retold", "room") if trial.reserved else (trial.taught,)
    return np.stack([pool.features(way)[clips] for way in ways])[repeats % len(ways), np.arange(len(clips))]
