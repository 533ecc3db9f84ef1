"""Any corpus, listed in a table with the columns path, speaker and label."""

import unicodedata
from pathlib import Path

from emotide.errors import InputError
from emotide.io import sheets
from emotide_training.corpora.clip import Clip, spell


def load(manifest: Path) -> list[Clip]:
    """Relative paths start from the manifest's folder."""
    clips: dict[Path, tuple[int, Clip]] = {}
    speakers: dict[str, str] = {}
    finder = _Finder(manifest.absolute().parent)
    for row in sheets.read(manifest, ["path", "speaker", "label"]):
        path = finder.find(row["path"])
        if path is None:
            raise InputError(f"{manifest}, row {row.number}: there is no file {row['path']}")
        speaker = speakers.setdefault(sheets.key(row["speaker"]), row["speaker"])
        clip = Clip(path, speaker, spell(row["label"]), manifest.name)
        number, first = clips.setdefault(path, (row.number, clip))
        if first != clip:
            raise InputError(
                f"{manifest}, row {row.number}: row {number} gives {row['path']} another speaker or label"
            )
    return [clip for _, clip in clips.values()]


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
