"""Wherever the hub shows a share, it is the one that `emotide.shares` gives."""

import random

import pytest
from alembic import command
from sqlalchemy import text

import emotide
from emotide.audio import RATE
from emotide.protocol import wire
from emotide.share import Sums
from emotide_hub.datasets import windows
from emotide_hub.store import migrations, schema
from emotide_hub.store.database import connect, sqlite_url
from tests import voices
from tests.fleet import CLASSES, Device, estimate, lifelike, store
from tests.web.site import DAY, NOON, TODAY
from tests.web.test_fhir import coded, export
from tests.web.test_pages import drawn


def test_a_trackers_estimates_have_the_same_shares_in_the_api_the_charts_and_fhir(any_site):
    tracker = emotide.Tracker(emotide.load_model())
    heard = [tracker.classify(gain * one, RATE) for one in voices.sentences() for gain in (1, 0.6, 0.3, 0.1)]
    device = Device(any_site.hub).enrol()
    device.send(*(device.record(NOON - 99 + at, wire.Estimate.of(one)) for at, one in enumerate(heard)))
    expected, ends = emotide.shares(heard), Sums.of(heard).intervals()

    (row,) = any_site.admin.rows(participant="P001", by="day", unverified=True)
    data = drawn(any_site, "?days=7&unverified=true")
    (observation,) = coded(export(any_site, "participant=P001&unverified=true"), "speech-emotion")
    for index, name in enumerate(CLASSES):
        band = [row[name], row[f"low:{name}"], row[f"high:{name}"]]
        assert band == pytest.approx([expected[name], *ends[name]], abs=0.01)
        assert data["trend"]["shares"][index] == [band]
        assert data["map"]["cells"][0][3][index] == pytest.approx(100 * row[name], abs=0.51)
        share, interval = (
            coded(observation["component"], f"{kind}-{name}")[0] for kind in ("share", "interval")
        )
        told = share["valueQuantity"], interval["valueRange"]["low"], interval["valueRange"]["high"]
        assert [one["value"] / 100 for one in told] == pytest.approx(band)
    assert "not verified" in observation["note"][0]["text"]


def test_unsure_speech_has_weight_and_a_negative_sum_is_no_share(any_site):
    unsure = [(NOON - 99, estimate(None, weights=(-20, 0, 60, 60), error=20))] * 300
    store(any_site.hub, "P001", [*unsure, *[(NOON - 99, estimate(None, doubt="singing", weights=()))] * 100])
    (row,) = any_site.admin.rows(participant="P001", by="day")
    assert [row[name] for name in CLASSES] == [0, 0, 0.5, 0.5]
    assert (row["weighed_estimates"], row["labelled_estimates"], row["unsure_seconds"]) == (300, 0, 1_000)
    assert (row["low:sadness"], row["high:sadness"]) == pytest.approx((0.283, 0.717), abs=0.01)


def test_the_sums_are_empty_again_once_every_record_is_taken_back(any_site):
    draw = random.Random(0)
    records = [(NOON - draw.uniform(0, DAY), lifelike(draw, "model")) for _ in range(60)]
    records.append((NOON - 5_000, wire.Coverage("listening", 4_000_001, None, 7, 11, 13)))
    ids = store(any_site.hub, "P001", records)
    assert [sum(row[-3:][at] for row in any_site.all(schema.coverage_hours)) for at in range(3)] == [
        7,
        11,
        13,
    ]
    for part in (ids[::2], ids[1::2]):
        assert any_site.all(schema.speech_hours)
        store(any_site.hub, "P001", [(NOON, wire.Tombstone(id)) for id in part])
    for table in (schema.speech_hours, schema.speech_days, schema.coverage_hours, schema.coverage_days):
        assert any_site.all(table) == []


def test_sums_from_before_weights_keep_their_shares_and_intervals(tmp_path):
    engine = connect(sqlite_url(tmp_path / "hub.db"))
    with engine.begin() as connection:
        command.upgrade(migrations.alembic_config(connection), "2")
        for label, count in (("sadness", 30), ("neutral", 270), ("", 100)):
            values = f"1, {TODAY}, 0, 1, 'model', 0, '{label}', 1, 1, {count}, {3_000 * count}, 0"
            connection.execute(text(f"INSERT INTO speech_days VALUES ({values})"))
        migrations.upgrade(connection)
        (day,) = windows.load(connection, 1, TODAY, TODAY, "day")
    engine.dispose()
    assert day.speech.bands(["sadness"]) == [(0.1, 0.0709, 0.1392)]  # as the first release's docs give it
