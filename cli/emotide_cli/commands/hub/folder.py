"""The hub that --data names."""

from pathlib import Path

from emotide.errors import InputError
from emotide_cli.actions import say
from emotide_hub.store.hub import HUB_KEY, Hub


def open_hub(data: Path, *, new: bool = False) -> Hub:
    """With `new`, one is started if the folder holds none."""
    if not (data / HUB_KEY).exists():
        if not new:
            raise InputError(f"there is no hub in {data}")
        say(f"starting a new hub in {data}")
    return Hub.open(data)
