"""200 simulated participants, each with a year of speech, prompts, questionnaires, measures and outcomes.

Goals: its analysis table within 5 s, and a participant's year within 200 ms.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil

from benchmarks import clinic
from emotide.client import Client
from emotide.questionnaires.mood import DAILY_MOOD
from emotide_hub import days
from emotide_hub.flags import overviews
from emotide_hub.questionnaires import plans
from emotide_hub.staff import sessions, tokens
from emotide_hub.store.hub import Hub
from tests.fleet import store
from tests.servers import running_postgres
from tests.web import lives, trial
from tests.web.site import open_link

DAYS = 365
TABLE = "/api/v1/analysis?study=default&format="
GOALS = {  # seconds
    TABLE + "csv": 5,
    TABLE + "jsonl": 5,
    TABLE + "csv&by=week": 5,
    "/participants/P000?days=365": 0.2,
    "/participants/P000": 0.2,
    "/overview?study=default": None,
}
# Only the first wearer has raw speech and coverage, which none of these reads for the rest.
COPIED = [name for name in clinic.COPIED if name not in ("estimates", "coverage", "speech_hours")]
COPIED += ["answers", "measure_days"]


def fill(hub, people):
    """All are copies of the first, who is personalised every day, and has a new model after six months."""
    with hub.write() as connection:
        plans.save(connection, 1, DAILY_MOOD, 0)
    for number in range(people):
        _, first = trial.enrol(hub, f"P{number:03}", DAYS)
    store(hub, "P000", lives.life(first, [0.1] * DAYS, update=DAYS // 2, span=300, round_hours=24))
    store(hub, "P000", trial.asked(first, DAYS, hours=range(8, 22)))
    clinic.copy(hub, 1, DAYS, COPIED)
    clinic.settle(hub)


def ratings(hub, people):
    """A sheet of two ratings a week."""
    first = days.local_day(hub.now(), 0) - DAYS
    return "participant,arm,site,date,hamd,cgi\n" + "".join(
        f"P{number:03},{'AB'[number % 2]},S{number % 5},{days.to_date(first + day)},{day % 30},{day % 5}\n"
        for number in range(people)
        for day in range(0, DAYS, 7)
    )


def run(hub, people):
    (sheet := hub.data / "ratings.csv").write_text(ratings(hub, people))
    for person in overviews.due(hub):
        overviews.refresh(hub, person)
    met = True
    with clinic.serving(hub) as (server, url), httpx.Client(base_url=url, timeout=600) as web:

        def timed(name, act, times):
            """Medians. The hub's CPU time shows what a busy machine hides."""
            taken = []
            for _ in range(times):
                before = time.perf_counter(), sum(psutil.Process(server.pid).cpu_times()[:2])
                act()
                after = time.perf_counter(), sum(psutil.Process(server.pid).cpu_times()[:2])
                taken.append([late - early for early, late in zip(before, after, strict=True)])
            wall, cpu = map(statistics.median, zip(*taken, strict=True))
            print(f"  {name:60}{wall:7.2f} s; the hub's CPU {cpu:5.2f} s", flush=True)
            return wall

        with Client(url, tokens.create(hub, "benchmark", writes=True)) as client:
            for name in ("Import the ratings", "Import them again"):
                timed(name, lambda: client.import_outcomes(sheet, study="default"), 1)
        open_link(web, sessions.link(hub))
        assert web.get(TABLE + "csv&by=week").text.count("\n") == 1 + people * (DAYS // 7 + 1)
        for path, goal in GOALS.items():
            wall = timed(path, lambda path=path: web.get(path).raise_for_status(), 7 if goal == 0.2 else 3)
            met &= goal is None or wall <= goal
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--participants", type=int, default=200)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()), "hub")
        postgres = arguments.database == "postgres" and stack.enter_context(running_postgres())
        hub = stack.enter_context(Hub.open(data, database=postgres.new_database() if postgres else None))
        fill(hub, arguments.participants)
        raise SystemExit(not run(hub, arguments.participants))
