"""A progress bar on standard error, where that is a terminal and the work turns out to be long."""

import sys
from collections.abc import Iterator, Sequence

from emotide_cli.analysis.files import Found, Progress, work_of
from emotide_cli.analysis.listener import FileEstimate

DELAY = 2.0  # seconds


def shown(found: Iterator[Found], files: Sequence[str], summed: bool) -> Iterator[Found]:
    if not sys.stderr.isatty():
        yield from found
        return
    from tqdm import tqdm

    layout, turns_print = "{percentage:3.0f}% |{bar}| {remaining} left", sys.stdout.isatty() and not summed
    with tqdm(total=sum(map(work_of, files)), delay=DELAY, leave=False, bar_format=layout) as bar:
        drawn = False
        for item in found:
            if isinstance(item, Progress):
                drawn |= bool(bar.update(item.work))
                prints = item.finished and summed and sys.stdout.isatty()
            else:
                prints = turns_print or not isinstance(item, FileEstimate)
            if drawn and prints:
                bar.clear()
                drawn = False
            yield item
