"""Recordings in, the default model out."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from emotide.bundle.manifest import Abstention, Adaptation
from emotide_export.export import Trained
from emotide_training import data_folder, notices
from emotide_training.corpora.clip import CLASSES
from emotide_training.default import calibration, material, population, tuning
from emotide_training.default.balance import balance
from emotide_training.default.channel import Batch, Channel, Conditions
from emotide_training.default.encoder import PIECE, Encoder, Features, level
from emotide_training.default.material import Speech
from emotide_training.default.population import Measured
from emotide_training.default.wearer import Wearer
from emotide_training.is09 import IS09
from emotide_training.precision import half_precision

RATINGS = "crema-d/processedResults/summaryTable.csv"
ACTORS_HELD, READERS_HELD = 5, 3  # one in so many is held out
COLOURED, NOISY = Conditions(colour_db=3), Conditions(colour_db=1, room=1, noise=1, snr_db=(8, 25))
ADAPTATION = Adaptation(iterations=8, steps=6, pairs=24, rate=0.004)
WORKS = "whisper", "crema-d", "librispeech", "rooms", "esc10"


def train(data: Path, seed: int = 0) -> dict[str, Any]:
    data_folder.require(data, RATINGS, "librispeech/train", "rooms/train", "esc10/train")
    actors, readers = data_folder.actors(data), data_folder.readers(data / "librispeech/train")
    rooms, sounds = data_folder.files(data / "rooms/train"), data_folder.files(data / "esc10/train")
    torch.manual_seed(seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    encoder = Encoder.pretrained().to(device)
    channel = Channel(material.rooms(rooms).to(device), material.noises(sounds).to(device))
    acted, unseen_acted = material.acted(actors, data / RATINGS).split(ACTORS_HELD)
    ordinary, unseen_ordinary = material.ordinary(readers).split(READERS_HELD)

    tuning.tune(encoder, acted, ordinary, channel, tuning.Tuning())
    balance(encoder, Batch.of([clip[:PIECE] for clip in acted.samples[:: len(acted) // 64 + 1]], device))
    parts = acted, _pieces(ordinary), unseen_acted, unseen_ordinary
    measured = [measure(encoder, speech, channel) for speech in parts]
    wearer = population.fit(*measured[:2])
    confidence, scores = calibration.calibrate(wearer, *measured[2:])
    return {
        "encoder": encoder.cpu().state_dict(),
        "wearer": wearer.state_dict(),
        "confidence": confidence,
        "scores": scores,
    }


def trained(state: dict[str, Any]) -> Trained:
    encoder, wearer = Encoder(), Wearer()
    encoder.load_state_dict(state["encoder"])
    wearer.load_state_dict(state["wearer"])
    return Trained(
        name="default",
        classes=CLASSES,
        features=Features(encoder).eval(),
        network=wearer,
        int8=[encoder],
        adaptation=ADAPTATION,
        abstention=Abstention(confidence=state["confidence"], ordinary="neutral"),
        notices=tuple(notices.WORKS[name] for name in WORKS),
        scores=state["scores"],
    )


@torch.no_grad()
def measure(encoder: Encoder, speech: Speech, channel: Channel) -> Measured:
    """What `Features` gives, but in batches."""
    device, is09 = channel.rooms.device, IS09()
    pieces = _pieces(speech, PIECE)
    owners = torch.tensor([i for i, clip in enumerate(speech.samples) for _ in range(0, len(clip), PIECE)])
    order = np.argsort([len(piece) for piece in pieces.samples])
    ways: list[list[Tensor]] = [[], [], []]
    for rows in tqdm(np.array_split(order, -(-len(order) // 48)), "measuring", disable=None):
        clean = Batch.of([pieces.samples[i] for i in rows], device)
        heard = clean, channel.apply(clean, COLOURED), channel.apply(clean, NOISY)
        for way, batch in zip(ways, heard, strict=True):
            with half_precision(device):
                pooled = encoder(batch.samples, batch.lengths).pooled.cpu()
            clips = zip(batch.samples.cpu(), batch.lengths.tolist(), strict=True)
            way.append(torch.cat([torch.stack([is09(level(clip[:n])) for clip, n in clips]), pooled], 1))
    found = [population.means(torch.cat(way), owners[order]) for way in ways]
    return Measured(found[0], found[1], found[2], speech.speakers, speech.emotions)


def _pieces(speech: Speech, longest: int = 3 * PIECE // 4) -> Speech:
    cut = [clip.tensor_split(-(-len(clip) // longest)) for clip in speech.samples]
    rows = np.repeat(np.arange(len(cut)), [len(pieces) for pieces in cut])
    samples = [piece for pieces in cut for piece in pieces]
    return Speech(samples, speech.speakers[rows], speech.emotions[rows], speech.votes[rows])
