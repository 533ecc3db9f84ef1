"""The voice measures of one turn, as a graph with no trained weight.

Pitch and harmonicity follow Boersma 1993 (IFA Proceedings 17): the autocorrelation of a windowed frame over
that of its window, and the cheapest path through its peaks. Syllables are voiced peaks of the level, after
de Jong and Wempe 2009 (Behavior Research Methods 41). To be cheap, pitch is found in the band under 2 kHz.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotide.audio import RATE, Floats
from emotide.bundle.archive import Bundle
from emotide_export import graphs

METHOD = "1"  # changes whenever the values do, so that the hub compares only like with like
HOP = 256  # samples
THIN = 4  # samples for each one of the low band
WINDOW, FOURIER = 160, 224  # in the low band: three of the longest periods, and room for one more
LOWEST_HZ, BANDS, STEPS = 75.0, 6, 16  # half-octave bands, with a candidate each, and their lags
VOICING, SILENCE = 0.45, 0.03  # the least correlation, and part of the loudest peak, of a voiced frame
OCTAVE_COST, JUMP_COST, SWITCH_COST = 0.03, 0.35, 0.24  # the last two are per 10 ms
HISS = 2.0  # a frame's correlation falls once the low band has under one part in this of its power
STRAY = 0.75  # octaves from the median; further frames are octave errors or creak, and no part of the range
DOUBLINGS = 3  # the path looks two to this power of frames each way
FINE, SLOW = 1.75, 3.8  # quarter hops: the deviations of the bells for the level, and for syllables
QUIET_DB = 25.0  # under the loudest frame, for a pause
LEAST_PAUSE, LEAST_SOUND = 13, 7  # half hops
DIP_DB, DIP_FRAMES = 2.0, 32  # on both sides of a syllable, and within so many half hops
HEARD = 0.13  # of the loudest peak, for a frame to count in the harmonicity
LEAST_VOICED = 6  # frames
TINY = 1e-12  # a floor, since the exporter would drop so small a term from a sum


def to_graph(probes: Sequence[Floats], like: Bundle | None) -> bytes:
    """That of `like`, where its method is the same, so that devices need not fetch it again."""
    module, cases = Measures(), [[torch.zeros(RATE)], *([torch.from_numpy(probe)] for probe in probes)]
    if like and like.manifest.measures == METHOD:
        data = like.parts["measures.onnx"]
    else:
        data = graphs.convert(module, {"samples": cases[-1][0]}, ["measures"], "samples")
    graphs.verify("measures", data, module, cases)
    return data


class Measures(nn.Module):
    """samples [n] -> those of `emotide.measures.MEASURES`; all zeros where there is too little voice."""

    def __init__(self) -> None:
        super().__init__()
        self.periods = _Periods()

    def forward(self, samples: Tensor) -> Tensor:
        hops = samples[: samples.shape[0] // HOP * HOP].reshape(-1, HOP)
        peaks = torch.maximum(hops.amax(1), -hops.amin(1))
        peaks = peaks / peaks.amax(0).clamp(min=TINY)
        power = (hops * hops).reshape(-1, HOP // 4).sum(1)

        octaves, correlations = self.periods(hops, _smoothed(power, 2.0, 4))
        octave, voiced = _path(octaves, correlations, peaks)
        median = _quantiles(octave, voiced, 0.5)[0]
        low, high = _quantiles(octave, voiced * ((octave - median).abs() < STRAY), 0.1, 0.9).unbind()
        level = _decibels(_smoothed(power, FINE, 2))
        loud = (level > level.amax(0) - QUIET_DB).float()
        sounding = _sounding(loud)
        talk = ((sounding.cumsum(0) > 0) & (sounding.cumsum(0) - sounding < sounding.sum())).float()
        frames = talk.sum().clamp(min=1)
        syllables = _nuclei(_decibels(_smoothed(power, SLOW, 2))).reshape(-1, 2) * voiced[:, None]
        periodic = correlations.amax(0).clamp(0.01, 0.9999)
        values = (
            LOWEST_HZ * 2**median,
            12 * (high - low),
            syllables.sum() / (frames * HOP / 2 / RATE),
            1 - sounding.sum() / frames,
            _mean((level - _mean(level, loud)) ** 2, loud).sqrt(),
            _mean(_decibels(periodic / (1 - periodic)), (peaks > HEARD).float()),
        )
        return torch.stack(values) * (voiced.sum() >= LEAST_VOICED)


class _Periods(nn.Module):
    """hops [T, HOP] -> each band's best peak, as octaves over LOWEST_HZ and a correlation: [BANDS, T]."""

    def __init__(self) -> None:
        super().__init__()
        # Sixteen low-band samples at a time, from their own 64 samples and 16 either side.
        offsets = torch.arange(96.0)[:, None] - 16 - (THIN * torch.arange(16.0) + (THIN - 1) / 2)
        taper = torch.cos(math.pi * (offsets / 35).clamp(-0.5, 0.5)) ** 2
        self.thin = nn.Buffer(0.225 * torch.sinc(0.225 * offsets) * taper)

        time = torch.arange(WINDOW, dtype=torch.float64)
        window = torch.sin(math.pi * (time + 0.5) / WINDOW) ** 2
        bins = 2 * math.pi * torch.arange(FOURIER // 2, dtype=torch.float64) / FOURIER
        waves = torch.cat([torch.cos(time[:, None] * bins), torch.sin(time[:, None] * bins)], 1)
        self.fourier = nn.Buffer((window[:, None] * waves).float())

        # Lag 0, and a step beyond each end, for the neighbours of a peak.
        lags = RATE / THIN / LOWEST_HZ / 2 ** (torch.arange(-1, BANDS * STEPS + 1) / (2 * STEPS))
        inverse = torch.cos(bins[:, None] * torch.cat([torch.zeros(1), lags]))
        inverse[0] /= 2
        own = (window @ waves).square().reshape(2, -1).sum(0) @ inverse
        self.inverse = nn.Buffer((inverse * own[0] / own).float())

    def forward(self, hops: Tensor, power: Tensor) -> tuple[Tensor, Tensor]:
        low = (_frames(hops.reshape(-1, 64), 96) @ self.thin).reshape(-1, HOP // THIN)
        parts = _frames(low, WINDOW) @ self.fourier
        parts = parts * parts
        lagged = (parts[:, : FOURIER // 2] + parts[:, FOURIER // 2 :]) @ self.inverse
        best = lagged[:, 2:-1].reshape(-1, BANDS, STEPS).argmax(2) + STEPS * torch.arange(BANDS)
        around = lagged.gather(1, torch.cat([best + 1, best + 2, best + 3], 1)) / lagged[:, :1].clamp(
            min=TINY
        )
        before, peak, after = around.T.reshape(3, BANDS, -1).unbind()
        shift = ((after - before) / (2 * (2 * peak - before - after).clamp(min=1e-6))).clamp(-0.5, 0.5)
        height = peak + (after - before) * shift / 4
        height = torch.minimum(height, 1 / height.clamp(min=0.5))  # a swelling sound can correlate above 1
        # What lies over the band is mostly noise: a hiss with a little hum under it is not voiced.
        share = _smoothed((low * low).reshape(-1, 16).sum(1) * THIN, 2.0, 4) / power.clamp(min=TINY)
        height = height * (share * HISS).clamp(max=1)
        return (best.T + shift) / (2 * STEPS), height * (peak >= torch.maximum(before, after))


def _path(octaves: Tensor, correlations: Tensor, peaks: Tensor) -> tuple[Tensor, Tensor]:
    """Each frame's candidate on the best path through its neighbours, and 1 where that is voiced.

    Viterbi's loop over the frames would be slow in a graph, so stretches of the path are joined in pairs.
    """
    unvoiced = VOICING + (2 - peaks * (1 + VOICING) / SILENCE).clamp(min=0)
    scores = torch.cat([correlations - OCTAVE_COST * (BANDS / 2 - octaves), unvoiced[None]])
    jumps = JUMP_COST * (_later(octaves, 1)[:, None] - octaves).abs()
    costs = functional.pad(jumps, (0, 0, 0, 1, 0, 1))
    voice = (torch.arange(BANDS + 1) < BANDS).float()
    costs = costs + SWITCH_COST * (voice[:, None] - voice).abs()[..., None]
    best = scores - costs * (0.01 * RATE / HOP)  # [from, to, the frame at which the stretch ends]
    reach = 2**DOUBLINGS
    best = functional.pad(best, (0, reach))
    for step in range(DOUBLINGS):
        best = (_later(best, 2**step)[:, :, None] + best).amax(1)
    chosen = (best.amax(0)[:, :-reach] + best.amax(1)[:, reach:]).argmax(0)
    return octaves.gather(0, chosen.clamp(max=BANDS - 1)[None])[0], (chosen < BANDS).float()


def _sounding(loud: Tensor) -> Tensor:
    loud = _widest(-_widest(-loud, LEAST_SOUND), LEAST_SOUND)
    padded = functional.pad(loud, (LEAST_PAUSE, LEAST_PAUSE))
    return -_widest(-_widest(padded, LEAST_PAUSE), LEAST_PAUSE)[LEAST_PAUSE:-LEAST_PAUSE]


def _nuclei(level: Tensor) -> Tensor:
    """1 at each loud peak from which the level dips, on both sides, before it rises higher."""
    padded = functional.pad(level, (DIP_FRAMES, DIP_FRAMES), value=200.0)
    steps = torch.arange(1, DIP_FRAMES + 1)
    places = torch.cat([-steps, steps])[:, None] + DIP_FRAMES + torch.arange(level.shape[0])
    change = (padded.gather(0, places.flatten()).reshape(2, DIP_FRAMES, -1)) - level
    nearness = (DIP_FRAMES + 1 - steps).float()[:, None]
    dips = ((change < -DIP_DB) * nearness).amax(1) - ((change > 0) * nearness).amax(1)
    return ((dips.amin(0) > 0) & (level > level.amax(0) - QUIET_DB)).float()


def _quantiles(values: Tensor, kept: Tensor, *shares: float) -> Tensor:
    """Of those that are kept."""
    ordered, count = (values + 100 * (1 - kept)).sort().values, kept.sum()
    places = (torch.tensor(shares) * count - 0.5).clamp(min=0)
    below = places.floor()
    above = torch.minimum(below + 1, (count - 1).clamp(min=0))
    lower = ordered.gather(0, below.long())
    return (lower + (ordered.gather(0, above.long()) - lower) * (places - below)) * (count > 0)


def _frames(rows: Tensor, width: int) -> Tensor:
    """Each row of a signal with the end of the one before and the start of the next."""
    edge = (width - rows.shape[1]) // 2
    padded = functional.pad(rows, (0, 0, 1, 1))
    return torch.cat([padded[:-2, -edge:], rows, padded[2:, :edge]], 1)


def _later(values: Tensor, frames: int) -> Tensor:
    return functional.pad(values, (frames, 0))[..., :-frames]


def _smoothed(values: Tensor, deviation: float, stride: int) -> Tensor:
    """With a bell, at the middle of each `stride` values."""
    edge = math.ceil(4 * deviation)
    bell = torch.exp(-0.5 * ((torch.arange(-edge, edge + stride) - (stride - 1) / 2) / deviation) ** 2)
    return functional.conv1d(values[None, None], bell[None, None], stride=stride, padding=edge)[0, 0]


def _widest(values: Tensor, frames: int) -> Tensor:
    return functional.max_pool1d(values[None, None], frames, 1, frames // 2)[0, 0]


def _decibels(power: Tensor) -> Tensor:
    return torch.log(power.clamp(min=TINY)) * (10 / math.log(10))


def _mean(values: Tensor, kept: Tensor) -> Tensor:
    return (values * kept).sum() / kept.sum().clamp(min=1)
