"""A made-up instrument about weather, in each shape in which real ones are published."""

import json

from emotide.questionnaires import files
from emotide.questionnaires.schedule import Form, Schedule

HL7 = "http://hl7.org/fhir/StructureDefinition/"
QUESTIONS = ("Did it rain?", "Was it windy?", "Was there fog?")
ANSWERS = ("Never", "Once", "Often", "Always")
CODES = ("LA6568-5", "LA6569-3", "LA6570-1", "LA6571-9")
WEEKLY = {"repeat": "7", "days": "", "opens": "09:00", "hours": "48", "remind": "24", "high_from": "6"}
SHEET = "question,answer,score,instructions\n" + "".join(
    f"{question},{answer},{score},{'Think of last week.' if question == QUESTIONS[0] else ''}\n"
    for question in QUESTIONS
    for score, answer in enumerate(ANSWERS)
)


def weight(score, name="ordinalValue"):
    return {"extension": [{"url": HL7 + name, "valueDecimal": score}]}


def coding(at, system="urn:example:answers"):
    return {"system": system, "code": CODES[at] if "loinc" in system else f"a{at}", "display": ANSWERS[at]}


def listed(option):
    return {"answerOption": [option(at) for at in range(4)]}


ON_OPTIONS = listed(lambda at: {"valueCoding": coding(at)} | weight(at))


def questionnaire(answers=ON_OPTIONS, *extra, **fields):
    """With an instruction, a group, help, a question that does not count, and a total."""
    scored = [{"linkId": f"/{n}", "type": "choice", "text": q, **answers} for n, q in enumerate(QUESTIONS)]
    coat = {
        "linkId": "/coat",
        "type": "choice",
        "text": "Did you need a coat?",
        "answerOption": [{"valueCoding": {"code": text[0], "display": text}} for text in ("No", "Yes")],
        "item": [{"linkId": "/coat-help", "type": "display", "text": "If you went out"}],
    }
    total = {
        "linkId": "/total",
        "type": "decimal",
        "text": "Weather total score",
        "item": [{"linkId": "/total-help", "type": "display", "text": "For staff: 6 is stormy"}],
    }
    items = [
        {"linkId": "/intro", "type": "display", "text": "Think of last week."},
        {"linkId": "/sky", "type": "group", "text": "The sky", "item": scored},
        coat,
        total,
        *extra,
    ]
    head = {"resourceType": "Questionnaire", "status": "draft", "url": "urn:example:weather"}
    return json.dumps(head | {"title": "Weather", "item": items} | fields).encode()


WEATHER = files.parse(questionnaire(), "weather.json")


def weather(high_from=6.0, **schedule):
    return Form("weather", WEATHER, Schedule(**schedule), high_from)
