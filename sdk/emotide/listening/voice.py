"""The speaker check: is this utterance the wearer's?"""

import numpy as np

from emotide.audio import RATE, Floats
from emotide.bundle.manifest import SpeakerCheck
from emotide.errors import ModelError
from emotide.listening.segmenter import Utterance
from emotide.model import Model
from emotide.state import Voice

STRETCH = 3 * RATE  # samples of set-up speech for each vector of the profile
MOST_VECTORS = 200  # ten minutes of set-up; later speech replaces the earliest


def check_of(model: Model) -> SpeakerCheck:
    if model.manifest.speaker is None:
        raise ModelError(f"model {model.id} has no speaker check")
    return model.manifest.speaker


def extend(model: Model, voice: Voice, utterance: Utterance) -> Voice:
    size = check_of(model).size
    nobody = np.zeros((1, size), np.float32)
    stretches = np.array_split(utterance.samples, max(1, round(len(utterance.samples) / STRETCH)))
    vectors = [model.finite(model.graph("speaker")(s, nobody)[0], "voice vectors") for s in stretches]
    packed = voice.packed + np.array(vectors, "<f4").tobytes()
    return Voice(voice.seconds + utterance.speech, packed[-4 * size * MOST_VECTORS :])


def matches(model: Model, voice: Voice, samples: Floats) -> bool:
    check = check_of(model)
    _, score = model.graph("speaker")(samples, np.frombuffer(voice.packed, "<f4").reshape(-1, check.size))
    return bool(model.finite(score, "speaker scores")[0] >= check.threshold)
