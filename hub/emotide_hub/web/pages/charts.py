"""The numbers that static/charts.js draws. Times are seconds since 1970 on the wearer's clock."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, Table, case, func, literal, select

from emotide.measures import MEASURES
from emotide.share import possible
from emotide_hub.analysis import scores
from emotide_hub.datasets import shares
from emotide_hub.datasets.windows import TimeBin, on_days, total
from emotide_hub.days import DAY
from emotide_hub.questionnaires import results
from emotide_hub.store import plain, schema
from emotide_hub.web.pages.gaps import REASONS
from emotide_hub.web.pages.period import Period

MAX_UTTERANCES = 5_000  # the latest of a day
# From Paul Tol's schemes for colour blindness. Hue means an emotion, except that orange means a flag.
_KNOWN = {"anger": "#aa3377", "happiness": "#117733", "sadness": "#0077bb", "neutral": "#44aa99"}
_SPARE = ("#332288", "#999933", "#882255", "#6699cc", "#663333", "#aa4499", "#225555", "#666633")


def colours(classes: Sequence[str]) -> list[str]:
    spare = itertools.cycle(_SPARE)
    return [_KNOWN.get(name) or next(spare) for name in classes]


def trend(windows: list[TimeBin], period: Period, classes: list[str], now: float) -> dict[str, Any]:
    """Every hour or day of the period up to `now`, with None where there is nothing to show."""
    step = 3600 if period.by == "hour" else DAY
    known = {window.local for window in windows}
    begins = min(known, default=now) if period.by == "day" else period.first * DAY
    empty = [
        TimeBin(at, step)
        for at in range(period.first * DAY, (period.last + 1) * DAY, step)
        if at not in known
    ]
    slots = sorted(windows + [one for one in empty if begins <= one.local < now], key=lambda one: one.local)
    bands = shares.bands([one.speech for one in slots], classes)
    hours = {state: [round(one.coverage_ms[state] / 3.6e6, 2) for one in slots] for state in REASONS}
    return {
        "step": step,
        "times": [one.local for one in slots],
        "heard": [one.heard for one in slots],
        "shares": [[own and own[index] for own in bands] for index in range(len(classes))],
        "reports": [[one.reports[name] for one in slots] for name in classes],
        "minutes": {
            "labelled": [round(one.speech.labelled_ms / 60_000, 2) for one in slots],
            "unsure": [round(one.speech.unsure_ms / 60_000, 2) for one in slots],
            "unverified": [round(one.speech.unverified_ms / 60_000, 2) for one in slots],
            "set_aside": [round(one.set_aside_ms / 60_000, 2) for one in slots],
        },
        "coverage": hours,
    }


def series(connection: Connection, person: Row[Any], period: Period) -> list[dict[str, Any]]:
    """Questionnaires' scores, outside outcomes and voice measures, in the one form that series.js draws."""
    found = scores.load(connection, person, period.first, period.last)
    scales = results.scales(connection, person.study) if found else {}
    drawn = []
    for name, points in found.items():
        look: dict[str, Any] = {"name": name, "unit": "", "range": None, "high": None}
        digits, short = 6, name.partition("_")[2]
        if measure := MEASURES.get(name):
            look, digits = look | {"title": measure.title, "unit": measure.unit}, measure.digits
        elif name.startswith(scores.OUTCOME):
            look["title"] = f"{short} (imported)"
        elif scale := scales.get(short):
            look.update(title=f"{short}: {scale.title}", range=(scale.least, scale.most), high=scale.high)
        order = np.argsort(points.days, kind="stable")
        days, values = (np.take(one, order).round(digits).tolist() for one in points[:2])
        drawn.append({"title": short, **look, "days": days, "values": values})
    return drawn


def marks(connection: Connection, participant: int, period: Period) -> list[tuple[int, str, str]]:
    """When the device, the model or its personalisation changed: time, kind and description."""
    sums = schema.metadata.tables[f"speech_{period.by}s"].c
    when = sums.day * 24 + sums.get("hour", literal(0))
    versions = select(when, sums.device, sums.model, sums.round).distinct()
    versions = versions.where(
        sums.participant == participant, sums.day.between(period.first - 7, period.last), sums.certain
    )
    by_hour: dict[int, set[tuple[int, str, int]]] = {}
    for hour, *version in plain.rows(connection, versions):
        by_hour.setdefault(hour, set()).add(tuple(version))
    found = []
    latest: dict[int, tuple[str, int]] = {}  # by device
    for hour, present in sorted(by_hour.items()):
        before, changes = dict(latest), {}
        # Within an hour or day, the model already in use came first.
        for device, model, round in sorted(
            present, key=lambda one: (one[1] != before.get(one[0], ("",))[0], one[2])
        ):
            if device not in latest and before:
                changes["device"] = "New device"
            elif device in latest and latest[device][0] != model:
                changes["model"] = f"Model changed to {model}"
            elif device in latest and latest[device][1] != round:
                changes["round"] = f"Personalised: round {round}"
            latest[device] = model, round
        found += [(hour * 3600, kind, text) for kind, text in changes.items() if hour >= period.first * 24]
    return found


def hour_map(connection: Connection, participant: int, period: Period, classes: list[str]) -> dict[str, Any]:
    def within(table: Table) -> tuple[Any, ...]:
        return (
            table.c.participant == participant,
            table.c.day.between(period.first, period.last),
            table.c.certain,
        )

    sums, spans = schema.speech_hours.c, schema.coverage_hours.c
    by_class = [total(case((sums.label == name, sums.weight_ms), else_=0)) for name in classes]
    speech = select(sums.day, sums.hour, total(sums.speech_ms), total(sums.weighed), *by_class).where(
        *within(schema.speech_hours)
    )
    speech = speech if period.unverified else speech.where(sums.verified)
    rows = plain.rows(connection, speech.group_by(sums.day, sums.hour))
    found = plain.columns(rows, 4 + len(classes))
    (day, hour, speech_ms, weighed), weights = found[:4], found[4:].T
    percents = np.rint(100 * possible(weights.astype(float))).astype(int).tolist()
    enough = shares.enough(weighed, weights.sum(axis=1)).tolist()
    known = (own if shown else None for own, shown in zip(percents, enough, strict=True))
    places = (day - period.first).tolist(), hour.tolist(), (speech_ms / 60_000).round(1).tolist()
    cells = list(zip(*places, known, strict=True))
    bits = func.sum(literal(1).op("<<")(spans.hour).distinct())
    listened = select(spans.day, bits).where(*within(schema.coverage_hours), spans.state == "listening")
    hours = {row[0]: row[1] for row in connection.execute(listened.group_by(spans.day))}
    return {"cells": cells, "listened": [hours.get(day, 0) for day in range(period.first, period.last + 1)]}


def utterances(
    connection: Connection, participant: int, day: int
) -> list[tuple[float, str | None, float, bool, str | None]]:
    """A day's estimates, latest first: time, label, seconds of speech, verified and doubt."""
    table = schema.estimates
    query = select(*table.c["start", "utc_offset", "label", "speech_ms", "verified", "doubt"])
    query = (
        query.where(*on_days(table, participant, day, day))
        .order_by(table.c.start.desc())
        .limit(MAX_UTTERANCES)
    )
    return [
        (start + 60 * offset, label, speech_ms / 1000, verified, doubt)
        for start, offset, label, speech_ms, verified, doubt in connection.execute(query)
    ]
