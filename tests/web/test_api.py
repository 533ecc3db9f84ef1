import csv
import io
import json
import subprocess
from collections import Counter

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from emotide.protocol import wire
from emotide_hub.datasets import raw
from emotide_hub.enrolment import studies
from emotide_hub.store import schema
from tests.fleet import CLASSES, Device, estimate, store
from tests.web.lives import enrol
from tests.web.site import DAY, NOON, TODAY


def table(response):
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.text, newline="")))


def test_an_estimate_comes_back_as_it_was_made(any_site):
    (name,) = store(any_site.hub, "P001", [(NOON + 0.25, estimate("sadness", round=3))], utc_offset=330)
    row = {
        "start": "2026-02-16T12:00:00.250Z", "end": "2026-02-16T12:00:03.250Z", "label": "sadness",
        "anger": 0.1, "happiness": 0.1, "sadness": 0.7, "neutral": 0.1,
        "id": name, "participant": "P001", "utc_offset": 330, "time_certain": True,
        "speaker_verified": True, "noise_db": -55, "model": "model-1", "round": 3,
    }  # fmt: skip
    address = "/api/v1/estimates?participant=P001"
    assert any_site.admin.get(address).json() == {"columns": list(row), "rows": [row], "next": None}
    assert json.loads(any_site.admin.get(address + "&format=jsonl").text) == row
    as_text = {key: str(value).replace("True", "true") for key, value in row.items()}
    assert table(any_site.admin.get(address + "&format=csv")) == [as_text]
    assert any_site.admin.rows(participant="P001", detail=True) == [
        row
        | {"speech_seconds": 2.5, "doubt": None, "error": 0}
        | {f"weight:{name}": name == "sadness" for name in CLASSES}
    ]


@pytest.mark.parametrize(("by", "limit"), [("raw", 23), ("hour", 7), ("day", 1)])
def test_pages_join_up_to_the_stream_across_participants_and_equal_times(any_site, monkeypatch, by, limit):
    monkeypatch.setattr(raw, "_PIECE", 17)
    for code in ("P001", "P002"):
        enrol(any_site.hub, code, [0.1] * 2, per_day=15, utc_offset=-300)
        store(any_site.hub, code, [(NOON - 500 * DAY, estimate())] * 40)
    address = f"/api/v1/estimates?study=default&by={by}"
    whole = [json.loads(line) for line in any_site.admin.get(address + "&format=jsonl").text.splitlines()]
    paged, cursor = [], ""
    while cursor is not None:
        page = any_site.admin.get(f"{address}&limit={limit}&cursor={cursor}").json()
        paged, cursor = paged + page["rows"], page["next"]
    assert paged == whole == sorted(whole, key=lambda row: (row["participant"], row["start"]))
    assert len({json.dumps(row) for row in whole}) == len(whole) > 4 * limit
    assert all(row["simulated"] for row in whole)


def test_a_range_is_on_the_wearers_clock_unless_it_has_an_offset(any_site):
    midnight = TODAY * DAY
    store(any_site.hub, "P001", [(midnight + 3600 * hour, estimate()) for hour in (-10, -9, 0, 14, 15)], 540)

    def hours(**query):
        return [row["start"][8:13] for row in any_site.admin.rows(participant="P001", **query)]

    assert hours(since="2026-02-16", before="2026-02-17") == ["15T15", "16T00", "16T14"]
    assert hours(since="2026-02-16T00:00Z", before="2026-02-16T15:00Z") == ["16T00", "16T14"]
    assert hours(since="2026-02-16", before="2026-02-17", by="day") == ["15T15"]
    assert hours(since="2026-02-16T23:00+09:00", by="hour") == ["16T14", "16T15"]


def test_days_are_the_sums_of_the_raw_rows(any_site):
    enrol(any_site.hub, "P001", [0.1, 0.4], utc_offset=345, per_day=100)
    for day in (days := any_site.admin.rows(participant="P001", by="day")):
        within = {"participant": "P001", "since": day["start"], "before": day["end"]}
        seconds = Counter()
        for row in any_site.admin.rows(**within, detail=True):
            seconds[row["label"]] += row["speech_seconds"]
        assert (day["speech_seconds"], day["unsure_seconds"]) == pytest.approx(
            (seconds.total(), seconds.pop(None))
        )
        assert [day[name] for name in CLASSES] == pytest.approx(
            [seconds[name] / seconds.total() for name in CLASSES], abs=1e-4
        )
        for name, column in (("reports", "label"), ("prompts", "outcome")):
            counts = Counter(row[column] for row in any_site.admin.rows(name, **within))
            assert counts and counts.items() <= any_site.admin.rows(name, **within, by="day")[0].items()
        (covered,) = any_site.admin.rows("coverage", **within, by="day")
        assert covered["listening_seconds"] + covered["paused_seconds"] == 16 * 3600
    assert [day["local"] for day in days] == ["2026-02-14", "2026-02-15"]


def test_a_share_leaves_out_the_unverified_the_uncertain_and_too_little(site):
    def said(count, label, **changes):
        return [(NOON + at, estimate(label, speech_ms=4_000, **changes)) for at in range(count)]

    store(site.hub, "P001", said(9, "neutral") + said(5, None) + said(50, "sadness", verified=False))
    store(site.hub, "P001", said(50, "sadness"), certain=False)
    (day,) = site.admin.rows(participant="P001", by="day")
    assert (day["sadness"], day["neutral"], day["speech_seconds"], day["unverified_seconds"]) == (
        None,
        None,
        56,
        200,
    )
    store(site.hub, "P001", said(1, "sadness"))
    assert site.admin.rows(participant="P001", by="day")[0]["sadness"] == 0.1
    assert len(site.admin.rows(participant="P001")) == 115


def test_the_hour_that_a_clock_change_repeats_is_two_rows_in_a_day_of_25_hours(any_site):
    store(any_site.hub, "P001", [(TODAY * DAY + 60, estimate())], 120)
    store(any_site.hub, "P001", [(TODAY * DAY + 3660, estimate())], 60)
    hours = any_site.admin.rows(participant="P001", by="hour")
    assert [(row["local"][11:], row["start"][11:16]) for row in hours] == [
        ("02:00", "00:00"),
        ("02:00", "01:00"),
    ]
    (day,) = any_site.admin.rows(participant="P001", by="day")
    assert (day["start"][8:13], day["end"][8:13]) == ("15T22", "16T23")


def test_an_answer_that_was_taken_back_is_in_no_table(any_site):
    (report,) = store(any_site.hub, "P001", [(NOON, wire.SelfReport("sadness", "prompt"))])
    store(
        any_site.hub,
        "P001",
        [(NOON, wire.Prompt(True, "answered", guess="anger", answer="sadness", report=report))],
    )
    assert any_site.admin.rows("prompts", participant="P001")[0]["answer"] == "sadness"
    store(any_site.hub, "P001", [(NOON, wire.Tombstone(report))])
    assert any_site.admin.rows("prompts", participant="P001")[0]["answer"] is None
    assert any_site.admin.rows("reports", participant="P001") == []


@pytest.mark.parametrize(
    "order", [["made", "undone"], ["undone", "made"], ["both"]], ids=["late", "early", "together"]
)
def test_an_undone_answer_and_the_guess_about_someone_else_leave_the_database(any_site, order):
    device = Device(any_site.hub).enrol()
    theirs, answer = (
        device.record(NOON, body) for body in (estimate(), wire.SelfReport("undisclosed", "prompt"))
    )
    prompts = [
        wire.Prompt(True, "answered", None, "anger", "undisclosed", device.id_of(answer)),
        wire.Prompt(True, "skipped", device.id_of(theirs), "undisclosed"),
        wire.Prompt(True, "not_me", None, "undisclosed"),
        wire.Prompt(True, "answered", None, "anger", "neutral"),
    ]
    made = [theirs, answer, *(device.record(NOON + at, body) for at, body in enumerate(prompts))]
    undone = [device.record(NOON, wire.Tombstone(device.id_of(each))) for each in (theirs, answer)]
    for part in order:
        device.send(*{"made": made, "undone": undone, "both": made + undone}[part])
    held = [
        (row.guess, row.answer) for row in sorted(any_site.all(schema.prompts), key=lambda row: row.start)
    ]
    assert held == [("anger", None), (None, None), (None, None), ("anger", "neutral")]
    # In another process, since closing a file here would drop this one's locks on it.
    assert subprocess.run(["grep", "-rq", "undisclosed", any_site.hub.data]).returncode == 1
    (day,) = any_site.admin.rows("prompts", participant="P001", by="day")
    assert [day[name] for name in ("answered", "undone", "not_me", "skipped")] == [1, 1, 1, 1]
    assert "Prompts answered 25% 1 of 4" in any_site.admin.read("/participants/P001")


@pytest.mark.parametrize(("by", "count"), [("day", 4), ("hour", 73)])
def test_time_between_records_is_time_off(any_site, by, count):
    spans = [(NOON - day * DAY, wire.Coverage("listening", 1_800_000)) for day in (4, 3, 1)]
    store(any_site.hub, "P001", spans, -300)
    rows = any_site.admin.rows("coverage", participant="P001", by=by)
    assert (len(rows), sum(row["off_seconds"] for row in rows)) == (count, 3 * DAY - 3_600)
    within = any_site.admin.rows(
        "coverage", participant="P001", by=by, since="2026-02-14", before="2026-02-15"
    )
    assert sum(row["off_seconds"] for row in within) == DAY and within[0]["start"].startswith("2026-02-14T05")


def test_typed_text_stays_text_and_a_class_cannot_take_a_columns_name(site):
    classes = ("=1+1", "start")
    studies.create(site.hub, 'a"b\\', msgspec.structs.replace(wire.Settings(), classes=classes))
    Device(site.hub, "P001", study='a"b\\').enrol()
    store(
        site.hub,
        "P001",
        [(NOON, estimate("=1+1", probabilities={"=1+1": 6_000, "start": 4_000}, model="@x"))],
    )
    response = site.admin.get("/api/v1/estimates", params={"study": 'a"b\\', "format": "csv"})
    (row,) = table(response)
    assert (row["label"], row["'=1+1"], row["class:start"], row["model"]) == ("'=1+1", "0.6", "0.4", "'@x")
    assert row["start"].startswith("2026")
    assert response.headers["content-disposition"] == 'attachment; filename="a_b_-estimates-raw.csv"'


def test_a_class_that_the_study_dropped_keeps_its_column(site):
    store(site.hub, "P001", [(NOON, estimate())])
    studies.update(site.hub, 1, msgspec.structs.replace(wire.Settings(), classes=("calm", "neutral")))
    assert site.admin.rows(participant="P001")[0].items() >= {"calm": None, "anger": 0.1}.items()


def test_a_participant_without_records_gives_a_header_alone(site):
    Device(site.hub, "P001")
    assert site.admin.get("/api/v1/reports?participant=P001&format=csv").text.splitlines() == [
        "start,label,source,estimate,id,participant,utc_offset,time_certain"
    ]


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("", 400, "either a participant or a study"),
        ("participant=P009", 404, "no participant 'P009'"),
        ("study=other", 404, "no study 'other'"),
        ("study=default&since=01/02/2026", 400, "not an ISO 8601 time"),
        ("study=default&since=2026-02-02&before=2026-02-01", 400, "since must be earlier"),
        ("study=default&from=2026-02-01", 400, "from: Extra inputs"),
        ("study=default&limit=10001", 400, "limit:"),
        ("study=default&cursor=abc", 400, "cursor is not one"),
        ("study=default&cursor=abc&format=csv", 400, "only json is paged"),
        ("study=default&format=fhir&by=raw", 400, "by hour or day"),
    ],
)
def test_a_bad_query_is_told_why(site, query, status, cause):
    response = site.admin.get(f"/api/v1/estimates?{query}")
    assert response.status_code == status and cause in response.json()["detail"]


def test_no_query_breaks_the_hub(any_site):
    store(any_site.hub, "P001", [(NOON, estimate())] * 2)
    times = (
        st.text(max_size=12)
        | st.datetimes().map(str)
        | st.sampled_from(["0001-01-01T00:00+23:00", "9999-12-31"])
    )
    cursor = any_site.admin.get("/api/v1/estimates?participant=P001&limit=1").json()["next"]
    cursors = st.text("ABCDWxyz0123=-", max_size=4).map(lambda text: cursor[:8] + text + cursor[12:])
    optional = {
        "since": times,
        "before": times,
        "cursor": cursors,
        "by": st.sampled_from(["raw", "hour", "day"]),
    }

    @settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.fixed_dictionaries({"participant": st.just("P001") | st.text(max_size=4)}, optional=optional))
    def ask(query):
        assert any_site.admin.get("/api/v1/estimates", params=query).status_code in (200, 400, 404)

    ask()


def test_the_openapi_document_describes_the_api_alone(site):
    document = site.admin.get("/api/v1/openapi.json").json()
    assert set(document["paths"]) == {
        f"/api/v1/{name}" for name in ("participants", "dictionary", "{table}", "outcomes")
    }
    operation = document["paths"]["/api/v1/{table}"]["get"]
    assert {"table", "since", "by", "cursor"} <= {parameter["name"] for parameter in operation["parameters"]}
    assert {"HTTPBearer": []} in operation["security"]
