"""Labelled speech, as its makers lay it out or as a manifest lists it. Needs only the base install."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from emotide.errors import InputError
from emotide.io.sheets import HeaderError
from emotide_training.corpora import feature_table, licensed, manifest, named
from emotide_training.corpora.clip import Clip, require_classes, spell

__all__ = ["LOADERS", "Clip", "load", "require_classes", "spell"]

LOADERS: dict[str, Callable[[Path, str], list[Clip]]] = {
    "crema-d": partial(named.load, named.crema_d),
    "ravdess": partial(named.load, named.ravdess),
    "nemo": partial(named.load, named.nemo),
    "iemocap": licensed.iemocap,
    "iemocap-scripted": partial(licensed.iemocap, dialogs=("script",)),
    "iemocap-improvised": partial(licensed.iemocap, dialogs=("impro",)),
    "msp-improv": licensed.msp_improv,
    "enterface": licensed.enterface,
}


def load(corpus: str | Path, groups: Sequence[str] = ()) -> list[Clip]:
    """Every clip of "NAME=DIR", with a name from `LOADERS`, or of a manifest or feature table.

    `groups` names columns of a manifest to keep with each clip.
    """
    name, equals, place = str(corpus).partition("=")
    name = name.strip().lower()
    if equals and name in LOADERS:
        clips = LOADERS[name](Path(place).expanduser(), name)
    elif Path(corpus).is_dir() or (equals and not Path(corpus).expanduser().exists()):
        raise InputError(
            f"{corpus}: give a manifest with the columns path, speaker and label (docs/corpora.md makes"
            f" one from a folder), or NAME=DIR with one of {', '.join(LOADERS)}"
        )
    else:
        clips = _load_sheet(Path(corpus).expanduser(), groups)
    if not clips:
        raise InputError(f"{corpus} holds no labelled recordings; docs/corpora.md gives the layouts")
    if groups and not clips[0].groups:
        raise InputError(
            f"{corpus} has no column {groups[0]}: only a manifest has others than speaker and label"
        )
    return clips


def _load_sheet(file: Path, groups: Sequence[str]) -> list[Clip]:
    try:
        return manifest.load(file, groups)
    except HeaderError as error:
        if "path" not in error.missing:
            raise
        try:
            return feature_table.load(file)
        except HeaderError:
            raise error from None
