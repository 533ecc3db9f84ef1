"""Files in, turns out: in order, on all cores, in constant memory."""

import functools
import itertools
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from emotide import decode
from emotide.audio import Floats
from emotide.errors import InputError
from emotide.listening.conversation import Turn
from emotide_cli.analysis.listener import FileEstimate, ListeningPlan, listener_for

Remark = InputError | str  # why a file cannot be read to its end, or what else its user should know
Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Work is reckoned in bytes of file.
OPENING = 100_000  # what a file costs before its first sample
LONG = 500_000  # a file whose own progress is worth following
JOB = 4_000_000
WORTH_PROCESSES = 40_000_000  # for less, starting them costs more than it saves
BLOCKS = 8
AHEAD = 24 + 2 * CORES  # tasks; speech comes in bursts, which a shorter queue would not even out


class Progress(NamedTuple):
    work: int  # done since the last
    finished: str | None = None  # a file, of which all turns and remarks have been given


Found = FileEstimate | Remark | Progress


def work_of(file: str) -> int:
    return OPENING + (Path(file).stat().st_size if os.access(file, os.R_OK) else 0)


def timelines(files: Sequence[str], plan: ListeningPlan) -> Iterator[Found]:
    """Each turn, and after each file's turns the remarks on it."""
    work = list(map(work_of, files))
    if CORES == 1:
        yield from _found(files, plan)
    elif sum(work) < max(WORTH_PROCESSES, 2 * CORES * max(work)):
        # Too few files to share out, so threads take the stages: decoding, finding speech, and estimating.
        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(CORES) as threads:
            ahead = functools.partial(_read_ahead, reader)
            yield from _found(files, plan, ahead, functools.partial(_in_order, threads))
    else:
        numbered = zip(files, (done // JOB for done in itertools.accumulate(work)), strict=True)
        jobs = ([file for file, _ in job] for _, job in itertools.groupby(numbered, lambda pair: pair[1]))
        # Ctrl-C reaches the whole process group, and is the parent's to handle.
        start = multiprocessing.get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
        with ProcessPoolExecutor(CORES, *start) as processes:
            for found in _in_order(processes, functools.partial(_job, plan), jobs):
                yield from found


def _job(plan: ListeningPlan, files: Sequence[str]) -> list[Found]:
    return list(_found(files, plan))


def _found(
    files: Sequence[str],
    plan: ListeningPlan,
    read: Callable[[Iterator[Floats]], Iterator[Floats]] = iter,
    apply: Callable[..., Any] = map,
) -> Iterator[Found]:
    listener = listener_for(plan)

    def unjudged() -> Iterator[Callable[[], FileEstimate] | Remark | Progress]:
        for file in files:
            name, work, done = os.fsencode(file).decode(errors="replace"), work_of(file), 0
            seconds = decode.seconds(file) if work > LONG else None
            remarks: list[Remark] = []
            spoken = False
            try:
                for turn in listener.turns(read(decode.blocks(file, remarks.append, channel=plan.channel))):
                    if isinstance(turn, Turn):
                        spoken = True
                        yield functools.partial(listener.judge, name, turn)
                    elif seconds and (step := round(work * min(turn / seconds, 1)) - done) > work / 200:
                        done += step
                        yield Progress(step)
                if not spoken:
                    remarks.append(f"no speech found in {file}")
            except InputError as error:
                remarks.append(error)
            yield from remarks
            yield Progress(work - done, name)

    return apply(lambda item: item() if callable(item) else item, unjudged())


def _read_ahead(reader: Executor, short: Iterator[Floats]) -> Iterator[Floats]:
    blocks = _long_blocks(short)
    for block in _in_order(reader, lambda _: next(blocks, None), itertools.count()):
        if block is None:
            return
        yield block


def _long_blocks(blocks: Iterator[Floats]) -> Iterator[Floats]:
    """Handing each second to another thread would cost what the thread saves."""
    held: list[Floats] = []
    try:
        for block in blocks:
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
