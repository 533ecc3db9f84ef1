"""The file between `emotide train` and `emotide export`: a recipe's name and its tensors."""

import importlib
import io
import pickle
from pathlib import Path
from typing import Any

import torch

from emotide.errors import InputError
from emotide.io.files import replacing
from emotide_export.export import Trained
from emotide_export.listening import Listening

FORMAT = 2
LARGEST = 256 << 20  # bytes
# Each module's `trained(state)` rebuilds what its `train` returned.
RECIPES = {
    "is09": "emotide_training.recipes.paper",
    "default": "emotide_training.recipes.default.recipe",
    "listening": "emotide_training.recipes.listening.recipe",
}


def save(path: Path, recipe: str, state: dict[str, Any]) -> None:
    with replacing(path) as stream:
        torch.save({"format": FORMAT, "recipe": recipe, "state": state}, stream)


def load(path: Path) -> Trained | Listening:
    if path.stat().st_size > LARGEST:
        raise InputError(f"{path} is over {LARGEST >> 20} MiB, and so no checkpoint from 'emotide train'")
    stream = io.BytesIO(path.read_bytes())
    try:
        saved = torch.load(stream, map_location="cpu", weights_only=True)
        found, module, state = saved["format"], RECIPES[saved["recipe"]], saved["state"]
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a checkpoint from 'emotide train'") from error
    if found not in range(1, FORMAT + 1):
        raise InputError(f"{path} has format {found}, and this emotide reads up to {FORMAT}")
    try:
        return importlib.import_module(module).trained(state)
    except (RuntimeError, LookupError) as error:
        raise InputError(f"{path} does not fit this emotide's {saved['recipe']} recipe: {error}") from error
