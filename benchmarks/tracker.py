"""CPU time of the SDK beside the usual stack, on one thread. Runs on a device too.

The peer needs `pip install opensmile` and `pip install --no-deps silero-vad`.
"""

import argparse
import copy
import time

import msgspec
import numpy as np

import emotide
from benchmarks import day
from emotide import smile
from emotide.audio import RATE
from emotide.graph import Graph
from emotide.listening.segmenter import utterances
from emotide_export.pretrained import package_file

BLOCK = RATE // 2


class Peer:
    """Silero's stock detector frame by frame, and openSMILE's IS09 on each utterance."""

    def __init__(self):
        self.graph = Graph("peer", package_file("silero-vad", "silero_vad/data/silero_vad.onnx").read_bytes())
        self.state, self.rate = np.zeros((2, 1, 128), "float32"), np.array(RATE)
        self.rest, self.spoken, self.quiet = np.zeros(64, "float32"), [], 0

    def feed(self, block, _):
        self.rest, found = np.concatenate([self.rest, block]), []
        while len(self.rest) >= 576:
            row, self.rest = self.rest[:576], self.rest[512:]
            probability, self.state = self.graph(row[None], self.state, self.rate)
            self.quiet = 0 if probability[0, 0] >= 0.5 else self.quiet + 1
            if self.spoken or not self.quiet:
                self.spoken.append(row[64:])
                if self.quiet >= 12:
                    found.append(smile.is09(np.concatenate(self.spoken[:-8])))
                    self.spoken = []
        return found


def cpu(function, *arguments):
    began = time.process_time()
    function(*arguments)
    return time.process_time() - began


def stream(listener, samples, size=BLOCK, rate=RATE):
    for at in range(0, len(samples), size):
        listener.feed(samples[at : at + size], rate)


def keeping_all(model):
    """The dearest case: every utterance is checked, passes, and is classified too."""
    lenient = copy.copy(model)
    speaker = msgspec.structs.replace(model.manifest.speaker, threshold=0, other=0.5, clear=0)
    lenient.manifest = msgspec.structs.replace(model.manifest, speaker=speaker)
    checked = emotide.Tracker(lenient)
    checked.add_voice(np.resize(day.speech()[0], 120 * RATE), RATE)
    return checked


def waking_day(model, count):
    listeners = {
        "peer": Peer(),
        "with a voice profile": keeping_all(model),  # as every device runs, and so the headline
        "without one": emotide.Tracker(model),
        "the is09 model": emotide.Tracker(emotide.load_model("is09")),
    }
    seconds = dict.fromkeys(listeners, 0.0)
    for number, spell in enumerate(day.spells(count + 1)):
        for name, listener in listeners.items():
            seconds[name] += cpu(stream, listener, spell) * (number > 0)  # the first loads the graphs
    print(f"A waking day ({day.MATERIAL}), CPU s per hour:")
    for name, total in seconds.items():
        hourly = total * 3600 * RATE / (count * day.SPELL)
        print(f"  {name:24}{hourly:6.2f}  {total / seconds['peer']:.2f} of the peer")


def block_sizes(model):
    spell = next(day.spells(1, seed=1))
    print("The same by block size, CPU s per hour:")
    for size in (160, 512, 1_600, BLOCK, len(spell)):
        seconds = cpu(stream, emotide.Tracker(model), spell, size)
        print(f"  {size / RATE:7.3f} s{seconds * 3600 * RATE / len(spell):8.2f}")


def features(model):
    clips = [u.samples for clip in day.speech()[:40] for u in utterances(model, clip)]
    ways = {
        "openSMILE IS09": smile.is09,
        "emotide.is09": lambda x: emotide.is09(x, RATE),
        "default model": model.features,
    }
    seconds = dict.fromkeys(ways, 0.0)
    for number, clip in enumerate(clips[:1] + clips):
        for name, way in ways.items():
            seconds[name] += cpu(way, clip) * (number > 0)
    print("Features, CPU s per hour of speech:")
    for name, total in seconds.items():
        hourly = total * 3600 * RATE / sum(map(len, clips))
        print(f"  {name:24}{hourly:6.2f}  {total / seconds['openSMILE IS09']:.2f} of openSMILE")


def latency(model):
    """From where a sentence's sound ends, with the time that the last block takes to process."""
    quiet = np.random.default_rng(0).normal(0, 3e-4, 3 * RATE).astype("float32")
    print("End of speech to estimate, seconds:")
    for size in (1_600, BLOCK):
        delays = []
        for number, clip in enumerate(day.speech()[:60]):
            loud = np.flatnonzero(np.abs(clip) > np.abs(clip).max() / 30)
            tracker, end = emotide.Tracker(model), loud[-1] + 997 * (number % 8)
            samples = np.concatenate([quiet[: end - loud[-1]], clip[: loud[-1]], quiet])
            for at in range(0, len(samples), size):
                began = time.process_time()
                if tracker.feed(samples[at : at + size], RATE) and at + size > end:
                    delays.append((at + size - end) / RATE + time.process_time() - began)
        print(f"  {size / RATE:.1f} s blocks: median {np.median(delays):.2f}, most {max(delays):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--minutes", type=int, default=30, help="of the day to play")
    arguments = parser.parse_args()
    chosen = emotide.load_model(arguments.model)
    waking_day(chosen, max(1, arguments.minutes * 60 * RATE // day.SPELL))
    block_sizes(chosen)
    features(chosen)
    latency(chosen)
