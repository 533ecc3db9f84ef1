"""Audio is converted once, at the edge, to mono float32 at 16 kHz."""

import functools
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emotide.errors import InputError

RATE = 16_000
LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000
MOST_CHANNELS = 32
SHORTEST_CLIP = 0.1  # seconds
# Decoders overshoot full scale a little; only a wrong scale goes 40 dB past it.
LOUDEST = 100.0

Floats = NDArray[np.float32]


class Mixer:
    """Averages a stream's channels, without any that is wired inverted and would cancel those before it."""

    OPPOSED = -0.5  # the correlation under which a channel is left out
    HALF_LIFE = 500_000  # frames over which the evidence fades

    def __init__(self) -> None:
        self._moments = np.zeros((0, 0))  # sums of products among the channels and a constant 1

    def mono(self, samples: ArrayLike) -> Floats:
        """One channel with full scale at 1, from integers or floats shaped [frames] or [frames, channels]."""
        array = _scaled(samples)
        if array.ndim == 2:
            kept = self._agreeing(array) if array.shape[1] > 1 and len(array) else [0]
            # Adding columns is far quicker than a mean along a short axis.
            array = functools.reduce(np.add, (array[:, channel] * (1 / len(kept)) for channel in kept))
        return np.asarray(array, np.float32)

    def _agreeing(self, array: NDArray[Any]) -> list[int]:
        rows = np.ones((array.shape[1] + 1, len(array)))
        rows[:-1] = array.T
        moments = rows @ rows.T
        if moments.shape == self._moments.shape:
            moments += self._moments * 0.5 ** (len(array) / self.HALF_LIFE)
        self._moments = moments
        covariance = moments - np.outer(moments[-1], moments[-1]) / moments[-1, -1]
        kept = [0]
        for channel in range(1, array.shape[1]):
            scale = np.sqrt(abs(covariance[np.ix_(kept, kept)].sum() * covariance[channel, channel]))
            if covariance[kept, channel].sum() >= self.OPPOSED * scale:
                kept.append(channel)
        return kept


def _scaled(samples: ArrayLike) -> NDArray[Any]:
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
    return array


def check_rate(rate: float) -> None:
    if not isinstance(rate, Real) or not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise InputError(f"the sample rate must be {LOWEST_RATE} to {HIGHEST_RATE} Hz, not {rate!r}")


def clip(samples: ArrayLike, rate: float) -> Floats:
    """A whole recording as the graphs take it."""
    check_rate(rate)
    signal = Mixer().mono(samples)
    if len(signal) < SHORTEST_CLIP * rate:
        raise InputError(f"a clip must last at least {SHORTEST_CLIP} s, not {len(signal) / rate:.3f} s")
    if (peak := _peak(signal)) > LOUDEST:  # most likely 16-bit samples that were cast without scaling
        signal = signal / np.float32(max(peak, 2**15))
    return signal if rate == RATE else _soxr().resample(signal, rate, RATE)


def _soxr() -> Any:
    """Imported on first use: a browser has none, and gives 16 kHz itself."""
    import soxr

    return soxr


def _peak(signal: Floats) -> float:
    return max(signal.max(), -signal.min())


class Converter:
    """Converts a stream block by block. Its rate may change between blocks."""

    def __init__(self) -> None:
        self._mixer = Mixer()
        self._rate: float = RATE
        self._resampler: Any = None

    def convert(self, samples: ArrayLike, rate: float) -> Floats:
        check_rate(rate)
        signal = self._mixer.mono(samples)
        if len(signal) and (peak := _peak(signal)) > LOUDEST:
            raise InputError(f"float samples must lie between -1 and 1, but one is {peak:g}: scale them")
        held = None
        if rate != self._rate:
            held, self._rate = self.flush(), rate
            self._resampler = None if rate == RATE else _soxr().ResampleStream(rate, RATE, 1)
        if self._resampler:
            signal = self._resampler.resample_chunk(np.ascontiguousarray(signal))
        return signal if held is None else np.concatenate([held, signal])

    def flush(self) -> Floats:
        """The samples that the resampler still holds."""
        nothing = np.empty(0, np.float32)
        resampler, self._resampler, self._rate = self._resampler, None, RATE
        return resampler.resample_chunk(nothing, last=True) if resampler else nothing
