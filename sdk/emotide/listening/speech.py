"""The probability of speech in each frame of a stream.

Every decision depends on earlier frames alone, so the size of the blocks cannot change it.
"""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from emotide.audio import RATE, Floats
from emotide.bundle import manifest
from emotide.errors import ModelError
from emotide.graph import Graph
from emotide.listening import rumble

FRAME, ROW = 512, manifest.SPEECH_ROW  # samples
CONTEXT = ROW - FRAME
NO_MEMORY = np.zeros(manifest.SPEECH_MEMORY, np.float32)

BAND = slice(200 * FRAME // RATE, 3_000 * FRAME // RATE)  # the FFT bins of speech, which the gate goes by
WINDOW = np.hanning(FRAME).astype(np.float32)
BAND_SCALE = 2 / float(WINDOW @ WINDOW)
SILENT = 1e-12  # power, below 16-bit rounding
RUMBLE = rumble.basis(ROW)


def rows_of(samples: Floats) -> Floats:
    """A view of each whole frame that follows the first CONTEXT samples, with its own context in front."""
    return np.ndarray(((len(samples) - CONTEXT) // FRAME, ROW), np.float32, samples, strides=(4 * FRAME, 4))


def level(rows: Floats, gains: ArrayLike) -> Floats:
    """As the detector hears them. A gain that suits the speech band would make a hum below it deafening."""
    levelled = rows * np.asarray(gains, np.float32)[:, None]
    levelled -= levelled @ RUMBLE @ RUMBLE.T
    return levelled


class Gate:
    def __init__(self, settings: manifest.Gate) -> None:
        self.settings = settings
        self._frames = 0
        self._smooth = self._loudest = 0.0
        self._least = self._floor = math.inf
        self._awake = 0  # frames still to run

    def gains(self, rows: Floats) -> list[float]:
        """The gain at which the detector hears each row, or 0 where it sleeps."""
        band = np.fft.rfft(rows[:, CONTEXT:] * WINDOW, norm="ortho")[:, BAND].view(np.float32)
        powers = (np.einsum("ij,ij->i", band, band) * BAND_SCALE).tolist()
        smooth, loudest, least, floor, awake = (
            self._smooth,
            self._loudest,
            self._least,
            self._floor,
            self._awake,
        )
        settings, gains = self.settings, []
        rise, target = 10 ** (settings.rise_db / 10), 10 ** (settings.target_db / 10)
        decay, headroom = 10 ** (-settings.decay_db / 10), 10 ** (settings.headroom_db / 10)
        for frame, power in enumerate(powers, self._frames + 1):
            smooth = (smooth + power) / 2 if frame > 1 else power
            if smooth < least:
                least, floor = smooth, min(floor, smooth)
            if frame % settings.floor_frames == 0:
                floor, least = least, math.inf
            loudest *= decay
            if power > loudest:
                loudest = power
            # A stream may begin in mid-speech, so its first floor is not trusted.
            if smooth > SILENT + (rise * floor if frame > settings.floor_frames else 0):
                awake = settings.hold_frames
            if awake:
                awake -= 1
                gains.append((target / max(loudest, headroom * floor, SILENT)) ** 0.5)
            else:
                gains.append(0.0)
        self._smooth, self._loudest, self._least, self._floor, self._awake = (
            smooth,
            loudest,
            least,
            floor,
            awake,
        )
        self._frames += len(powers)
        return gains


class Detector:
    def __init__(self, graph: Graph, gate: manifest.Gate) -> None:
        self.graph = graph
        self.gate = Gate(gate)
        self._memory = NO_MEMORY, NO_MEMORY

    def probabilities(self, rows: Floats) -> list[float]:
        found: list[float] = []
        for awake, group in itertools.groupby(self.gate.gains(rows), bool):
            run = list(group)
            if awake:
                levelled = level(rows[len(found) : len(found) + len(run)], run)
                output, hidden, cell = self.graph(levelled, *self._memory)
                run, self._memory = output.tolist(), (hidden, cell)
                if not math.isfinite(sum(run)):
                    raise ModelError("the speech graph gave non-finite probabilities")
            else:
                self._memory = NO_MEMORY, NO_MEMORY
            found += run
        return found
