"""Recordings in, the speech detector and the graphs that find the wearer out."""

import dataclasses
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from emotide.bundle.archive import Bundle, digest
from emotide.bundle.manifest import SpeakerCheck
from emotide.model import load_bundle
from emotide_export.export import synthetic_vowel
from emotide_export.listening import Listening
from emotide_training import data_folder
from emotide_training.corpora.clip import read
from emotide_training.recipes import material, notices
from emotide_training.recipes.listening import (
    attribution,
    detector,
    episodes,
    resemblyzer,
    silero,
    speaker,
    voiceprint,
)
from emotide_training.recipes.listening.conversations import Stage

CREDIT = "silero", "resemblyzer", "crema-d", "resd", "librispeech", "speechocean", "esc10", "rooms"
ACTORS_HELD, READERS_HELD = 4, 6  # one in so many is kept from the voice network, for attribution to learn on
TALKS = 1_800
THRESHOLD = 0.5


def train(data: Path, seed: int = 0, keep: Bundle | None = None) -> dict[str, Any]:
    """With `keep`, that bundle's speech detector stays."""
    corpora = data_folder.Corpora.of(data)
    resemblyzer.Resemblyzer()  # a missing package is named before the long work
    torch.manual_seed(seed)
    state: dict[str, Any] = {"scores": {}}
    if keep:
        state["detector"] = torch.frombuffer(bytearray(keep.parts["speech.onnx"]), dtype=torch.uint8)
    else:
        # Readers are few, and are what most of a day's speech sounds like.
        voices = [read(clip.path) for clip in corpora.actors[::2]] + [
            read(clip.path) for clip in corpora.readers
        ] * 4
        sounds, rooms = ([*map(read, paths)] for paths in (corpora.sounds, corpora.rooms))
        state["speech"] = detector.fit(voices, sounds, rooms, seed).state_dict()

    channel, rng = material.channel(corpora), np.random.default_rng(seed)
    seen, unseen = zip(
        material.acted(corpora).split(ACTORS_HELD),
        material.spoken(corpora.readers).split(READERS_HELD),
        material.spoken(corpora.learners, whole=True).split(READERS_HELD),
        strict=True,
    )
    # RESD names no speakers. Within a dialogue each emotion is one actor's, but the actors recur.
    dialogues = material.spoken(corpora.dialogues)
    unnamed = dataclasses.replace(dialogues, speakers=np.full(len(dialogues), ""))
    network = speaker.fit(material.joined(*seen, unnamed), channel)

    stage = Stage(network, channel, rng)
    cast = [one for speech in (*unseen, dialogues) for one in stage.cast(speech)]
    judge = episodes.fit(cast, stage.talks(cast, TALKS), rng)
    return state | {"voice": network.state_dict(), "attribution": judge.state_dict()}


def trained(state: dict[str, Any]) -> Listening:
    """A checkpoint of format 1 gives its detector, beside the shipped graphs for the wearer."""
    if "speech" in state:
        network = silero.Silero()
        network.load_state_dict({name: state["speech"][name] for name in network.state_dict()})
        speech = silero.to_graph(network)
    else:
        speech = state["detector"].numpy().tobytes()
    if "voice" not in state:
        shipped = Listening.of(load_bundle())
        return dataclasses.replace(shipped, parts=shipped.parts | {"speech.onnx": speech})

    voices, judge = voiceprint.Voiceprint(), attribution.Attribution()
    voices.load_state_dict(state["voice"])
    judge.load_state_dict(state["attribution"])
    probes = [torch.from_numpy(synthetic_vowel(seconds)) for seconds in (0.1, 1.3, 4.2)]
    voice = voiceprint.to_graph(voices, probes)
    parts = {"speech.onnx": speech, "voice.onnx": voice, "attribution.onnx": attribution.to_graph(judge)}
    check = SpeakerCheck(space=digest(voice)[:12], size=voiceprint.SIZE, threshold=THRESHOLD)
    credit = (msgspec.structs.replace(notices.WORKS[name], use="listening") for name in CREDIT)
    return Listening(parts, check, tuple(credit))
