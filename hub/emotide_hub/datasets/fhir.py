"""A FHIR R4 Bundle, streamed, and the resources of estimates and self-reports."""

import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from typing import Any
from urllib.parse import quote

import msgspec
from sqlalchemy import Row

from emotide_hub import days
from emotide_hub.datasets.dataset import Dataset
from emotide_hub.datasets.dictionary import HIGH, LOW, class_column
from emotide_hub.store.hub import Hub

Resource = dict[str, Any]
_NAMESPACE = uuid.UUID("6f1d7c52-3a0e-4b8f-9d47-52c1e0a7b9e3")
SYSTEM = _NAMESPACE.urn  # the local code system, which each bundle carries
_HL7 = "http://terminology.hl7.org/CodeSystem/"
_BY_AI = {
    "system": _HL7 + "v3-ObservationValue",
    "code": "AIAST",
    "display": "Artificial Intelligence asserted",
}
BY_PATIENT = {"system": _HL7 + "v3-ObservationValue", "code": "PATAST", "display": "patient asserted"}
TEST_DATA = {"system": _HL7 + "v3-ActReason", "code": "HTEST", "display": "test health data"}
_UNKNOWN = {"system": _HL7 + "data-absent-reason", "code": "unknown", "display": "Unknown"}
_CODES = {
    "speech-emotion": "Emotion estimated from speech",
    "self-report": "Self-reported emotion",
    "speech-seconds": "Seconds of the wearer's speech",
    "unsure-seconds": "Seconds of speech on which the model abstained",
    "listening-seconds": "Seconds for which the device listened",
    "set-aside-seconds": "Seconds of speech that could not be attributed to anyone",
    "too-little-speech": "Too little speech",
}
_CHUNK = 200  # resources


def chunks(hub: Hub, resources: Iterator[Resource]) -> Iterator[bytes]:
    head = {"resourceType": "Bundle", "type": "collection", "timestamp": days.iso(hub.now())}
    parts, separator = [msgspec.json.encode(head)[:-1] + b',"entry":['], b"\n"
    for resource in resources:
        parts.append(
            separator + msgspec.json.encode({"fullUrl": f"urn:uuid:{resource['id']}", "resource": resource})
        )
        separator = b",\n"
        if len(parts) >= _CHUNK:
            yield b"".join(parts)
            parts = []
    yield b"".join(parts) + b"\n]}\n"


class Writer:
    """Names resources alike in every export from one hub, so that a receiver can update what it has."""

    def __init__(self, fleet: str) -> None:
        self._fleet = fleet

    def id(self, *key: str) -> str:
        return str(uuid.uuid5(_NAMESPACE, "\n".join((self._fleet, *key))))

    def resource(self, kind: str, *key: str, labels: list[Resource] | None = None) -> Resource:
        return {"resourceType": kind, "id": self.id(kind, *key)} | (
            {"meta": {"security": labels}} if labels else {}
        )

    def reference(self, kind: str, key: str) -> Resource:
        return {"reference": f"urn:uuid:{self.id(kind, key)}", "display": key}

    def patient(self, person: Row[Any]) -> Resource:
        identifier = {"system": f"urn:uuid:{self.id('participants')}", "value": person.code}
        labels = [TEST_DATA] if person.simulated else []
        return self.resource("Patient", person.code, labels=labels) | {"identifier": [identifier]}


class Observations(Writer):
    def __init__(self, windows: Dataset, reports: Dataset) -> None:
        super().__init__(windows.hub.fleet)
        self._windows, self._reports = windows, reports
        self._codes = dict(_CODES)
        for name in windows.classes:
            self._codes[_code("share", name)] = f"Share of speech estimated as {name}"
            self._codes[_code("interval", name)] = f"95% interval of the share of {name}"
            self._codes[_code("class", name)] = name

    def resources(self) -> Iterator[Resource]:
        yield self._code_system()
        models: set[str] = set()
        for person in self._windows.selection.participants:
            test = [TEST_DATA] if person.simulated else []
            yield self.patient(person)
            for row in self._windows.rows(person):
                if row["model"] and row["model"] not in models:
                    models.add(row["model"])
                    name = {"name": row["model"], "type": "model-name"}
                    yield self.resource("Device", row["model"]) | {"deviceName": [name]}
                yield self._window(row, test)
            for row in self._reports.rows(person):
                if row["time_certain"] and row["source"] != "setup":
                    yield self._report(row, test)

    def _code_system(self) -> Resource:
        """A URL and a version name one resource, so its version and id follow from its concepts alone."""
        concepts = [{"code": code, "display": display} for code, display in sorted(self._codes.items())]
        name = uuid.uuid5(_NAMESPACE, msgspec.json.encode(concepts).decode())
        return {
            "resourceType": "CodeSystem",
            "id": str(name),
            "url": SYSTEM,
            "version": name.hex[:12],
            "name": "Emotide",
            "status": "active",
            "caseSensitive": True,
            "content": "fragment",
            "concept": concepts,
        }

    def _window(self, row: dict[str, Any], labels: list[Resource]) -> Resource:
        too_little = {"coding": [_UNKNOWN, *self._concept("too-little-speech")["coding"]]}
        absent: Resource = {"dataAbsentReason": too_little | {"text": _CODES["too-little-speech"]}}
        shares = {name: row[class_column(name)] for name in self._windows.classes}
        components = [
            {"code": self._concept(_code("share", name))}
            | (absent if share is None else {"valueQuantity": _quantity(100 * share, "%")})
            for name, share in shares.items()
        ]
        for name in (name for name, share in shares.items() if share is not None):
            low, high = (_quantity(100 * row[class_column(name, end)], "%") for end in (LOW, HIGH))
            code = self._concept(_code("interval", name))
            components.append({"code": code, "valueRange": {"low": low, "high": high}})
        for kind in ("speech-seconds", "unsure-seconds", "listening-seconds", "set-aside-seconds"):
            seconds = _quantity(row[kind.replace("-", "_")], "s")
            components.append({"code": self._concept(kind), "valueQuantity": seconds})
        key = [row["participant"], self._windows.by, row["local"], str(row["utc_offset"])]
        # With an id of its own, so that a receiver does not overwrite the verified figures with it.
        key += ["unverified"] if (unverified := self._windows.selection.unverified) else []
        observation = self.resource("Observation", *key, labels=[_BY_AI, *labels]) | {
            # An offline device may still add to a window, and nobody has checked a model's estimate.
            "status": "preliminary",
            "code": self._concept("speech-emotion"),
            "subject": self.reference("Patient", row["participant"]),
            # A FHIR period includes its end.
            "effectivePeriod": {"start": local(row, "start"), "end": local(row, "end", -1)},
            "component": components,
        }
        if unverified:
            observation["note"] = [{"text": "Includes speech that was not verified as the patient's."}]
        if row["model"]:
            observation["device"] = self.reference("Device", row["model"])
        return observation | (absent if None in shares.values() else {})

    def _report(self, row: dict[str, Any], labels: list[Resource]) -> Resource:
        patient = self.reference("Patient", row["participant"])
        return self.resource("Observation", row["participant"], row["id"], labels=[BY_PATIENT, *labels]) | {
            "status": "final",
            "code": self._concept("self-report"),
            "subject": patient,
            "performer": [patient],
            "effectiveDateTime": local(row, "start"),
            "valueCodeableConcept": {
                "coding": [{"system": SYSTEM, "code": _code("class", row["label"]), "display": row["label"]}]
            },
        }

    def _concept(self, code: str) -> Resource:
        return {"coding": [{"system": SYSTEM, "code": code, "display": self._codes[code]}]}


def _code(kind: str, name: str) -> str:
    return f"{kind}-{quote(name, safe='')}"


def _quantity(value: float, unit: str) -> Resource:
    return {"value": round(value, 3), "unit": unit, "system": "http://unitsofmeasure.org", "code": unit}


def local(row: dict[str, Any], column: str, seconds: int = 0) -> str:
    offset = row["utc_offset"]
    zone = timezone(timedelta(minutes=offset)) if abs(offset) <= 14 * 60 else UTC  # FHIR allows no more
    time = datetime.fromisoformat(row[column]) + timedelta(seconds=seconds)
    return time.astimezone(zone).isoformat(timespec="seconds")
