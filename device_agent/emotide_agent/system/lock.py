"""One agent to a state folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from emotide.errors import InputError

LOCK = "agent.lock"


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
