"""How train, export, study and card grow with their input: simulated corpora, one core, an empty cache."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import day
from benchmarks.commands import report
from emotide import decode, load_model
from emotide.audio import RATE
from emotide_training import acoustics, corpora
from emotide_training.card import tables, trial
from emotide_training.card.pool import Pool

SPEAKERS = 4, 24, 240  # of 40 clips each: small, about RAVDESS, and ten times that
PACES = {"anger": 1.2, "happiness": 1.1, "sadness": 0.9, "neutral": 1.0}
ONCE = "--jobs=1", "--shots=3", "--repeats=1", "--protocol=pooled,wearer"


def cells(speakers):
    return enumerate(
        (f"P{speaker}-{speakers}", label) for speaker in range(speakers) for label in [*PACES] * 10
    )


def recordings(speakers, seconds=2.5):
    """A manifest of pieces of the synthetic sample, whose pace gives the class."""
    folder = Path(f"{speakers}-{seconds}")
    if not folder.exists():
        folder.mkdir()
        rng, speech, lines = np.random.default_rng(speakers), decode.read(day.SAMPLE), ["path,speaker,label"]
        for number, (speaker, label) in cells(speakers):
            pace = PACES[label] * rng.uniform(0.9, 1.1)
            piece = np.resize(np.roll(speech, rng.integers(len(speech))), round(seconds * pace * RATE))
            soundfile.write(folder / f"{number}.wav", acoustics.faster(piece, pace), RATE)
            lines.append(f"{number}.wav,{speaker},{label}")
        (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


def table(speakers, columns=64):
    path, rng = Path(f"{speakers}-{columns}.csv"), np.random.default_rng(speakers)
    with path.open("w") as file:
        print("id,speaker,label", *range(columns), sep=",", file=file)
        for number, (speaker, label) in cells(speakers):
            print(number, speaker, label, *rng.normal(PACES[label], 1, columns).round(6), sep=",", file=file)
    return path


def cold(name, *arguments):
    os.environ["EMOTIDE_CACHE"] = tempfile.mkdtemp(dir=".")
    report(name, *arguments, f"--out={os.environ['EMOTIDE_CACHE']}/out")


def train():
    for speakers, seconds in [*((count, 2.5) for count in SPEAKERS), (SPEAKERS[0], 25)]:
        cold(
            f"train, {40 * speakers} clips of {seconds} s", "train", "--source", recordings(speakers, seconds)
        )
        cold("  export", "export", Path(os.environ["EMOTIDE_CACHE"], "out"))


def study():
    def run(name, source, target, *options):
        cold(f"study, {name}", "study", f"--source={source}", f"--target={target}", *ONCE, *options)

    for speakers in SPEAKERS:
        run(f"{40 * speakers} clips", recordings(5), recordings(speakers))
    for speakers in SPEAKERS[1:]:
        run(f"in domain, {40 * speakers} rows", table(5), table(speakers), "--methods=fnn-in-domain")
    for speakers in (*SPEAKERS[1:], 2_400):
        run(f"SVMs, {40 * speakers} x 64", table(speakers + 1), table(speakers), "--methods=abdelwahab")
    run("SVMs, 960 x 6373", table(25, 6_373), table(24, 6_373), "--methods=abdelwahab")


def card():
    """The two stages that grow with a corpus. A card repeats them for each condition and each cell."""
    os.environ["EMOTIDE_CACHE"] = tempfile.mkdtemp(dir=".")
    for speakers in SPEAKERS:
        pool = Pool("", "default", Path(), corpora.load(recordings(speakers)))
        began = time.process_time()
        pool.features()
        heard = time.process_time()
        trial.interval([trial.run(trial.CardTrial(tables.each(3)), pool, trial.on_device(load_model())).uar])
        print(
            f"card, {40 * speakers} clips: {heard - began:.1f} CPU s to hear them,"
            f" {time.process_time() - heard:.1f} for a cell"
        )


if __name__ == "__main__":
    parts = {"train": train, "study": study, "card": card}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    os.environ.update(TQDM_DISABLE="1", LOKY_MAX_CPU_COUNT="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print(f"load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in [parts[only]] if only else parts.values():
            part()
