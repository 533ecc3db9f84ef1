"""Answers as FHIR R4 QuestionnaireResponses, each after the Questionnaire of the version that it answers."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Row

from emotide.questionnaires.instrument import Instrument, Option, Question
from emotide_hub import days
from emotide_hub.datasets import fhir
from emotide_hub.datasets.dataset import Dataset
from emotide_hub.datasets.fhir import Resource
from emotide_hub.questionnaires import instruments

_ORDINAL = "http://hl7.org/fhir/StructureDefinition/ordinalValue"
_TYPES = {"Coding": "choice", "Integer": "integer", "String": "string"}


def resources(data: Dataset) -> Iterator[Resource]:
    writer, described = _Responses(data.hub.fleet), set()
    for person in data.selection.participants:
        yield writer.patient(person)
        with data.hub.read() as connection:
            answered = instruments.answered(connection, person.id)
        for row, instrument, chosen in answered:
            if instrument and data.selection.holds(row.start, row.utc_offset):
                if row.instrument not in described:
                    described.add(row.instrument)
                    yield writer.questionnaire(instrument)
                yield writer.response(person, row, instrument, chosen)


class _Responses(fhir.Writer):
    def questionnaire(self, instrument: Instrument) -> Resource:
        """Not the uploaded one's URL, under which another wording may be published, or have been uploaded."""
        items = list(_items(instrument))
        if instrument.span:
            items.append(_total(instrument.version) | {"type": "decimal", "readOnly": True})
        return (
            self.resource("Questionnaire", instrument.version)
            | {"url": self._url(instrument.version), "title": instrument.title, "status": "active"}
            | ({"derivedFrom": [instrument.url]} if instrument.url else {})
            | {"item": items}
        )

    def response(
        self, person: Row[Any], row: Row[Any], instrument: Instrument, chosen: list[Option | None]
    ) -> Resource:
        items = [
            {"linkId": question.id, "text": question.text, "answer": [_value(option)]}
            for question, option in zip(instrument.questions, chosen, strict=True)
            if option
        ]
        if row.score is not None:
            items.append(_total(row.instrument) | {"answer": [{"valueDecimal": row.score}]})
        labels = [fhir.BY_PATIENT, *([fhir.TEST_DATA] if person.simulated else [])]
        patient = self.reference("Patient", person.code)
        time = {"start": days.iso(row.start), "utc_offset": row.utc_offset}
        return (
            self.resource("QuestionnaireResponse", person.code, row.id, labels=labels)
            | {
                "questionnaire": self._url(row.instrument),
                "status": "stopped" if row.score is None and None in chosen else "completed",
                "subject": patient,
                "source": patient,
            }
            | ({"authored": fhir.local(time, "start")} if row.certain else {})
            | ({"item": items} if items else {})
        )

    def _url(self, version: str) -> str:
        return f"urn:uuid:{self.id('Questionnaire', version)}"


def _total(version: str) -> Resource:
    return {"linkId": f"total-{version}", "text": "Total score"}


def _items(instrument: Instrument) -> Iterator[Resource]:
    version = instrument.version

    def shown(texts: tuple[str, ...], place: str) -> list[Resource]:
        return [
            {"linkId": f"{version}-{place}-{n}", "type": "display", "text": t} for n, t in enumerate(texts)
        ]

    for number, question in enumerate(instrument.questions, 1):
        yield from shown(question.before, f"before-{number}")
        yield _question(question) | (
            {"item": shown(question.help, f"help-{number}")} if question.help else {}
        )
    yield from shown(instrument.after, "after")


def _question(question: Question) -> Resource:
    options = [
        _value(option)
        | ({} if option.score is None else {"extension": [{"url": _ORDINAL, "valueDecimal": option.score}]})
        for option in question.options
    ]
    kind = _TYPES[question.options[0].kind]
    return {"linkId": question.id, "type": kind, "text": question.text, "answerOption": options}


def _value(option: Option) -> Resource:
    if option.kind == "Coding":
        coding = {"system": option.system, "code": option.code, "display": option.text}
        return {"valueCoding": {name: value for name, value in coding.items() if value}}
    return {"valueInteger": int(option.code)} if option.kind == "Integer" else {"valueString": option.text}
