"""docs/data.md, against a hub that holds a simulated February."""

import csv
import json
import re

import pytest

from emotide_hub import server
from emotide_hub.staff import tokens
from emotide_hub.web.tables import TABLES
from tests.docs.manual import examples, fill_in, shell, text
from tests.web.lives import enrol
from tests.web.site import Clock

PAGE = "docs/data.md"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with server.running(tmp_path_factory.mktemp("hub"), now=Clock()) as running:
        enrol(running.hub, "P001", [0.3] * 17, per_day=60, spread=0.1)  # 30 January to 15 February
        token, address = tokens.create(running.hub, "test"), {"https://hub.example.org": running.url}
        yield lambda script, folder: shell(fill_in(script, address), folder, EMOTIDE_TOKEN=token)


def test_the_commands_write_each_format(run, tmp_path):
    run("".join(examples(PAGE, "sh")), tmp_path)
    raw, days, reports, bundle = (
        (tmp_path / name).read_text()
        for name in ("estimates.csv", "february.csv", "reports.jsonl", "bundle.json")
    )
    raw, days = (list(csv.DictReader(table.splitlines())) for table in (raw, days))
    assert [day["local"] for day in days] == [f"2026-02-{day:02}" for day in range(1, 16)]
    labelled = [row for row in raw if row["label"] and row["start"] >= "2026-02"]
    assert sum(int(day["labelled_estimates"]) for day in days) == len(labelled) > 0
    reports = [json.loads(line) for line in reports.splitlines()]
    assert {row["participant"] for row in reports} == {"P001"}
    kinds = [entry["resource"]["resourceType"] for entry in json.loads(bundle)["entry"]]
    assert kinds.count("Observation") == 17 + len(reports)


def test_the_client_prints_the_reports_and_the_mean_share(run, tmp_path):
    (code,) = examples(PAGE, "python")
    lines = run(f"python - <<'END'\n{code}END", tmp_path).splitlines()
    assert lines[0].startswith("2026-01-30T")
    participant, sadness = lines[-1].split()
    assert (participant, float(sadness)) == ("P001", pytest.approx(0.3, abs=0.05))


def test_the_page_lists_exactly_the_tables_and_columns_that_the_hub_serves():
    rows = re.findall(r"^\| \[?`(\w+)`\S* \| ([a-z, ]+) \| (`.*`) \|$", text(PAGE), re.MULTILINE)
    listed = {}
    for table, grains, columns in rows:
        shared = {"participant", "simulated", *(() if table == "analysis" else ("start", "utc_offset"))}
        listed |= {(table, by): shared | set(re.findall("`(.*?)`", columns)) for by in grains.split(", ")}
    served = {(name, by): set(own) for name, table in TABLES.items() for by, own in table.columns.items()}
    assert listed == served
