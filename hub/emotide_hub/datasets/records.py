"""The tables of what devices record: raw, or summed by hour or day."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sqlalchemy import Row

from emotide_hub.datasets import fhir, raw, summaries
from emotide_hub.datasets.dataset import Dataset, Position, Rows, Table
from emotide_hub.datasets.dictionary import RAW, WINDOWS, Recorded


def _table(name: Recorded, title: str, **options: Any) -> Table:
    def rows(data: Dataset, person: Row[Any], after: Position | None) -> Rows:
        return (raw.rows if data.by == "raw" else summaries.rows)(name, data, person, after)

    return Table(
        name, title, {"raw": RAW[name], "hour": WINDOWS[name], "day": WINDOWS[name]}, rows, **options
    )


def _observations(windows: Dataset) -> Iterator[fhir.Resource]:
    return fhir.Observations(windows, Dataset(windows.hub, windows.selection, REPORTS, "raw")).resources()


ESTIMATES = _table("estimates", "Estimates", fhir=_observations, fhir_by=("day", "hour"))
REPORTS = _table("reports", "Self-reports")
PROMPTS = _table("prompts", "Prompts")
COVERAGE = _table("coverage", "Coverage")
MEASURES = Table("measures", "Voice measures", {"raw": RAW["measures"]}, partial(raw.rows, "measures"))
