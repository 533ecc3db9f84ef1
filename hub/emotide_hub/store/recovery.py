"""The recovery key: an age identity to which backups are sealed, and which no backup holds."""

import re
from pathlib import Path

import pyrage
from filelock import FileLock
from pyrage.x25519 import Identity

from emotide.errors import InputError
from emotide.io.files import set_aside, write_private
from emotide_hub.store import config
from emotide_hub.store.config import Config

KEYS = "keys/recovery.key"  # one a line; the last seals, and the others open older backups
_MAX_FILE = 100_000  # characters


def parse(text: str, source: object) -> list[Identity]:
    """The keys in a text, which may hold notes too."""
    try:
        keys = [Identity.from_str(word) for word in re.findall(r"AGE-SECRET-KEY-\w*", text.upper())]
    except pyrage.IdentityError:
        raise InputError(f"the recovery key in {source} is cut short or mistyped") from None
    if not keys:
        raise InputError(f"{source} holds no recovery key, which is AGE-SECRET-KEY-1... as plain UTF-8 text")
    return keys


def read(path: Path) -> list[Identity]:
    with path.open(encoding="utf-8", errors="replace") as stream:
        return parse(stream.read(_MAX_FILE), path)


def held(data: Path) -> list[Identity]:
    return read(data / KEYS) if (data / KEYS).exists() else []


def keep(data: Path, keys: list[Identity]) -> None:
    lines = dict.fromkeys(f"{key}\n" for key in keys)
    write_private(data / KEYS, "".join(lines).encode())


def current(data: Path, *, renew: bool = False) -> Identity:
    """Made when it is first needed, so that no backup waits for the operator."""
    with FileLock(data / "recovery.lock"):
        try:
            keys = held(data)
        except InputError as error:
            if not renew:
                raise InputError(
                    f"{error}: put your copy there, or run 'emotide hub recovery-key --new'"
                ) from None
            set_aside(data / KEYS)
            keys = []
        if renew or not keys:
            keys.append(Identity.generate())
            keep(data, keys)
    return keys[-1]


def public(key: Identity) -> str:
    return str(key.to_public())


def is_unsaved(data: Path) -> bool:
    """Whether backups are sealed to a key that the hub's disk alone may hold."""
    try:
        keys = held(data)
    except InputError:  # damaged, which must not take the pages down; the next backup names it
        return True
    return bool(keys) and public(keys[-1]) != Config.load(data).saved_recovery_key


def unsafe_folders(data: Path) -> set[Path]:
    """Where a copy of the key would be lost with the hub, or stolen with a backup."""
    backups = map(Path, Config.load(data).backup_folders)
    return {folder.resolve() for folder in (data, (data / KEYS).parent, *backups)}


def confirm(data: Path, copy: list[Identity]) -> None:
    """Take the operator's copy as proof that the key has been saved."""
    wanted = public(current(data))
    if wanted not in map(public, copy):
        raise InputError("that is not this hub's present recovery key")
    with config.locked(data) as saved:
        saved.changed(saved_recovery_key=wanted).save(data)
