"""The state folder: one agent's, private, and forgiving of a full disk or a damaged file."""

import errno
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import filelock
import msgspec

from emotide.errors import InputError
from emotide.io.files import set_aside, write_private

log = logging.getLogger(__name__)
T = TypeVar("T")

LOCK = "agent.lock"
WEARER = "wearer.json"
TRACKER = "tracker.bin"
STATUS = "status.json"
PAGE = "page.json"
PAIRING = "pairing.json"
CERTIFICATE = "pairing.pem"
RELEASE = "release.json"
PARTS = "release.part-"


@contextmanager
def claim(state: Path) -> Iterator[None]:
    """Hold the folder against other agents. The system frees it when the process dies."""
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    state.chmod(0o700)
    try:
        # Not at once: `in_use` holds the lock for an instant.
        held = filelock.FileLock(state / LOCK, mode=0o600, thread_local=False).acquire(timeout=0.5)
    except filelock.Timeout:
        raise InputError(f"another agent is using {state}; stop it first") from None
    with held:
        yield


def in_use(state: Path) -> bool:
    try:
        with filelock.FileLock(state / LOCK, mode=0o600, timeout=0):
            return False
    except filelock.Timeout:
        return True


class Folder:
    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.path = path
        self._write = write_private if durable else Path.write_bytes
        self._unsaved: dict[str, bytes] = {}
        self._saved: dict[str, int] = {}  # hashes, to spare the card a write that changes nothing

    @property
    def full(self) -> bool:
        return bool(self._unsaved)

    def load(self, name: str, parse: Callable[[bytes], T]) -> T | None:
        """None where the file is absent, or damaged and now set aside."""
        try:
            return parse((self.path / name).read_bytes())
        except FileNotFoundError:
            return None
        except (InputError, msgspec.DecodeError, UnicodeDecodeError, OSError) as error:
            if isinstance(error, OSError) and error.errno != errno.EIO:  # a worn card gives EIO
                raise
            log.error("%s is damaged (%s); kept as %s", name, error, set_aside(self.path / name).name)
            return None

    def save(self, name: str, data: bytes) -> bool:
        """False where the disk refuses; `retry` then tries again."""
        try:
            if self._saved.pop(name, None) != hash(data):
                self._write(self.path / name, data)
        except OSError as error:
            if not self._unsaved:
                log.error("cannot save %s: %s", name, error)
            self._unsaved[name] = data
            return False
        self._unsaved.pop(name, None)
        self._saved[name] = hash(data)
        return True

    def retry(self) -> None:
        for name, data in list(self._unsaved.items()):
            self.save(name, data)

    def damaged(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*.damaged*"))

    def remove(self, *names: str) -> None:
        """With any damaged or half-written copies. By name, since the folder may hold other things."""
        for name in names:
            self._unsaved.pop(name, None)
            self._saved.pop(name, None)
            for path in [*self.path.glob(f"{name}*"), *self.path.glob(f".{name}*")]:
                path.unlink(missing_ok=True)

    def wipe(self) -> None:
        self.remove(WEARER, TRACKER, STATUS, PAGE, PAIRING, CERTIFICATE, RELEASE, PARTS)
