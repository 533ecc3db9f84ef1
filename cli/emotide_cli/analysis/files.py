"""Files in, rows out: in order, on all cores, in constant memory."""

import functools
import itertools
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from emotide import decode
from emotide.audio import Floats
from emotide.errors import InputError
from emotide.listening.segmenter import Utterance, utterances
from emotide.model import load_model
from emotide.tracker import Tracker

Row = dict[str, Any]
Remark = InputError | str  # why a file cannot be read to its end, or what else its user should know
Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Work is reckoned in bytes of file.
OPENING = 100_000  # what a file costs before its first sample
JOB = 4_000_000
WORTH_PROCESSES = 40_000_000  # for less, starting them costs more than it saves
BLOCKS = 8
AHEAD = 24 + 2 * CORES  # tasks; speech comes in bursts, which a shorter queue would not even out


@functools.cache
def tracker_for(model: str | None) -> Tracker:
    return Tracker(load_model(model))


def timelines(files: Sequence[str], model: str | None) -> Iterator[Row | Remark]:
    """A row for each estimate, and after each file's rows the remarks on it."""
    work = [OPENING + (file.stat().st_size if os.access(file, os.R_OK) else 0) for file in map(Path, files)]
    if CORES == 1:
        yield from _rows(files, model)
    elif sum(work) < max(WORTH_PROCESSES, 2 * CORES * max(work)):
        # Too few files to share out, so threads take the stages: decoding, finding speech, and estimating.
        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(CORES) as threads:
            ahead = functools.partial(_read_ahead, reader)
            yield from _rows(files, model, ahead, functools.partial(_in_order, threads))
    else:
        numbered = zip(files, (done // JOB for done in itertools.accumulate(work)), strict=True)
        jobs = ([file for file, _ in job] for _, job in itertools.groupby(numbered, lambda pair: pair[1]))
        # Ctrl-C reaches the whole process group, and is the parent's to handle.
        start = multiprocessing.get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
        with ProcessPoolExecutor(CORES, *start) as processes:
            for rows in _in_order(processes, functools.partial(_job, model), jobs):
                yield from rows


def _job(model: str | None, files: Sequence[str]) -> list[Row | Remark]:
    return list(_rows(files, model))


def _rows(
    files: Sequence[str],
    model: str | None,
    read: Callable[[str, decode.Notify], Iterator[Floats]] = decode.blocks,
    apply: Callable[..., Any] = map,
) -> Iterator[Row | Remark]:
    tracker = tracker_for(model)

    def found() -> Iterator[tuple[str, Utterance] | Remark]:
        for file in files:
            name = os.fsencode(file).decode(errors="replace")
            remarks: list[Remark] = []
            utterance = None
            try:
                for utterance in utterances(tracker.model, read(file, remarks.append)):
                    yield name, utterance
                if utterance is None:
                    remarks.append(f"no speech found in {file}")
            except InputError as error:
                remarks.append(error)
            yield from remarks

    def row(item: tuple[str, Utterance] | Remark) -> Row | Remark:
        if not isinstance(item, tuple):
            return item
        estimate = tracker.estimate(item[1])
        shares = {name: round(value, 4) for name, value in estimate.probabilities.items()}
        return {
            "file": item[0],
            "start": estimate.start,
            "end": estimate.end,
            "label": estimate.label,
        } | shares

    return apply(row, found())


def _read_ahead(reader: Executor, file: str, notify: decode.Notify) -> Iterator[Floats]:
    blocks = _long_blocks(file, notify)
    for block in _in_order(reader, lambda _: next(blocks, None), itertools.count()):
        if block is None:
            return
        yield block


def _long_blocks(file: str, notify: decode.Notify) -> Iterator[Floats]:
    """Handing each second to another thread would cost what the thread saves."""
    held: list[Floats] = []
    try:
        for block in decode.blocks(file, notify):
            if len(held) == BLOCKS:
                yield np.concatenate(held)
                held = []
            held.append(block)
    except InputError:
        yield from held  # what came before the damage
        raise
    yield from held


def _in_order(pool: Executor, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like the pool's own map, which would read all the items first."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        while pending and (len(pending) > AHEAD or pending[0].done()):
            yield pending.popleft().result()
    for future in pending:
        yield future.result()
