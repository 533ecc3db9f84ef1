"""The analysis table, of simulated participants."""

import csv

import numpy as np
import pytest

from emotide.protocol import wire
from emotide.questionnaires.mood import DAILY_MOOD
from emotide_hub.analysis.calendar import Periods, Stay
from emotide_hub.analysis.speech import Speech
from emotide_hub.enrolment import participants
from emotide_hub.flags.series import DailySeries
from emotide_hub.questionnaires import plans
from tests.fleet import CLASSES, Device, estimate, store
from tests.web import drift, trial
from tests.web.site import DAY, NOON, TODAY
from tests.web.test_outcomes import Importer

SHARES = [f"{prefix}{name}" for prefix in ("", "low:", "high:") for name in CLASSES]


def table(site, **query):
    return site.admin.rows("analysis", **query if "participant" in query else query | {"study": "default"})


def column(rows, name):
    return [row[name] for row in rows]


def test_a_stable_wearer_is_flat_through_personalisation_and_a_new_model_and_a_true_rise_shows(site):
    changes = {"per_day": 100, "spread": 0, "learning": 0.02, "update": 21, "jump": -0.15}
    trial.take_part(site.hub, "stable", [0.2] * 35, **changes)
    trial.take_part(site.hub, "sadder", [0.2] * 21 + [0.35] * 14, seed=1, **changes)
    stable, sadder = (table(site, participant=code, by="week")[:5] for code in ("stable", "sadder"))
    assert np.ptp(column(stable, "charted:sadness")) > 0.12
    assert column(stable, "sadness") == pytest.approx([0.25] * 5, abs=0.04)  # as the latest classifier has it
    assert all(row["low:sadness"] < 0.25 < row["high:sadness"] and row["scale"] == 1 for row in stable)
    assert len(set(column(stable, "model"))) == 2
    for name, rise in (("sadness", 0.15), ("charted:sadness", 0)):
        assert sadder[3][name] - sadder[2][name] == pytest.approx(rise, abs=0.05)
    later = table(site, participant="stable", by="week", before="2026-01-20")
    assert later == stable[:2]


def test_counted_labels_are_flat_too_as_in_the_histories_that_the_flags_are_tested_on():
    scenario = drift.Scenario(days=56, spread=0, rounds=True, update=28)
    weeks = Speech(DailySeries.of(drift.history(scenario, 0)), Periods(Stay(0, 55, 0, 0), 7), CLASSES)
    corrected, charted = (shares[:, drift.SADNESS] for shares in (weeks.shares, weeks.charted))
    assert np.ptp(corrected) < 0.06 and np.ptp(charted) > 0.15


def test_a_model_that_no_bridge_reaches_starts_another_scale_and_no_week_mixes_two(site):
    _, first = trial.enrol(site.hub, "P001", 9)
    for day in range(9):
        heard = estimate(
            "sadness" if day > 4 else "neutral", model="new" if day > 4 else "old", speech_ms=4000
        )
        store(site.hub, "P001", [((first + day) * DAY + 40_000 + at, heard) for at in range(10)])
    assert column(table(site), "scale") == [1] * 5 + [2] * 4 + [None]
    assert [(row["scale"], row["sadness"]) for row in table(site, by="week")] == [(1, 0), (2, 1)]


def test_each_day_has_a_row_with_what_the_other_tables_say(any_site):
    hub = any_site.hub
    with hub.write() as connection:
        plans.save(connection, 1, DAILY_MOOD, 0)
    _, first = trial.enrol(hub, "P001", 9)
    store(hub, "P001", trial.heard(first, [0.2] * 2))
    store(hub, "P001", trial.asked(first, 2))
    late = first * DAY + DAY - 0.2  # which a database must not round into the next day
    prompts = [wire.Prompt(True, "answered", guess="anger", answer="anger"), wire.Prompt(True, "expired")]
    store(hub, "P001", [(late, one) for one in (*prompts, wire.SelfReport("anger", "setup"))])
    third = (first + 2) * DAY
    store(
        hub,
        "P001",
        [(third, wire.SelfReport("sadness", "prompt")), (third, wire.Coverage("listening", 54_000_000))],
    )
    store(hub, "P001", [(third + 40_000, estimate())] + [(third + 40_000, estimate(verified=False))] * 20)
    ratings = "P001,B,x,2026-01-01,25\nP001,,,2026-02-08,20\nP001,,,2026-02-09,15\n"
    Importer(any_site).give(f"participant,arm,model,date,hamd\n{ratings}")

    screening, *rows = table(any_site)
    assert (screening["study_day"], screening["days"], screening["outcome_hamd"]) == (-36, 0, 25)
    assert column(rows, "study_day") == list(range(1, 11)) and rows[0]["date"] == "2026-02-07"
    assert {(row["arm"], row["attribute_model"], row["simulated"]) for row in rows} == {("B", "x", True)}
    for row, day in zip(rows, any_site.admin.rows(study="default", by="day"), strict=False):
        for name in (*SHARES, "speech_seconds", "weighed_estimates", "model"):
            assert row[name] == day[name], name
    assert column(rows[:4], "speech_seconds") == [120, 120, 2.5, 0] and rows[2]["sadness"] is None
    assert table(any_site, unverified=True)[3]["neutral"] == 1
    assert column(rows[:4], "listening") == [1, 1, 0.5, 0]
    assert column(rows[:4], "taught") == [1, 1, 2, 2]
    assert [(row["prompts_asked"], row["prompts_answered"]) for row in rows[:2]] == [(2, 1), (0, 0)]
    assert column(rows, "questionnaires_due") == [1] * 9 + [0]
    moods = column(any_site.admin.rows("answers", study="default"), "score")
    assert column(rows[:3], "score_low_mood") == [*moods, None]
    assert rows[0]["pitch_hz"] == pytest.approx(180, rel=0.1) and rows[2]["pitch_hz"] is None

    _, week, last = table(any_site, by="week")
    expected = {"date": "2026-02-07", "study_week": 1, "days": 7, "listening": 0.357, "outcome_hamd": 17.5}
    expected |= {"questionnaires_due": 7, "questionnaires_answered": 2, "taught": 2, "weighed_estimates": 80}
    assert expected.items() <= week.items() and (last["study_day"], last["days"]) == (8, 3)
    assert week["pitch_hz"] == pytest.approx(np.mean(column(rows[:2], "pitch_hz")), abs=0.02)
    text = any_site.admin.get("/api/v1/analysis?study=default&format=csv").text
    assert [float(row["listening"]) for row in list(csv.DictReader(text.splitlines()))[1:4]] == [1, 1, 0.5]


def test_rows_end_with_the_participants_part_and_days_are_the_wearers_own(site):
    trial.enrol(site.hub, "withdrawn", 5)
    trial.take_part(site.hub, "erased", [0.1] * 3)
    participants.invite(site.hub, "invited")
    site.hub.now.time -= 3 * DAY
    participants.withdraw(site.hub, "withdrawn")
    site.hub.now.time += 3 * DAY
    participants.erase(site.hub, "erased")
    Device(site.hub, "Auckland").enrol()  # at 01:00 tomorrow, there
    store(site.hub, "Auckland", [(NOON, estimate())], 780)
    assert [(row["participant"], row["date"], row["study_day"]) for row in table(site)] == [
        ("withdrawn", "2026-02-11", 1), ("withdrawn", "2026-02-12", 2), ("withdrawn", "2026-02-13", 3),
        ("Auckland", "2026-02-17", 1),
    ]  # fmt: skip


def test_a_new_device_starts_untaught(site):
    _, first = trial.enrol(site.hub, "P001", 3)
    store(site.hub, "P001", [(first * DAY + 40_000, wire.SelfReport(name, "setup")) for name in CLASSES])
    trial.enrol(site.hub, "P001", 1)
    store(site.hub, "P001", [(TODAY * DAY, wire.SelfReport("anger", "setup"))])
    assert column(table(site), "taught") == [4, 4, 0, 1]


def test_pages_make_up_the_whole_unless_the_columns_change_meanwhile(site):
    for code in ("P001", "P002"):
        trial.take_part(site.hub, code, [0.1] * 3)
    path = "/api/v1/analysis?study=default&limit=5"
    page = site.admin.get(path).json()
    assert page["rows"] + table(site, cursor=page["next"]) == table(site)
    Importer(site).give("participant,site\nP001,Leeds\n")
    assert "columns have changed" in site.admin.get(f"{path}&cursor={page['next']}").json()["detail"]
