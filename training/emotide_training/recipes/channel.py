"""Other voices, microphones, rooms and noise, for a batch of clips."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, fft

from emotide.audio import RATE, Floats

RMS = 0.05  # of every clip in training, and as IS09 hears it
DIRECT = 48  # samples of an impulse response that are its direct sound


def level(samples: Tensor) -> Tensor:
    """One clip without its DC offset, at one loudness."""
    samples = samples - samples.mean()
    return samples * (RMS / samples.square().mean().sqrt().clamp(min=1e-7))


@dataclass(frozen=True)
class Conditions:
    colour_db: float  # typical depth of the microphone's broadest ripple
    room: float = 0.0  # share of clips
    noise: float = 0.0
    snr_db: tuple[float, float] = (5, 35)


@dataclass(frozen=True)
class PaddedClips:
    samples: Tensor  # [clips, n], zero past each length
    lengths: Tensor

    @classmethod
    def of(cls, clips: list[Tensor], device: torch.device) -> "PaddedClips":
        samples = torch.nn.utils.rnn.pad_sequence(clips, batch_first=True)
        # Few different sizes let the FFT reuse its plans.
        samples = torch.nn.functional.pad(samples, (0, -samples.shape[1] % 3_200))
        return cls(samples.to(device), torch.tensor([len(clip) for clip in clips], device=device))

    @property
    def mask(self) -> Tensor:
        return torch.arange(self.samples.shape[1], device=self.lengths.device) < self.lengths[:, None]

    def stretch(self, factor: float) -> "PaddedClips":
        """Slower and deeper, or faster and higher, as another speaker would be."""
        before = self.samples.shape[1]
        after = round(before * factor / 640) * 640
        return PaddedClips(fft.irfft(fft.rfft(self.samples), after), self.lengths * after // before)


@dataclass(frozen=True)
class Surroundings:
    rooms: Tensor
    noises: Tensor

    def apply(self, batch: PaddedClips, conditions: Conditions) -> PaddedClips:
        count, length = batch.samples.shape
        size = -(-(length + self.rooms.shape[1]) // 8_192) * 8_192
        spectrum = fft.rfft(batch.samples, size) * self.microphones(count, size, conditions.colour_db)
        if inside := round(conditions.room * count):
            chosen = torch.randperm(count, device=spectrum.device)[:inside]
            spectrum[chosen] *= fft.rfft(self._rooms(inside), size)
        mask = batch.mask
        samples = fft.irfft(spectrum, size)[:, :length] * mask
        samples /= (samples.square().sum(1) / batch.lengths).sqrt()[:, None]
        if noisy := round(conditions.noise * count):
            chosen = torch.randperm(count, device=spectrum.device)[:noisy]
            gains = 10 ** (-self.uniform(noisy, *conditions.snr_db) / 20)
            samples[chosen] += gains * self.background(noisy, length)
        return PaddedClips(RMS * samples * mask, batch.lengths)

    def clip(self, samples: Tensor, conditions: Conditions) -> Floats:
        """As `apply`, for one clip on the CPU."""
        return (
            self.apply(PaddedClips.of([samples], samples.device), conditions)
            .samples[0, : len(samples)]
            .numpy()
        )

    def microphones(self, count: int, size: int, colour_db: float) -> Tensor:
        """Smooth ripples over a mel-like axis, a high-pass, and now and then a low-pass."""
        hertz = torch.linspace(1, RATE / 2, size // 2 + 1, device=self.rooms.device)
        axis = torch.log1p(hertz / 300) / math.log1p(RATE / 2 / 300)
        order = torch.arange(1, 9, device=hertz.device)
        depths = torch.randn(count, 8, device=hertz.device) * colour_db / order**0.7
        ripples = depths * self.uniform(count, 0, 2) @ torch.cos(math.pi * order[:, None] * axis)
        low = (250 * self.uniform(count) ** 2 / hertz).square().square()
        high = (hertz / self.uniform(count, 3_400, 8_000)) ** 16 * (self.uniform(count) < 0.2)
        return (ripples * (math.log(10) / 20)).exp() * ((1 + low) * (1 + high)).rsqrt()

    def _rooms(self, count: int) -> Tensor:
        """Damped at random, since the measured rooms are few and mostly large."""
        seconds = torch.arange(self.rooms.shape[1], device=self.rooms.device) / RATE
        damping = torch.exp(-seconds * self.uniform(count, 0, 5) ** 2)
        return self.rooms[torch.randint(len(self.rooms), [count])] * damping

    def echoes(self, count: int) -> Tensor:
        """What follows a room's direct sound, at unit energy: measured in half of them, else simulated."""
        length, device = self.rooms.shape[1], self.rooms.device
        seconds, lasting = torch.arange(length, device=device) / RATE, 0.15 * 10 ** self.uniform(count)
        # Single reflections thicken into noise, and the highs die first.
        sparse = (
            torch.rand(count, length, device=device) < (seconds / self.uniform(count, 0.02, 0.1)) ** 2 + 0.01
        )
        spectrum = fft.rfft(torch.randn(count, length, device=device) * sparse)
        highs = torch.linspace(0, 1, spectrum.shape[1], device=device) ** self.uniform(count, 0.3, 1.5)
        bands = (1 - highs, lasting), (highs, lasting * self.uniform(count, 0.3, 1))
        made = sum(fft.irfft(spectrum * band, length) * 1e-3 ** (seconds / time) for band, time in bands)
        echoes = torch.where(self.uniform(count) < 0.5, self._rooms(count), made)
        echoes[:, :DIRECT] = 0
        return torch.nn.functional.normalize(echoes)

    def background(self, count: int, length: int) -> Tensor:
        """Recorded sounds, and one time in five a steady noise between white and brown."""
        device, (sounds, size) = self.noises.device, self.noises.shape
        times = torch.arange(length, device=device) + self.uniform(count, 0, size).long()
        recorded = self.noises[self.uniform(count, 0, sounds - 1e-3).long(), times % size]
        slopes = torch.linspace(50, RATE / 2, length // 2 + 1, device=device) ** -self.uniform(count)
        steady = fft.irfft(torch.randn(slopes.shape, dtype=torch.cfloat, device=device) * slopes, length)
        return torch.where(self.uniform(count) < 0.8, recorded, steady / steady.std(1, keepdim=True))

    def uniform(self, count: int, low: float = 0, high: float = 1) -> Tensor:
        return low + (high - low) * torch.rand(count, 1, device=self.rooms.device)
