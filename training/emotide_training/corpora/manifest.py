"""Any corpus, listed in a table with the columns path, speaker and label."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from emotide.audio import MOST_CHANNELS
from emotide.errors import InputError
from emotide.io import sheets
from emotide_training.corpora.clip import WHOLE, Clip, Span, listed, spell
from emotide_training.corpora.feature_table import GROUPED, decimal_mark

_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?(\d{0,9}[.,]?\d{1,20}(?:[eE][-+]?\d\d?)?)\s*s?")
_SIDES = {"left": 1, "l": 1, "right": 2, "r": 2}


def load(manifest: Path, groups: Sequence[str] = ()) -> list[Clip]:
    """Relative paths start from the manifest's folder. `groups` names other columns to keep."""
    clips: dict[tuple[Path, Span], tuple[int, Clip]] = {}
    speakers: dict[str, str] = {}
    finder = _Finder(manifest.absolute().parent)
    sheet = sheets.read(manifest, ["path", "speaker", "label"])
    if missing := [name for name in groups if name not in sheet.columns]:
        raise InputError(f"{manifest} has no column {missing[0]}, only {listed(sheet.columns, 20)}")
    decimal, spellings = decimal_mark(sheet, ("start", "end")), dict[tuple[str, str], str]()
    for row in sheet:
        path, where = finder.find(row["path"]), f"{manifest}, row {row.number}"
        if path is None:
            raise InputError(f"{where}: there is no file {row['path']}")
        speaker = speakers.setdefault(sheets.key(row["speaker"]), row["speaker"])
        span = _span(row, decimal, where)
        cells = {name: spellings.setdefault((name, sheets.key(row[name])), row[name]) for name in groups}
        clip = Clip(path, speaker, spell(row["label"]), manifest.name, span=span, groups=cells)
        number, first = clips.setdefault((path, span), (row.number, clip))
        if first != clip:
            raise InputError(f"{where}: row {number} gives {row['path']}{span} another speaker or label")
    return [clip for _, clip in clips.values()]


def _span(row: sheets.Row, decimal: str, where: str) -> Span:
    def seconds(column: str, otherwise: float) -> float:
        if not (text := row[column]):
            return otherwise
        if not (found := _TIME.fullmatch(text)):
            raise InputError(f"{where}: the {column} is {text!r}, and not a time such as 62.5 or 1:02.5")
        if GROUPED.fullmatch(text) and not (decimal and decimal in text):
            raise InputError(
                f"{where}: the mark in {text!r} may group thousands: write it without, or add a 0"
            )
        hours, minutes, rest = (float(part.replace(",", ".")) for part in found.groups("0"))
        return 3600 * hours + 60 * minutes + rest

    text = row["channel"].casefold()
    channel = (_SIDES | {str(n): n for n in range(1, MOST_CHANNELS + 1)}).get(text.removesuffix(".0"), 0)
    if text and not channel:
        raise InputError(f"{where}: the channel is {row['channel']!r}: count from 1, or write left or right")
    span = Span(channel, seconds("start", WHOLE.start), seconds("end", WHOLE.end))
    if span.end <= span.start:
        raise InputError(f"{where}: the end, {row['end']}, is not after the start, {row['start'] or 0}")
    return span


class _Finder:
    """Resolves a path as Windows would have: either slash, any letter case."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, written: str) -> Path | None:
        path = Path(written.strip('"').replace("\\", "/"))
        try:
            found = self._walk(self._home, path.expanduser().parts)
            if found is None and (path.is_absolute() or written.strip('"')[1:2] == ":"):
                # Written on another machine: only what follows a folder named as the manifest's is certain.
                names = [_fold(part) for part in path.parts]
                if _fold(self._home.name) in names:
                    found = self._walk(self._home, path.parts[names.index(_fold(self._home.name)) + 1 :])
        except (OSError, RuntimeError, ValueError):  # too long, no such user, a NUL
            return None
        return found

    def _walk(self, place: Path, parts: tuple[str, ...]) -> Path | None:
        if place.joinpath(*parts).is_file():
            return place.joinpath(*parts).resolve()
        for part in parts:
            if (place / part).exists():
                place /= part
                continue
            if place not in self._listings:
                listing = self._listings[place] = {}
                for child in place.iterdir():
                    listing.setdefault(_fold(child.name), []).append(child)
            matches = self._listings[place].get(_fold(part), [])
            if len(matches) != 1:
                return None
            place = matches[0]
        return place.resolve() if place.is_file() else None


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
