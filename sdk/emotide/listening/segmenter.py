"""Cuts a stream into utterances, in constant memory."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from emotide.audio import RATE, Floats
from emotide.listening import rumble
from emotide.listening.speech import CONTEXT, FRAME, Detector, rows_of
from emotide.model import Model

LARGEST_BATCH = 256  # frames


@dataclass(frozen=True)
class Utterance:
    start: int  # samples since the stream began
    samples: Floats
    speech: float  # seconds

    @property
    def end(self) -> int:
        return self.start + len(self.samples)

    @functools.cached_property
    def clean(self) -> Floats:
        """The samples as the graphs hear them."""
        return rumble.remove(self.samples)

    def part(self, first: int, last: int) -> "Utterance":
        """Between two of its samples."""
        if last - first == len(self.samples):
            return self
        return Utterance(
            self.start + first, self.samples[first:last], self.speech * (last - first) / len(self.samples)
        )


class Segmenter:
    def __init__(self, model: Model, position: int = 0) -> None:
        self.detector = Detector(model.graph("speech"), model.manifest.gate)
        self._rules = model.manifest.utterances
        self.position = position  # samples received
        self._origin = position
        self._waiting: list[Floats] = []
        self._audio = np.zeros(CONTEXT, np.float32)
        self._kept = 0  # the frame that follows the context at the start of _audio
        self._frames = 0  # judged so far
        self._free = 0  # the first frame that no utterance has taken
        self._open: list[float] = []  # probabilities since the open utterance began
        self._quiet = 0  # frames since the last likely one
        self._due = 0  # the count of frames before which no utterance can end

    def switch(self, model: Model) -> None:
        """Go on in the middle of the stream."""
        self.detector.graph, self.detector.gate.settings = model.graph("speech"), model.manifest.gate
        self._rules, self._due = model.manifest.utterances, 0

    @property
    def speaking(self) -> bool:
        return self._wanting() <= 0

    def feed(self, samples: Floats) -> Iterator[Utterance]:
        for at in range(0, len(samples), LARGEST_BATCH * FRAME):
            piece = samples[at : at + LARGEST_BATCH * FRAME]
            self._waiting.append(piece)
            self.position += len(piece)
            if self.position - self._origin >= self._due * FRAME:
                yield from self._judge()
                self._due = self._frames + self._soonest_end()
            else:
                self._waiting[-1] = piece.copy()  # the caller may reuse its buffer

    def finish(self) -> Iterator[Utterance]:
        """End the stream."""
        yield from self._judge()
        yield from self._close(len(self._open))

    def _wanting(self) -> int:
        """How many more certain frames would make the open ones an utterance."""
        return self._rules.fewest_certain - int(np.sum(np.array(self._open) >= self._rules.certain))

    def _soonest_end(self) -> int:
        """In frames from now. Judging none until then delays nothing, and large batches cost far less."""
        wanting = self._wanting()
        soonest = self._rules.pause + (wanting if wanting > 0 else -self._quiet)
        return min(soonest, self._rules.longest - len(self._open))

    def _judge(self) -> Iterator[Utterance]:
        rules = self._rules
        keep = max(self._frames - len(self._open) - rules.lead, self._kept)
        self._audio = np.concatenate([self._audio[(keep - self._kept) * FRAME :], *self._waiting])
        self._kept, self._waiting = keep, []
        probabilities = self.detector.probabilities(rows_of(self._audio[(self._frames - keep) * FRAME :]))
        if not self._open and max(probabilities, default=0) < rules.likely:
            self._frames += len(probabilities)
            return
        for probability in probabilities:
            self._frames += 1
            self._quiet = 0 if probability >= rules.likely else self._quiet + 1
            if self._open or not self._quiet:
                self._open.append(probability)
                if self._quiet >= rules.pause:
                    yield from self._close(len(self._open))
                elif len(self._open) >= rules.longest:
                    # Rounding keeps the cut in place where batch sizes change a probability's last bits.
                    recent = np.round(self._open[-rules.cut_within :], 2)
                    yield from self._close(len(self._open) - len(recent) + int(recent.argmin()))

    def _close(self, count: int) -> Iterator[Utterance]:
        """Make an utterance of the first `count` open frames."""
        rules, first = self._rules, self._frames - len(self._open)
        taken, self._open = np.array(self._open[:count]), self._open[count:]
        if np.sum(taken >= rules.certain) < rules.fewest_certain:
            return
        likely = np.flatnonzero(taken >= rules.likely)
        start = max(first + int(likely[0]) - rules.lead, self._free, self._kept)
        self._free = first + min(int(likely[-1]) + 1 + rules.tail, count)
        span = slice(CONTEXT + (start - self._kept) * FRAME, CONTEXT + (self._free - self._kept) * FRAME)
        yield Utterance(self._origin + start * FRAME, self._audio[span], len(likely) * FRAME / RATE)


def utterances(model: Model, recording: Floats | Iterable[Floats]) -> Iterator[Utterance]:
    """Those of a 16 kHz recording, given whole or in blocks."""
    segmenter = Segmenter(model)
    for block in [recording] if isinstance(recording, np.ndarray) else recording:
        yield from segmenter.feed(block)
    yield from segmenter.finish()


def trim(model: Model, samples: Floats) -> Utterance:
    """A clip from its first speech to its last, or all of it where none is found."""
    spans = [(u.start, u.end, u.speech) for u in utterances(model, samples)]
    if not spans:
        return Utterance(0, samples, 0.0)
    return Utterance(spans[0][0], samples[spans[0][0] : spans[-1][1]], sum(span[2] for span in spans))
