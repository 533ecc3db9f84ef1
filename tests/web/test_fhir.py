import json
import re
import subprocess
from datetime import datetime
from pathlib import Path

import msgspec
import pytest
from fhir.resources.R4B.bundle import Bundle

from emotide.protocol import wire
from emotide_hub.datasets.fhir import SYSTEM
from emotide_hub.enrolment import participants, studies
from emotide_hub.store.hub import Hub
from tests.fleet import estimate, store
from tests.needs import lacking, program
from tests.web.lives import enrol
from tests.web.site import NOON, Site

HL7 = "http://terminology.hl7.org/CodeSystem/"
VERIFIED = {
    (HL7 + "v3-ObservationValue", "AIAST"),
    (HL7 + "v3-ObservationValue", "PATAST"),
    (HL7 + "v3-ActReason", "HTEST"),
    (HL7 + "data-absent-reason", "unknown"),
    ("http://unitsofmeasure.org", "%"),
    ("http://unitsofmeasure.org", "s"),
}


def within(value):
    yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from within(part)


def export(site, query):
    """A valid bundle's resources. fhir.resources checks the shapes; the rest is asserted here."""
    response = site.admin.get(f"/api/v1/estimates?format=fhir&{query}")
    assert response.headers["content-type"] == "application/fhir+json"
    Bundle.model_validate_json(response.text)
    entries = response.json()["entry"]
    urls = {entry["fullUrl"]: entry["resource"]["resourceType"] for entry in entries}
    assert len(urls) == len(entries)
    local = {(SYSTEM, concept["code"]) for concept in entries[0]["resource"]["concept"]}
    for part in within(entries):
        assert part not in (None, "", [], {})
        if isinstance(part, dict) and "system" in part and "code" in part:
            assert (part["system"], part["code"]) in VERIFIED | local and re.fullmatch(r"\S+", part["code"])
    resources = [entry["resource"] for entry in entries]
    for observation in (one for one in resources if one["resourceType"] == "Observation"):
        assert observation["status"] in ("preliminary", "final")
        assert urls[observation["subject"]["reference"]] == "Patient"
        assert "device" not in observation or urls[observation["device"]["reference"]] == "Device"
        if period := observation.get("effectivePeriod"):
            assert datetime.fromisoformat(period["start"]) < datetime.fromisoformat(period["end"])
        for component in observation.get("component", []):
            assert len(component.keys() & {"valueQuantity", "valueRange", "dataAbsentReason"}) == 1
    return resources


def coded(resources, code):
    return [one for one in resources if one.get("code", {}).get("coding", [{}])[0].get("code") == code]


def labels(resource):
    return {label["code"] for label in resource["meta"]["security"]}


def test_each_window_and_each_self_report_is_an_observation(site):
    enrol(site.hub, "P001", [0.1] * 3, quiet=[1], update=2, utc_offset=-210)
    resources = export(site, "participant=P001")
    first, quiet, last = windows = coded(resources, "speech-emotion")
    assert first["effectivePeriod"] == {
        "start": "2026-02-13T00:00:00-03:30",
        "end": "2026-02-13T23:59:59-03:30",
    }
    assert all(labels(one) == {"AIAST", "HTEST"} for one in windows)
    assert [one["device"]["display"] for one in (first, last)] == ["default-3f9a1c", "default-b72e04"]
    row = site.admin.rows(participant="P001", by="day")[0]
    assert coded(first["component"], "share-sadness")[0]["valueQuantity"]["value"] == pytest.approx(
        100 * row["sadness"]
    )
    assert coded(first["component"], "speech-seconds")[0]["valueQuantity"]["value"] == row["speech_seconds"]
    assert "dataAbsentReason" not in first and quiet["dataAbsentReason"]["text"] == "Too little speech"
    assert "dataAbsentReason" in coded(quiet["component"], "share-sadness")[0]

    reports = coded(resources, "self-report")
    told = [row["label"] for row in site.admin.rows("reports", participant="P001")]
    assert [one["valueCodeableConcept"]["coding"][0]["display"] for one in reports] == told != []
    assert all(labels(one) == {"PATAST", "HTEST"} and "device" not in one for one in reports)
    assert export(site, "participant=P001") == resources


def test_a_study_by_hour_with_odd_classes_and_nothing_acted_or_mistimed(site):
    studies.update(site.hub, 1, msgspec.structs.replace(wire.Settings(), classes=("très  las", "neutral")))
    for code in ("P001", "P002"):
        store(site.hub, code, [(NOON, estimate()), (NOON, wire.SelfReport("très  las", "unprompted"))], 1_000)
        store(site.hub, code, [(NOON, wire.SelfReport("neutral", "setup"))])
        store(site.hub, code, [(5, wire.SelfReport("neutral", "prompt")), (5, estimate())], certain=False)
    resources = export(site, "study=default&by=hour")
    assert [one["resourceType"] for one in resources].count("Device") == 1
    assert [labels(one) for one in coded(resources, "speech-emotion")] == [{"AIAST"}] * 2
    assert len(coded(resources, "self-report")) == 2


def issues(bundle):
    script = Path(__file__).with_name("validate_fhir.js")
    if not script.with_name("node_modules").is_dir():
        lacking("needs npm install in tests/web")
    done = subprocess.run([program("node"), script], input=bundle, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_an_independent_validator_accepts_the_bundle_and_refuses_a_spoilt_one(site):
    enrol(site.hub, "P001", [0.1] * 3, quiet=[1], update=2, utc_offset=-210)
    bundle = site.admin.get("/api/v1/estimates?format=fhir&study=default&unverified=true").text
    assert all(part in bundle for part in ("valueRange", "dataAbsentReason", "PATAST", "Device", "note"))
    assert issues(bundle) == []
    assert any(".status: Missing" in issue for issue in issues(bundle.replace('"status":"final",', "")))


def test_a_code_systems_url_and_version_name_one_resource_on_every_hub(site, tmp_path):
    def code_system(of, *classes):
        code = "-".join(classes)
        studies.create(of.hub, code, wire.Settings(classes=list(classes)))
        participants.invite(of.hub, code, study=code)
        system = export(of, f"study={code}")[0]
        assert system["resourceType"] == "CodeSystem" and re.fullmatch(r"[A-Za-z0-9.-]{1,64}", system["id"])
        return system

    with Hub.open(tmp_path / "other") as hub:
        same, more = code_system(Site(hub), "joy", "calm"), code_system(Site(hub), "joy", "calm", "fear")
    assert code_system(site, "calm", "joy") == same
    assert more["url"] == same["url"] and more["version"] != same["version"] and more["id"] != same["id"]
