"""Made-up clips, in which the pitch gives the class away."""

import zlib

import numpy as np
import soundfile

PITCHES = {"anger": 300, "happiness": 200, "sadness": 110, "neutral": 150}


def hum(path, label, take):
    """`take` is any text; another one gives another clip."""
    random, time = np.random.default_rng(zlib.crc32(f"{label}{take}".encode())), np.arange(9600) / 16000
    phase = 2 * np.pi * PITCHES[label] * random.uniform(0.97, 1.03) * time
    samples = sum(np.sin(k * phase) / k for k in range(1, 9)) * PITCHES[label] / 1000
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples + random.normal(0, 0.003, len(time)), 16000, format="WAV")


def manifest(folder, speakers, clips):
    lines = ["path,speaker,label"]
    for speaker in speakers:
        for label in PITCHES:
            for take in range(clips):
                name = f"{len(lines)}-{take}.wav"
                hum(folder / name, label, speaker + name)
                lines.append(f"{name},{speaker},{label}")
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n")
    return folder / "manifest.csv"
