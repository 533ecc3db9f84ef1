"""Recordings in, the speech detector and the speaker check out."""

from pathlib import Path
from typing import Any

import msgspec
import torch

from emotide.audio import RATE
from emotide.bundle.archive import digest
from emotide.bundle.manifest import SpeakerCheck
from emotide.errors import InputError
from emotide.listening.segmenter import trim
from emotide.model import load_model
from emotide_export.export import synthetic_vowel
from emotide_export.listening import Listening
from emotide_training import data_folder, notices
from emotide_training.corpora.clip import read
from emotide_training.listening import detector, silero, speaker, voiceprint

CREDIT = ("silero", "resemblyzer", "crema-d", "librispeech", "esc10", "rooms")
SHORTEST_READING = 8  # seconds


def train(data: Path, seed: int = 0) -> dict[str, Any]:
    data_folder.require(data, "crema-d", "librispeech/train", "rooms/train", "esc10/train")
    acted, readings = data_folder.actors(data), data_folder.readers(data / "librispeech/train")
    sounds, rooms = ([*map(read, data_folder.files(data / name / "train"))] for name in ("esc10", "rooms"))
    readers = [read(clip.path) for clip in readings]
    long_enough = [samples for samples in readers if len(samples) > SHORTEST_READING * RATE]
    if len(long_enough) < speaker.SPEAKERS:
        raise InputError(f"the speaker check needs {speaker.SPEAKERS} readings of over {SHORTEST_READING} s")
    voiceprint.Voiceprint().load_pretrained()  # a missing package is named before the long work

    clips = [(clip, read(clip.path)) for clip in acted]
    # Readers are few, and are what most of a day's speech sounds like.
    speech = detector.fit([samples for _, samples in clips[::2]] + readers * 4, sounds, rooms, seed)

    model = load_model("is09")
    spoken = ((clip, trim(model, samples)) for clip, samples in clips)
    actors = ((clip.speaker, clip.label, found.samples) for clip, found in spoken if found.speech)
    voices, threshold = speaker.fit(actors, long_enough, sounds, rooms, seed)
    return {
        "speech": speech.state_dict(),
        "speaker": voices.state_dict(),
        "threshold": threshold,
        "scores": {},
    }


def trained(state: dict[str, Any]) -> Listening:
    speech, voices = silero.Silero(), voiceprint.Voiceprint()
    speech.load_state_dict(state["speech"])
    voices.load_state_dict(state["speaker"])
    probes = [torch.zeros(RATE), *(torch.from_numpy(synthetic_vowel(seconds)) for seconds in (0.1, 1.3, 4.2))]
    parts = {"speech.onnx": silero.to_graph(speech), "speaker.onnx": voiceprint.to_graph(voices, probes)}
    space = digest(parts["speaker.onnx"])[:12]
    check = SpeakerCheck(space=space, size=voiceprint.SIZE, threshold=state["threshold"])
    credit = (msgspec.structs.replace(notices.WORKS[name], use="listening") for name in CREDIT)
    return Listening(parts, check, tuple(credit))
