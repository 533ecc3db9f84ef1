"""Fine-tuning Silero's detector to hear soft, whispered and distant speech, and nothing else."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import signal
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from emotide.audio import RATE, Floats
from emotide.bundle.manifest import Gate
from emotide.graph import Graph
from emotide.listening import speech
from emotide.listening.speech import CONTEXT, FRAME
from emotide_training import acoustics
from emotide_training.recipes.listening.silero import Silero, makers_graph

STEPS, SCENES, RATE_OF_LEARNING = 1_200, 12, 6e-4
FRAMES = 200  # of one scene
LENGTH = FRAMES * FRAME
SPEECHLESS = 0.4  # share of scenes
FALSE_ALARM_COST = 3.0


def fit(voices: Sequence[Floats], sounds: Sequence[Floats], rooms: Sequence[Floats], seed: int = 0) -> Silero:
    """The targets are model-labelled: what the stock detector finds in each voice before it is degraded."""
    rng = np.random.default_rng(seed)
    stock = Graph("speech", makers_graph())
    heard = [(voice, _speech_frames(stock, voice)) for voice in voices]
    scenes = Scenes([pair for pair in heard if pair[1].sum() > 15], sounds, rooms, rng)

    network = Silero()
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE_OF_LEARNING, total_steps=STEPS, pct_start=0.1
    )
    for _ in trange(STEPS, desc="speech detector", unit="step", disable=None):
        rows, targets, shown = zip(*(scenes.draw() for _ in range(SCENES)), strict=True)
        batch, wanted = torch.stack(rows, 1), torch.stack(targets, 1)
        states, _ = network.lstm(network.encode(batch.flatten(0, 1)).unflatten(0, batch.shape[:2]))
        logits = network.output(states.relu())[..., 0]
        # A false frame in a scene without speech is the dearer mistake: it invents an estimate.
        weights = (wanted >= 0) * torch.where(wanted.amax(0) > 0, 1.0, FALSE_ALARM_COST)
        losses = functional.binary_cross_entropy_with_logits(
            logits, wanted.clamp(min=0), weights, reduction="none"
        )
        scenes.note(shown, losses.sum(0).tolist())
        optimiser.zero_grad()
        losses.mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return network.eval()


def _speech_frames(stock: Graph, voice: Floats) -> Floats:
    rows = speech.rows_of(np.pad(acoustics.at_level(voice, -24), (CONTEXT, 0)))
    return (stock(rows.copy(), speech.NO_MEMORY, speech.NO_MEMORY)[0] > 0.3).astype(np.float32)


class Scenes:
    def __init__(
        self,
        voices: Sequence[tuple[Floats, Floats]],
        sounds: Sequence[Floats],
        rooms: Sequence[Floats],
        rng: np.random.Generator,
    ) -> None:
        self._voices, self._rooms, self._rng = voices, rooms, rng
        self._sounds = [sound for sound in sounds if sound.any()]
        self._trouble = np.ones(len(self._sounds))

    def note(self, shown: Sequence[int | None], losses: Sequence[float]) -> None:
        """Sounds that pass for speech, such as sneezes, come up more often."""
        for sound, loss in zip(shown, losses, strict=True):
            if sound is not None:
                self._trouble[sound] += 0.2 * (min(loss, 30) - self._trouble[sound])

    def draw(self) -> tuple[Tensor, Tensor, int | None]:
        """The rows that the gate lets through, their targets (-1 for padding), and a lone sound's number."""
        rng, shown = self._rng, None
        if rng.random() < SPEECHLESS:
            (mix, shown), targets = self._sound(), np.zeros(FRAMES, np.float32)
        else:
            mix, targets = self._talk()
            if rng.random() < 0.4:
                mix = acoustics.with_noise(mix, self._sound()[0], rng.uniform(3, 25))
        if rng.random() < 0.7:
            mix = acoustics.with_noise(
                mix, acoustics.hiss(LENGTH, rng.uniform(0, 2), rng), rng.uniform(3, 45)
            )

        rows = speech.rows_of(np.pad(acoustics.at_level(mix, -30), (CONTEXT, 0)))
        gains = np.array(speech.Gate(Gate()).gains(rows), np.float32)
        awake = gains > 0
        spare = FRAMES - int(awake.sum())
        levelled = np.pad(speech.level(rows[awake], gains[awake]), ((0, spare), (0, 0)))
        targets = np.pad(targets[awake], (0, spare), constant_values=-1)
        return torch.from_numpy(levelled), torch.from_numpy(targets), shown

    def _talk(self) -> tuple[Floats, Floats]:
        rng = self._rng
        mix, targets = np.zeros(LENGTH, np.float32), np.zeros(FRAMES, np.float32)
        at = int(rng.integers(50) * (rng.random() < 0.7))
        while at < FRAMES - 20:
            voice, frames = self._voices[int(rng.integers(len(self._voices)))]
            skip = int(rng.integers(max(1, len(frames) - FRAMES)))
            if rng.random() < 0.3:
                skip += int(frames[skip:].argmax())  # a clip that begins in speech
            factor = rng.uniform(0.8, 1.25)
            voice = acoustics.faster(voice[skip * FRAME :][:LENGTH], factor)
            if rng.random() < 0.25 and len(voice) > FRAME:  # or screams and sobs would pass for a crying baby
                voice = acoustics.higher(voice, rng.uniform(1.3, 2.3))
            count = min(len(voice) // FRAME - 1, FRAMES - at)
            mix[at * FRAME :][: count * FRAME] = acoustics.at_level(voice, rng.uniform(-32, -24))[
                : count * FRAME
            ]
            targets[at : at + count] = frames[skip + (np.arange(count) * factor).astype(int)]
            at += count + int(rng.integers(40))
        return self._channel(mix), targets

    def _sound(self) -> tuple[Floats, int | None]:
        rng = self._rng
        if (kind := rng.random()) < 0.25:
            return self._channel(self._notes() if kind < 0.15 else self._rustle()), None
        chances = self._trouble + 0.3
        number = int(rng.choice(len(chances), p=chances / chances.sum()))
        sound = acoustics.faster(self._sounds[number], np.exp(rng.uniform(-0.2, 0.3)))
        sound = np.roll(np.resize(sound, LENGTH), rng.integers(LENGTH))
        return self._channel(sound[::-1] if rng.random() < 0.15 else sound), number

    def _channel(self, samples: Floats) -> Floats:
        """Speech and sound pass through the same ones, so that no channel is a clue."""
        rng = self._rng
        if rng.random() < 0.15:
            samples = acoustics.whispered(samples, rng)
        elif rng.random() < 0.25:
            samples = acoustics.low_passed(samples, 800 * 6 ** rng.random())
        else:
            samples = signal.lfilter([1, rng.uniform(-0.9, 0.6)], 1, samples).astype(np.float32)
        if rng.random() < 0.45:
            samples = acoustics.in_room(samples, self._rooms[int(rng.integers(len(self._rooms)))])
        return samples

    def _notes(self) -> Floats:
        """Tunes and alarms."""
        rng, mix = self._rng, np.zeros(LENGTH, np.float32)
        harmonics = np.arange(1, rng.integers(2, 14))[:, None]
        timbre = (rng.random(harmonics.shape) / harmonics ** rng.uniform(0, 1.5)).astype(np.float32)
        base, decay, vibrato = 80 * 6 ** rng.random(), rng.uniform(0, 8), rng.uniform(0, 6e-4)
        for _ in range(rng.integers(5, 25)):
            time = np.arange(rng.integers(RATE // 10, RATE * 3 // 4), dtype=np.float32) / RATE
            phase = (
                2 * np.pi * base * 2 ** (int(rng.integers(12)) / 12) * (time + vibrato * np.sin(35 * time))
            )
            note = (timbre * np.sin(harmonics.astype(np.float32) * phase)).sum(0) * np.exp(-decay * time)
            mix[rng.integers(LENGTH - len(note)) :][: len(note)] += note
        return mix

    def _rustle(self) -> Floats:
        """Clothing, breath and wind."""
        rng = self._rng
        swells = rng.random(rng.integers(4, 80)) ** rng.uniform(1, 6)
        envelope = np.interp(np.linspace(0, len(swells) - 1, LENGTH), np.arange(len(swells)), swells)
        return acoustics.hiss(LENGTH, rng.uniform(-0.5, 2), rng) * envelope.astype(np.float32)
