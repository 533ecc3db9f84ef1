"""The probability of speech in each frame of a stream.

Every decision depends on earlier frames alone, so the size of the blocks cannot change it.
"""

import itertools
import math

import numpy as np

from emotide.audio import RATE, Floats
from emotide.errors import ModelError
from emotide.graph import Graph

FRAME, CONTEXT = 512, 64  # samples
ROW = CONTEXT + FRAME
NO_MEMORY = np.zeros((1, 1, 128), np.float32)

# The detector sleeps while the speech band stays at the room's floor.
BAND = slice(200 * FRAME // RATE, 3_000 * FRAME // RATE)  # FFT bins
WINDOW = np.hanning(FRAME).astype(np.float32)
BAND_SCALE = 2 / (FRAME * float(WINDOW @ WINDOW))
FLOOR_FRAMES = 48  # the floor is the least power of the last one or two such spans
RISE = 10 ** (5 / 10)  # of power over the floor, to wake the detector
HOLD_FRAMES = 8
SILENT = 1e-12  # power, below 16-bit rounding

# It hears everything at one level, so that neither distance nor the microphone's gain matters.
TARGET_POWER = 10 ** (-26 / 10)
DECAY = 10 ** (-0.2 / 10)  # of the loudest recent power, per frame
HEADROOM = 10 ** (15 / 10)  # keeps the floor this far under the target


def rows_of(samples: Floats) -> Floats:
    """A view of each whole frame that follows the first CONTEXT samples, with its own context in front."""
    return np.ndarray(((len(samples) - CONTEXT) // FRAME, ROW), np.float32, samples, strides=(4 * FRAME, 4))


class Gate:
    def __init__(self) -> None:
        self._frames = 0
        self._smooth = self._loudest = 0.0
        self._least = self._floor = math.inf
        self._awake = 0  # frames still to run

    def gains(self, rows: Floats) -> list[float]:
        """The gain at which the detector hears each row, or 0 where it sleeps."""
        band = np.fft.rfft(rows[:, CONTEXT:] * WINDOW)[:, BAND].view(np.float32)
        powers = (np.einsum("ij,ij->i", band, band) * BAND_SCALE).tolist()
        smooth, loudest, least, floor, awake = (
            self._smooth,
            self._loudest,
            self._least,
            self._floor,
            self._awake,
        )
        gains = []
        for frame, power in enumerate(powers, self._frames + 1):
            smooth = (smooth + power) / 2 if frame > 1 else power
            if smooth < least:
                least, floor = smooth, min(floor, smooth)
            if frame % FLOOR_FRAMES == 0:
                floor, least = least, math.inf
            loudest *= DECAY
            if power > loudest:
                loudest = power
            # A stream may begin in mid-speech, so its first floor is not trusted.
            if smooth > SILENT + (RISE * floor if frame > FLOOR_FRAMES else 0):
                awake = HOLD_FRAMES
            if awake:
                awake -= 1
                gains.append((TARGET_POWER / max(loudest, HEADROOM * floor, SILENT)) ** 0.5)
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
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._gate = Gate()
        self._memory = NO_MEMORY, NO_MEMORY

    def probabilities(self, rows: Floats) -> list[float]:
        found: list[float] = []
        for awake, group in itertools.groupby(self._gate.gains(rows), bool):
            run = list(group)
            if awake:
                levelled = rows[len(found) : len(found) + len(run)] * np.array(run, np.float32)[:, None]
                output, hidden, cell = self.graph(levelled, *self._memory)
                run, self._memory = output.tolist(), (hidden, cell)
                if not math.isfinite(sum(run)):
                    raise ModelError("the speech graph gave non-finite probabilities")
            else:
                self._memory = NO_MEMORY, NO_MEMORY
            found += run
        return found
