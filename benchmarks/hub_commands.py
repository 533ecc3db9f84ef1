"""Every command of a hub, start-up included, on a small hub and on one with 10 million estimates."""

import os
import subprocess
import sys
import time

import httpx

from benchmarks import clinic
from emotide_hub.staff import tokens
from emotide_hub.store.database import is_postgres
from tests.web.site import PASSWORD

COMMANDS = """\
timeline heavy --hub {url} --format csv
timeline heavy --hub {url} --format jsonl
timeline heavy --hub {url} --format fhir
timeline heavy --hub {url} --format fhir --by hour
hub init --data hub
hub invite new --data hub
hub token --data hub
hub recover admin --data hub
release publish default --data hub --to 10%
release widen --data hub --to all --force
release status --data hub
release halt --data hub
release rollback --data hub
release key new.key
release rotate --data hub --new new.key
release sign default --number 3 --key new.key --fleet {fleet} --out release.json
hub backup hub.zip --data hub"""


def timed(line, hub, token=""):
    began, before = time.perf_counter(), os.times()
    subprocess.run(
        [sys.executable, "-m", "emotide_cli", *line.split()],
        cwd=hub.data.parent,
        env=os.environ | {"EMOTIDE_TOKEN": token},
        input=PASSWORD.encode(),
        stdout=subprocess.DEVNULL,
        check=True,
    )
    after = os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"  {time.perf_counter() - began:7.2f} s {used:7.2f} CPU s  {line}", flush=True)


def run(hub):
    token, began = tokens.create(hub, "benchmark"), time.perf_counter()
    with clinic.serving(hub) as (_, url):
        httpx.get(f"{url}/sign-in", timeout=60).raise_for_status()
        print(f"  {time.perf_counter() - began:7.2f} s  hub serve, until its first page")
        for line in COMMANDS.format(url=url, fleet=hub.fleet).splitlines():
            timed(line, hub, token)
    print(f"  The backup has {(hub.data.parent / 'hub.zip').stat().st_size / 1e6:,.0f} MB")
    timed(
        "hub restore hub.zip --data " + ("hub --replace" if is_postgres(hub.engine) else "again --take-over"),
        hub,
    )


if __name__ == "__main__":
    for each in clinic.hubs(__doc__):
        run(each)
