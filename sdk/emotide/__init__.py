"""Track emotion in a wearer's everyday speech."""

import importlib
from typing import TYPE_CHECKING

from emotide.errors import EmotideError, HubError, InputError, ModelError

if TYPE_CHECKING:
    from emotide.estimate import Estimate
    from emotide.model import Model, is09, load_model
    from emotide.share import shares
    from emotide.state import Report
    from emotide.tracker import Tracker

__all__ = [
    "EmotideError",
    "Estimate",
    "HubError",
    "InputError",
    "Model",
    "ModelError",
    "Report",
    "Tracker",
    "is09",
    "load_model",
    "shares",
]

# Imported on first use, so that a hub or a client never loads ONNX Runtime.
_HOMES = {
    "Estimate": "estimate",
    "Model": "model",
    "Report": "state",
    "Tracker": "tracker",
    "is09": "model",
    "load_model": "model",
    "shares": "share",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'emotide' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"emotide.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
