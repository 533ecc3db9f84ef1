"""Audio is converted once, at the edge, to mono float32 at 16 kHz."""

import functools
from numbers import Real

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from emotide.errors import InputError

RATE = 16_000
LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000
MOST_CHANNELS = 32
SHORTEST_CLIP = 0.1  # seconds
# Decoders overshoot full scale a little; only a wrong scale goes 40 dB past it.
LOUDEST = 100.0

Floats = NDArray[np.float32]


def mono(samples: ArrayLike) -> Floats:
    """One channel with full scale at 1, from integers or floats shaped [frames] or [frames, channels]."""
    if isinstance(samples, bytes):
        raise InputError("the format of raw bytes is unknown: pass, say, numpy.frombuffer(data, 'int16')")
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise InputError(f"samples must be a rectangular array: {error}") from error
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        given = f"{type(samples).__name__} of {array.dtype}, shaped {array.shape}"
        raise InputError(f"samples must be numbers shaped [frames] or [frames, channels], not {given}")
    if array.ndim == 2 and not 1 <= array.shape[1] <= MOST_CHANNELS:
        raise InputError(f"samples shaped {array.shape} are not [frames, channels]: transpose them")

    if array.dtype.kind == "f":
        if not np.isfinite(array).all():
            raise InputError("samples hold NaN or infinity")
        if array.itemsize > 4:
            array = array.clip(-1e30, 1e30)  # stays finite in float32
    elif array.dtype.kind == "i" and array.itemsize in (2, 4):
        array = array * np.float32(2.0 ** (1 - 8 * array.itemsize))
    else:
        raise InputError(f"the full scale of {array.dtype} samples is unknown: pass int16, int32 or floats")
    if array.ndim == 2:
        # Adding columns is far quicker than a mean along a short axis.
        channels = array.shape[1]
        array = functools.reduce(np.add, (column * (1 / channels) for column in array.T))
    return np.asarray(array, np.float32)


def check_rate(rate: float) -> None:
    if not isinstance(rate, Real) or not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise InputError(f"the sample rate must be {LOWEST_RATE} to {HIGHEST_RATE} Hz, not {rate!r}")


def clip(samples: ArrayLike, rate: float) -> Floats:
    """A whole recording as the graphs take it."""
    check_rate(rate)
    signal = mono(samples)
    if len(signal) < SHORTEST_CLIP * rate:
        raise InputError(f"a clip must last at least {SHORTEST_CLIP} s, not {len(signal) / rate:.3f} s")
    if (peak := _peak(signal)) > LOUDEST:  # most likely 16-bit samples that were cast without scaling
        signal = signal / np.float32(max(peak, 2**15))
    return signal if rate == RATE else soxr.resample(signal, rate, RATE)


def _peak(signal: Floats) -> float:
    return max(signal.max(), -signal.min())


class Converter:
    """Converts a stream block by block. Its rate may change between blocks."""

    def __init__(self) -> None:
        self._rate: float = RATE
        self._resampler: soxr.ResampleStream | None = None

    def convert(self, samples: ArrayLike, rate: float) -> Floats:
        check_rate(rate)
        signal = mono(samples)
        if len(signal) and (peak := _peak(signal)) > LOUDEST:
            raise InputError(f"float samples must lie between -1 and 1, but one is {peak:g}: scale them")
        held = None
        if rate != self._rate:
            held, self._rate = self.flush(), rate
            self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1)
        if self._resampler:
            signal = self._resampler.resample_chunk(np.ascontiguousarray(signal))
        return signal if held is None else np.concatenate([held, signal])

    def flush(self) -> Floats:
        """The samples that the resampler still holds."""
        nothing = np.empty(0, np.float32)
        resampler, self._resampler, self._rate = self._resampler, None, RATE
        return resampler.resample_chunk(nothing, last=True) if resampler else nothing
