"""From a corpus's recordings to a refitted bundle."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from emotide.bundle.archive import Bundle
from emotide.model import load_bundle
from emotide.population import refit
from emotide.population.summary import views_of
from emotide_training import corpora, extractors
from emotide_training.card.pool import Pool
from emotide_training.corpora.clip import listed


def from_corpus(model: str, source: str, name: str, labels: Sequence[str] | None = None) -> Bundle:
    """`source` is as `corpora.load` takes it. With `labels`, only clips of those are used."""
    base, clips = extractors.model(model), corpora.load(source)
    views_of(base)
    if labels:
        labels = [corpora.spell(label) for label in labels]
        corpora.require_classes(labels, clips, source)
        clips = [clip for clip in clips if clip.label in labels]
    # Before the long work too, so that a corpus that cannot serve is refused at once.
    refit.classes_for(base, [label for _, label in {(clip.speaker, clip.label) for clip in clips}])
    pool = Pool(source, model, Path(), clips)
    own = [pool.speakers == speaker for speaker in np.unique(pool.speakers)]
    speakers = [(pool.features()[rows], pool.labels[rows].tolist()) for rows in own]
    described = f"{len(speakers)} speakers of {clips[0].corpus}"
    bundle = refit.refit_recorded(load_bundle(model), speakers, name=name, source=described)
    if rare := sorted({clip.label for clip in clips} - {*bundle.manifest.classes}):
        print(
            f"warning: left out, as under {refit.FEWEST} speakers have them: {listed(rare)}", file=sys.stderr
        )
    return bundle
