"""The analysis table: one row a participant and day or study week."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from emotide.measures import MEASURES
from emotide_hub.analysis import scores
from emotide_hub.analysis.calendar import Periods, Stay, ratio
from emotide_hub.analysis.speech import Speech
from emotide_hub.analysis.taking_part import COUNTS, Part
from emotide_hub.datasets.dataset import Dataset, Position, Rows, Table
from emotide_hub.datasets.dictionary import ANALYSIS, CHARTED, HIGH, LOW, class_column
from emotide_hub.datasets.selection import Selection, study_classes
from emotide_hub.days import DAY
from emotide_hub.flags import heard
from emotide_hub.flags.history import History
from emotide_hub.flags.series import DailySeries
from emotide_hub.flags.shifts import Floats
from emotide_hub.outcomes import stored
from emotide_hub.questionnaires import results
from emotide_hub.store.schema import answers


def _rows(data: Dataset, person: Row[Any], after: Position | None) -> Rows:
    """All of the participant's time is read, so that no value depends on `since` or `before`."""
    if person.erased_at is not None:
        return
    with data.hub.read() as connection:
        starts, columns = _columns(connection, data, person)
    offset, names = person.utc_offset or 0, [name for name in data.columns if name in columns]
    for day, values in zip(starts, zip(*map(columns.__getitem__, names), strict=True), strict=True):
        position = float(day), "", 0
        if data.selection.holds(day * DAY - 60 * offset, offset) and (after is None or position > after):
            yield position, zip(names, values, strict=False)


def _columns(
    connection: Connection, data: Dataset, person: Row[Any]
) -> tuple[list[int], dict[str, list[Any]]]:
    now, series = data.hub.now(), scores.load(connection, person)
    stay = Stay.of(connection, person, now)
    # A rating at screening or at follow-up must not be lost for lying outside the days of listening.
    rated = np.concatenate([[], *(points.days for name, points in series.items() if name not in MEASURES)])
    periods = Periods(stay, 7 if data.by == "week" else 1, rated)
    part = Part.of(connection, person, stay, periods, study_classes(connection, person.study), now)
    speech, since = (
        Speech(_series(connection, person, stay, data), periods, data.classes),
        periods.starts - stay.first,
    )
    columns = {
        "date": list(map(date.isoformat, periods.starts.astype("datetime64[D]").tolist())),
        "study_day": (since + 1).tolist(),
        "study_week": (since // 7 + 1).tolist(),
        **{name: _cells(getattr(part, name), 0) for name in ("days", "taught", *COUNTS)},
        "listening": _cells(ratio(part.listened_ms, part.waking_ms), 3),
        "scale": _cells(speech.scale, 0),
        "speech_seconds": _cells(speech.seconds, 3),
        "weighed_estimates": _cells(speech.weighed, 0),
        "noise_db": _cells(speech.noise_db, 1),
        "model": speech.models,
    }
    for prefix, values in (
        ("", speech.shares),
        (LOW, speech.low),
        (HIGH, speech.high),
        (CHARTED, speech.charted),
    ):
        for name, own in zip(data.classes, values.T, strict=True):
            columns[class_column(name, prefix)] = _cells(own, 4)
    for name, points in series.items():
        columns[name] = _cells(periods.mean(*points), MEASURES[name].digits + 1 if name in MEASURES else 6)
    for name, value in stored.attributes(connection, person.id).items():
        columns[_attribute_column(name, data.classes)] = [value] * len(periods)
    return periods.starts.tolist(), columns


def _series(connection: Connection, person: Row[Any], stay: Stay, data: Dataset) -> DailySeries:
    last, unverified = max(stay.first, stay.last), bool(data.selection.unverified)
    slices = heard.slices(connection, person.id, stay.first, last, unverified=unverified)
    return DailySeries.of(History(stay.first, last, slices, heard.bridges(connection, person.id, 0)))


def _cells(values: Floats, digits: int) -> list[Any]:
    missing = np.isnan(values)
    rounded = np.where(missing, 0, values).round(digits)
    cells = (rounded if digits else rounded.astype(np.int64)).astype(object)
    cells[missing] = None
    return cells.tolist()


def _attribute_column(name: str, classes: Iterable[str]) -> str:
    """Its own name, unless another column has that or could have."""
    taken = (name in ANALYSIS and name != "arm") or name in classes
    return (
        f"attribute_{name}"
        if taken or name.startswith((scores.SCORE, scores.OUTCOME, "attribute_"))
        else name
    )


def _names(connection: Connection, selection: Selection, classes: list[str]) -> dict[str, list[str]]:
    ids, studies = [one.id for one in selection.participants], {one.study for one in selection.participants}
    kinds = stored.kinds(connection, ids)
    asked = {name for study in studies for name in results.scales(connection, study)}
    # One who has moved from another study keeps its scores.
    asked.update(
        connection.scalars(
            select(answers.c.name)
            .where(answers.c.participant.in_(ids), answers.c.score.is_not(None))
            .distinct()
        )
    )
    attributes = [name for name, kind in kinds.items() if kind == "attribute" and name != "arm"]
    return {
        "(each attribute)": [_attribute_column(name, classes) for name in attributes],
        "(each questionnaire)": sorted(asked),
        "(each score)": [name for name, kind in kinds.items() if kind == "score"],
    }


TABLE = Table("analysis", "Analysis table", {"day": ANALYSIS, "week": ANALYSIS}, _rows, _names)
