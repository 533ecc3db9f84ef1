"""The recipe of the paper's model: corpora in, IS09 under an SNN and a MeL-S head out."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupShuffleSplit

from emotide.bundle.manifest import SLOTS
from emotide.errors import InputError
from emotide.io.sheets import key
from emotide_export.export import Trained
from emotide_training import corpora, extractors, features, notices, source
from emotide_training.cache import Array
from emotide_training.corpora.clip import CLASSES
from emotide_training.is09 import IS09
from emotide_training.siamese import Siamese

HELD_OUT = 0.2  # of the speakers


def train(
    sources: Sequence[str], *, classes: Sequence[str] = CLASSES, extractor: str = "is09", seed: int = 0
) -> dict[str, Any]:
    """Scores a network on speakers that it has not seen, then trains the one to keep on everyone."""
    classes = list(dict.fromkeys(map(corpora.spell, classes)))
    if not 2 <= len(classes) <= SLOTS:
        raise InputError(f"a model has 2 to {SLOTS} classes, not {len(classes)}")
    clips = [clip for name in dict.fromkeys(sources) for clip in corpora.load(name)]
    corpora.require_classes(classes, clips, "the source")
    clips = [clip for clip in clips if clip.label in classes]
    _check_speakers(clips)
    measure = functools.partial(
        extractors.on_speech, "is09", extractor=None if extractor == "is09" else extractor
    )
    table = features.extract(clips, measure, f"{extractor}-{extractors.speech_space('is09')}")
    corpora.require_classes(classes, table.clips, "the source")
    _check_speakers(table.clips)
    return {
        "classes": classes,
        "extractor": extractor,
        "corpora": sorted({clip.corpus for clip in table.clips}),
        "scores": _scores(table, classes, seed),
        "network": source.fit(table.values, table.labels.tolist(), classes, seed=seed).state_dict(),
    }


def trained(state: dict[str, Any]) -> Trained:
    network = Siamese()
    network.load_state_dict(state["network"])
    built_in = state["extractor"] == "is09"
    credit = [*state["corpora"]] if built_in else [*state["corpora"], "opensmile"]
    return Trained(
        name=state["extractor"],
        classes=tuple(state["classes"]),
        features=IS09() if built_in else None,
        network=network,
        notices=tuple(notices.WORKS[name] for name in credit if name in notices.WORKS),
        scores=state["scores"],
    )


def split(table: features.Table, seed: int) -> tuple[Array, Array]:
    """Rows to train on, and rows to score, with no speaker's name and no recording on both sides."""
    names, digests = [key(speaker) for speaker in table.speakers], np.array(table.digests)
    seen, unseen = next(GroupShuffleSplit(test_size=HELD_OUT, random_state=seed).split(names, groups=names))
    heard = set(digests[seen])
    return seen, unseen[[digest not in heard for digest in digests[unseen]]]


def _scores(table: features.Table, classes: list[str], seed: int) -> dict[str, float]:
    rows, labels, (seen, unseen) = table.values, table.labels, split(table, seed)
    if lacking := [name for name in classes if name not in labels[seen] or name not in labels[unseen]]:
        print(f"warning: no score, as too few speakers have {', '.join(lacking)}", file=sys.stderr)
        return {}
    trial = source.fit(rows[seen], labels[seen].tolist(), classes, seed=seed)
    no_reports = torch.zeros(SLOTS + rows.shape[1])
    guesses = trial.classify(torch.from_numpy(rows[unseen]), no_reports, trial.trained).argmax(1).numpy()
    uar = 100 * balanced_accuracy_score(labels[unseen], np.array(classes)[guesses])
    return {"uar_unseen_speakers": round(float(uar), 1)}


def _check_speakers(clips: Sequence[corpora.Clip]) -> None:
    if len({key(clip.speaker) for clip in clips}) < 2:
        raise InputError("training needs at least two speakers, so that one can be held out")
