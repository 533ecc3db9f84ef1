"""Voice prints: what short pieces of speech tell of their speaker, and the wearer's profile of them."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from emotide.audio import RATE, Floats
from emotide.bundle.manifest import SpeakerCheck
from emotide.errors import ModelError
from emotide.listening.segmenter import Utterance
from emotide.model import Model
from emotide.state import Voice

HOP, DIP = 256, 6  # samples, and the hops over which a dip is measured: the shortest gap between two speakers
EDGE = 0.75  # of the shortest piece, that one at an utterance's edge may last
STRETCH = 3 * RATE  # samples for each print in format 1
MOST_SET_UP = 300  # prints; later speech replaces the earliest
MOST_ANSWERED = 40  # turns. They never push out the set-up, which anchors the profile.


class Pieces(NamedTuple):
    cuts: NDArray[np.intp]  # samples, from the utterance's first to its last
    dips: Floats  # the power where each piece begins, over the utterance's mean, in tens of dB
    prints: Floats


def check_of(model: Model) -> SpeakerCheck:
    if model.manifest.speaker is None:
        raise ModelError(f"model {model.id} has no speaker check")
    return model.manifest.speaker


def cut(samples: Floats, seconds: float) -> tuple[NDArray[np.intp], Floats]:
    """At the deepest dips that leave pieces of that length: speakers change in dips, however short."""
    hops = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    power = np.convolve(np.einsum("ij,ij->i", hops, hops), np.ones(DIP), "same") + 1e-12
    reach = round(seconds * RATE / HOP)
    free, edge, found = power.copy(), round(EDGE * reach), [0]
    free[:edge] = free[-edge:] = np.inf
    while free[at := int(free.argmin())] < np.inf:
        found.append(at)
        free[max(at - reach + 1, 0) : at + reach] = np.inf
    found.sort()
    return np.append(np.array(found) * HOP, len(samples)), np.log10(power[found] / power.mean()).astype(
        np.float32
    )


def pieces(model: Model, utterance: Utterance) -> Pieces:
    cuts, dips = cut(utterance.clean, check_of(model).piece_seconds)
    spans = np.column_stack([cuts[:-1], cuts[1:]]).astype(np.float32)
    return Pieces(cuts, dips, model.finite(model.graph("voice")(utterance.clean, spans)[0], "voice prints"))


def set_up(model: Model, voice: Voice, utterance: Utterance) -> Voice:
    size = check_of(model).size
    if model.manifest.format == 1:
        stretches = np.array_split(utterance.clean, max(1, round(len(utterance.samples) / STRETCH)))
        prints = np.array([model.graph("speaker")(s, np.zeros((1, size), np.float32))[0] for s in stretches])
    else:
        prints = pieces(model, utterance).prints
    packed = voice.packed + model.finite(prints, "voice prints").astype("<f4").tobytes()
    return Voice(voice.seconds + utterance.speech, packed[-4 * size * MOST_SET_UP :], voice.answered)


def answered(voice: Voice, report: str, prints: Floats | None) -> Voice:
    """With that report's prints, or without any."""
    turns = [(name, packed) for name, packed in voice.answered.items() if name != report]
    if prints is not None:
        turns.append((report, prints.astype("<f4").tobytes()))
    return msgspec.structs.replace(voice, answered=dict(turns[-MOST_ANSWERED:]))


def profile(model: Model, voice: Voice) -> Floats:
    packed = b"".join([voice.packed, *voice.answered.values()])
    return np.frombuffer(packed, "<f4").reshape(-1, check_of(model).size)
