"""What a refit gains new speakers, by the number of speakers that it has heard. Needs EMOTIDE_CORPORA.

python -m benchmarks.refit

Each speaker in turn is held out, and the fit takes three clips a class from each of some others.
"""

import sys
from pathlib import Path

import numpy as np

import emotide
from benchmarks.day import CORPORA
from emotide.bundle.manifest import SLOTS
from emotide.population import fit, heldout, summarise, width_of
from emotide_training import corpora
from emotide_training.card.pool import Pool

SPEAKERS = {"ravdess": (3, 5, 7, 12, 23), "nemo": (3, 4)}
GOALS = {"ravdess": 12, "nemo": 20}  # points with no reports, from the most speakers
CLIPS = 3


def turns(model, pool, count):
    """Each a held-out speaker's speech, and a population fitted to `count` others."""
    rng, names, prior = np.random.default_rng(0), np.unique(pool.speakers), fit.population_of(model)

    def summary(name):
        cells = (np.flatnonzero((pool.speakers == name) & (pool.labels == label)) for label in model.classes)
        rows = np.concatenate([rng.permutation(cell)[:CLIPS] for cell in cells])
        return summarise(model, pool.features()[rows], pool.labels[rows].tolist())

    for name in np.tile(names, heldout.TURNS // len(names) + bool(heldout.TURNS % len(names))):
        others = [summary(other) for other in rng.permutation(names[names != name])[:count]]
        cohort, own = fit.Cohort.of(others, model.classes, width_of(model.manifest)), pool.speakers == name
        slots = np.array([model.classes.index(label) for label in pool.labels[own]])
        yield (
            fit.fit(prior, cohort, len(model.classes)),
            heldout.Speech(model.views(pool.features()[own]), slots),
        )


def main():
    model, missed = emotide.load_model(), False
    prior, classes = fit.population_of(model), np.arange(SLOTS) < len(model.classes)
    print("Corpus   Speakers  Reports a class  UAR before  Gain (95% interval)")
    for corpus, counts in SPEAKERS.items():
        clips = [clip for clip in corpora.load(f"{corpus}={CORPORA}/{corpus}") if clip.label in model.classes]
        pool = Pool(corpus, "default", Path(), clips)
        for count in counts:
            fitted = list(turns(model, pool, count))
            for reports in (3, 0):
                before, after = (
                    heldout.hear(model, speakers, reports * classes, classes, classes).recalls
                    for speakers in ([(prior, speech) for _, speech in fitted], fitted)
                )
                by_speaker = (after - before).reshape(-1, len(np.unique(pool.speakers)), SLOTS).mean(0)
                gain, low, high = heldout.interval([by_speaker])
                figures = f"{np.nanmean(before):12.1f}  {gain:+.1f} ({low:+.1f} to {high:+.1f})"
                print(f"{corpus:9}{count:8}{reports:17}{figures}")
        print(f"goal with no reports: +{GOALS[corpus]}{', missed' * (gain < GOALS[corpus])}")
        missed |= gain < GOALS[corpus]
    return missed


if __name__ == "__main__":
    sys.exit(main() if CORPORA else "set EMOTIDE_CORPORA to a folder with ravdess and nemo")
