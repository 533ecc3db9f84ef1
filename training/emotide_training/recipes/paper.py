"""The recipe of the paper's model: corpora in, IS09 under an SNN and a MeL-S head out."""

import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupShuffleSplit

from emotide.audio import Floats
from emotide.bundle.manifest import SLOTS, Abstention
from emotide.errors import InputError
from emotide.io.sheets import key
from emotide.listening import rumble
from emotide_export.export import Trained
from emotide_training import corpora, data_folder, extractors, features, source
from emotide_training.cache import Array
from emotide_training.corpora.clip import CLASSES, read
from emotide_training.is09 import IS09
from emotide_training.recipes import conditions, material, notices
from emotide_training.recipes.abstention import MOSTLY, ORDINARY, abstention
from emotide_training.siamese import Siamese

HELD_OUT = 0.2  # of the speakers
EVERYDAY_WORKS = "librispeech", "speechocean", "music", "rooms", "esc10"


def train(
    sources: Sequence[str],
    *,
    classes: Sequence[str] = CLASSES,
    extractor: str = "is09",
    seed: int = 0,
    data: Path | None = None,
) -> dict[str, Any]:
    """Scores a network on speakers that it has not seen, then trains the one to keep on everyone.

    With `data`, the folder of corpora, it also learns to take everyday talk for neutral, and when to abstain.
    """
    classes = list(dict.fromkeys(map(corpora.spell, classes)))
    if not 2 <= len(classes) <= SLOTS:
        raise InputError(f"a model has 2 to {SLOTS} classes, not {len(classes)}")
    if data and ORDINARY not in classes:
        raise InputError(f"--data teaches a leaning toward {ORDINARY}, which is not among the classes")
    everyday = data and data_folder.Corpora.of(data, "music/train")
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
    network = source.fit(table.values, table.labels.tolist(), classes, seed=seed)
    taught = {}
    if data and everyday:
        model = extractors.model("is09", None if extractor == "is09" else extractor)
        taught = _for_everyday(
            network,
            classes,
            lambda samples: model.features(rumble.remove(samples)),
            everyday,
            data,
            table.values,
        )
    return taught | {
        "classes": classes,
        "extractor": extractor,
        "corpora": sorted({clip.corpus for clip in table.clips}),
        "scores": _scores(table, classes, seed),
        "network": network.state_dict(),
    }


def _for_everyday(
    network: Siamese,
    classes: list[str],
    extract: Callable[[Floats], Floats],
    everyday: data_folder.Corpora,
    data: Path,
    acted: Array,
) -> dict[str, Any]:
    """Sets the network's leaning."""
    talk = material.joined(material.spoken(everyday.readers), material.spoken(everyday.learners, whole=True))
    rows, slot = (
        torch.from_numpy(np.stack([extract(clip.numpy()) for clip in talk.samples])),
        classes.index(ORDINARY),
    )

    @torch.no_grad()
    def chances(heard: torch.Tensor, reports: int) -> torch.Tensor:
        labels = torch.eye(SLOTS)[[slot] * max(reports, 1)] * bool(reports)
        context = network.prepare(heard[: len(labels)], labels)[0]
        return network.classify(heard[reports:], context, network.trained)[:, : len(classes)]

    logits = chances(rows, 0).clamp(min=1e-12).log()
    others = logits[:, torch.arange(len(classes)) != slot].amax(1)
    network.leaning[slot] = (others - logits[:, slot]).quantile(MOSTLY)
    speakers = [rows[talk.speakers == name] for name in np.unique(talk.speakers)]
    calm = torch.cat([chances(own, 3) for own in speakers if len(own) > 3])
    limits = abstention(classes, Abstention().confidence, chances(rows, 0), calm)

    music = [read(path) for path in data_folder.files(data / "music/train")]
    examples = conditions.simulate(extract, talk, music, material.channel(everyday), np.random.default_rng(0))
    plain = torch.cat([rows, torch.from_numpy(acted)])
    judge, found = conditions.fit(*examples, plain[::2], plain[1::2])
    return {
        "judge": judge.state_dict(),
        "abstention": msgspec.to_builtins(msgspec.structs.replace(limits, conditions=found)),
    }


def trained(state: dict[str, Any]) -> Trained:
    network = Siamese()
    network.load_state_dict(network.state_dict() | state["network"])
    judge = conditions.Judge(len(network.mean))
    if everyday := "judge" in state:
        judge.load_state_dict(state["judge"])
    built_in = state["extractor"] == "is09"
    credit = [*state["corpora"], *EVERYDAY_WORKS * everyday, *["opensmile"] * (not built_in)]
    return Trained(
        name=state["extractor"],
        classes=tuple(state["classes"]),
        features=IS09() if built_in else None,
        network=network,
        conditions=judge if everyday else None,
        abstention=msgspec.convert(state.get("abstention", {}), Abstention),
        notices=tuple(notices.WORKS[name] for name in credit if name in notices.WORKS),
        scores=state["scores"],
    )


def split(table: features.MeasuredClips, seed: int) -> tuple[Array, Array]:
    """Rows to train on, and rows to score, with no speaker's name and no recording on both sides."""
    names, digests = [key(speaker) for speaker in table.speakers], np.array(table.digests)
    seen, unseen = next(GroupShuffleSplit(test_size=HELD_OUT, random_state=seed).split(names, groups=names))
    heard = set(digests[seen])
    return seen, unseen[[digest not in heard for digest in digests[unseen]]]


def _scores(table: features.MeasuredClips, classes: list[str], seed: int) -> dict[str, float]:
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
