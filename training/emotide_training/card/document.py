"""The model card's text."""

import dataclasses
import tempfile
from pathlib import Path

import jinja2

from emotide.bundle.archive import digest
from emotide.errors import InputError
from emotide.model import load_bundle, locate
from emotide_export.export import Trained, export
from emotide_export.listening import Listening
from emotide_training.card.life import LifeTests, Table
from emotide_training.card.tables import CardTables
from emotide_training.recipes import checkpoint


def write(model: str, data: Path, floats: Path | None = None) -> str:
    """`floats` is the checkpoint that the model was exported from; with it the card says what int8 costs."""
    evaluation = CardTables(model, data)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), undefined=jinja2.StrictUndefined
    )
    pages.filters["table"] = _markdown
    text = pages.get_template("card.md").render(
        rounding=floats and _rounding(evaluation, model, floats),
        measure=evaluation,
        life=LifeTests(evaluation.model, data, evaluation.development),
        model=evaluation.model,
        manifest=evaluation.model.manifest,
        megabytes=locate(model).stat().st_size / 1e6,
    )
    return text.rstrip() + "\n"


def _rounding(evaluation: CardTables, model: str, floats: Path) -> Table:
    trained, bundle = checkpoint.load(floats), load_bundle(model)
    if not isinstance(trained, Trained) or trained.scores != bundle.manifest.scores:
        raise InputError(f"{bundle.id} was not exported from {floats}")
    data = export(dataclasses.replace(trained, int8=()), Listening.of(bundle)).to_bytes()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{digest(data)}.emotide")
        path.write_bytes(data)
        return evaluation.rounding(str(path))


def _markdown(rows: Table) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])
