"""The state folder: one agent's, private, and forgiving of a full disk or a damaged file."""

import errno
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from emotide.errors import InputError
from emotide.io.files import set_aside, write_private
from emotide_agent.core.storage import COHORT, RELEASE, TRACKER, WEARER

log = logging.getLogger(__name__)
T = TypeVar("T")

STATUS = "status.json"
PAGE = "page.json"
PAIRING = "pairing.json"
CERTIFICATE = "pairing.pem"
PARTS = "release.part-"


class Folder:
    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.path, self.durable = path, durable
        self._write: Callable[[Path, bytes], object] = write_private if durable else Path.write_bytes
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

    def discard(self, name: str) -> None:
        """The stale copy on the disk, of what waits to be saved."""
        (self.path / name).unlink(missing_ok=True)

    def remove(self, *names: str) -> None:
        """With any damaged or half-written copies. By name, since the folder may hold other things."""
        for name in names:
            self._unsaved.pop(name, None)
            self._saved.pop(name, None)
            for path in [*self.path.glob(f"{name}*"), *self.path.glob(f".{name}*")]:
                path.unlink(missing_ok=True)

    def wipe(self) -> None:
        """For good: later saves are dropped. The hub's orders stay, until it knows that they are obeyed."""
        self._write = lambda path, data: None
        self.remove(WEARER, TRACKER, COHORT, STATUS, PAGE, PAIRING, CERTIFICATE, RELEASE, PARTS)
