"""A year of a daily and a weekly questionnaire for 200 simulated participants, read in each way."""

import random
import tempfile
import time
from pathlib import Path

from emotide.protocol import wire
from emotide.questionnaires.mood import DAILY_MOOD
from emotide_hub.questionnaires import plans, results
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.fleet import Device, rows, store
from tests.questionnaires.samples import weather
from tests.web.site import DAY, NOON, TODAY, Clock, Site

FORMS = (DAILY_MOOD, weather(every=7))


def year(draw):
    for form in FORMS:
        for day in range(0, 365, form.schedule.every):
            if draw.random() < 0.85:
                choices = tuple(draw.randrange(len(each.options)) for each in form.instrument.questions)
                body = wire.Answers(form.name, form.version, TODAY + day, day + 1, choices, form.high_from)
                yield NOON + day * DAY + 7 * 3600, body


def run(hub):
    with hub.write() as connection:
        for form in FORMS:
            plans.save(connection, 1, form, hub.now())
    for number in range(200):
        Device(hub, f"P{number:03}", simulated=True).enrol()
        store(hub, f"P{number:03}", year(random.Random(number)))
    hub.now.time += 365 * DAY
    people, admin = rows(hub, schema.participants), Site(hub).admin
    with hub.read() as connection:
        reads = {
            "one participant's scores": lambda: results.scores(connection, [1]),
            "one participant's compliance": lambda: results.compliance(connection, people[:1], hub.now()),
            "the study's scores": lambda: results.scores(connection, [person.id for person in people]),
            "the study's compliance": lambda: results.compliance(connection, people, hub.now()),
            "the questionnaires page": lambda: admin.read("/studies/1/questionnaires"),
            "answers as CSV": lambda: admin.get(
                "/api/v1/answers?study=default&format=csv"
            ).raise_for_status(),
            "answers as FHIR": lambda: admin.get(
                "/api/v1/answers?study=default&format=fhir"
            ).raise_for_status(),
        }
        print(f"{len(rows(hub, schema.answers)):,} answers")
        for name, read in reads.items():
            read()
            began = time.process_time()
            read()
            print(f"  {name:30}{1000 * (time.process_time() - began):7.0f} CPU ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Hub.open(Path(folder), now=Clock()) as opened:
        run(opened)
