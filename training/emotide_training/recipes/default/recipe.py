"""Recordings in, the default model out."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import msgspec
import numpy as np
import torch

from emotide.audio import RATE, Floats
from emotide.bundle.archive import Bundle
from emotide.bundle.manifest import Abstention, Adaptation
from emotide.errors import InputError
from emotide.graph import Graph
from emotide.listening import rumble
from emotide.model import in_pieces
from emotide_export.export import Trained, features_graph
from emotide_training import data_folder
from emotide_training.corpora.clip import CLASSES, read
from emotide_training.recipes import conditions, material, notices
from emotide_training.recipes.channel import Conditions, PaddedClips, Surroundings
from emotide_training.recipes.default import calibration, population, tuning
from emotide_training.recipes.default.balance import balance
from emotide_training.recipes.default.encoder import PIECE, Encoder, Features
from emotide_training.recipes.default.personal import FEATURES, PersonalModel
from emotide_training.recipes.default.population import Measured
from emotide_training.recipes.material import Speech

ACTORS_HELD, READERS_HELD = 5, 3  # one in so many is held out
COLOURED, NOISY = Conditions(colour_db=3), Conditions(colour_db=1, room=1, noise=1, snr_db=(8, 25))
ADAPTATION = Adaptation(iterations=8, steps=6, pairs=24, rate=0.004)
WORKS = "whisper", "crema-d", "resd", "librispeech", "speechocean", "music", "rooms", "esc10"

Extract = Callable[[Floats], Floats]


def train(data: Path, seed: int = 0, keep: Bundle | None = None) -> dict[str, Any]:
    """With `keep`, that bundle's encoder stays, and so wearers' reports stay usable."""
    if keep and (keep.manifest.size != FEATURES or keep.manifest.extractor != "graph"):
        raise InputError(f"{keep.id} has no encoder of the default recipe to keep")
    corpora = data_folder.Corpora.of(data, "music/train")
    music = [read(path) for path in data_folder.files(data / "music/train")]
    torch.manual_seed(seed)
    channel = material.channel(corpora)
    acted, unseen_acted = material.acted(corpora).split(ACTORS_HELD)
    readers, unseen_readers = material.spoken(corpora.readers).split(READERS_HELD)
    learners, unseen_learners = material.spoken(corpora.learners, whole=True).split(READERS_HELD)
    dialogues = material.spoken(corpora.dialogues)

    if keep:
        graph = keep.parts["features.onnx"]
        state: dict[str, Any] = {"features": torch.frombuffer(bytearray(graph), dtype=torch.uint8)}
    else:
        encoder = _encoder(acted, material.joined(readers, learners, dialogues), channel)
        graph, state = (
            features_graph(Features(encoder), [encoder], PIECE / RATE),
            {"encoder": encoder.state_dict()},
        )
    extract = extractor(Graph("features", graph))
    parts = acted, _pieces(readers), learners, dialogues, unseen_acted, unseen_readers, unseen_learners
    measured = [measure(extract, speech, channel) for speech in parts]
    everyone = material.joined(acted, readers, learners, dialogues)
    examples = conditions.simulate(extract, everyone, music, channel, np.random.default_rng(seed))
    return state | fit(measured[:4], measured[4:], *examples)


def fit(
    seen: list[Measured], unseen: list[Measured], examples: torch.Tensor, truth: torch.Tensor
) -> dict[str, Any]:
    """Actors, readers and learners, seen and unseen; after the seen ones come the dialogues."""
    model = population.fit(*seen)
    model.describe_talk([talk.clean[talk.emotions == material.NEUTRAL] for talk in seen[1:]])
    # The classes' centres owe nothing to the dialogues, so those can stand for an unheard language.
    limits, scores = calibration.calibrate(model, unseen[0], unseen[1], seen[3], unseen[2])
    plain, unheard = (
        torch.cat([rows for one in side for rows in (one.clean, one.noisy)]) for side in (seen, unseen)
    )
    judge, chances = conditions.fit(examples, truth, plain, unheard)
    return {
        "wearer": model.state_dict(),
        "judge": judge.state_dict(),
        "abstention": msgspec.to_builtins(msgspec.structs.replace(limits, conditions=chances)),
        "scores": scores,
    }


def trained(state: dict[str, Any]) -> Trained:
    """A checkpoint of format 1 has no judge, mending or weighing, and gets a model without them."""
    model, encoder, judge = PersonalModel(), Encoder(), conditions.Judge(FEATURES)
    model.load_state_dict(model.state_dict() | state["wearer"])
    if "encoder" in state:
        encoder.load_state_dict(state["encoder"])
    if "judge" in state:
        judge.load_state_dict(state["judge"])
    limits = state.get("abstention") or {"confidence": state["confidence"], "ordinary": "neutral"}
    return Trained(
        name="default",
        classes=CLASSES,
        features=Features(encoder).eval() if "encoder" in state else state["features"].numpy().tobytes(),
        piece_seconds=PIECE / RATE,
        network=model,
        conditions=judge if "judge" in state else None,
        int8=[encoder],
        adaptation=ADAPTATION,
        abstention=msgspec.convert(limits, Abstention),
        notices=tuple(notices.WORKS[name] for name in WORKS),
        scores=state["scores"],
        measured_on="held-out CREMA-D actors, made milder and heard through simulated microphones and rooms",
    )


def extractor(graph: Graph) -> Extract:
    """The very features that a device computes."""
    return lambda samples: np.mean(
        [graph(piece)[0] for piece in in_pieces(rumble.remove(samples), PIECE / RATE)], 0
    )


def measure(extract: Extract, speech: Speech, channel: Surroundings) -> Measured:
    def features(way: Conditions | None) -> torch.Tensor:
        clips = (channel.clip(clip, way) if way else clip.numpy() for clip in speech.samples)
        rows = joblib.Parallel(-1, prefer="threads")(map(joblib.delayed(extract), clips))
        return torch.from_numpy(np.stack(rows))

    return Measured(features(None), features(COLOURED), features(NOISY), speech.speakers, speech.emotions)


def _encoder(acted: Speech, ordinary: Speech, channel: Surroundings) -> Encoder:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    encoder = Encoder.pretrained().to(device)
    tuning.tune(
        encoder,
        acted,
        ordinary,
        Surroundings(channel.rooms.to(device), channel.noises.to(device)),
        tuning.Tuning(),
    )
    balance(
        encoder, PaddedClips.of([clip[:PIECE] for clip in acted.samples[:: len(acted) // 64 + 1]], device)
    )
    return encoder.cpu()


def _pieces(speech: Speech) -> Speech:
    """A reader has one recording, and several pieces of it show how much words alone vary."""
    cut = [clip.tensor_split(-(-len(clip) // (3 * RATE))) for clip in speech.samples]
    repeated = speech.take(np.repeat(np.arange(len(cut)), [len(pieces) for pieces in cut]))
    return dataclasses.replace(repeated, samples=[piece for pieces in cut for piece in pieces])
