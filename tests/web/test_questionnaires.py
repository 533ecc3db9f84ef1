"""Questionnaires on the hub: the study's page, what devices are sent, and the table of answers."""

import json
import random

import pytest
from fhir.resources.R4B.bundle import Bundle
from msgspec.structs import replace
from playwright.sync_api import expect

from emotide.errors import InputError
from emotide.protocol import wire
from emotide.questionnaires import files
from emotide.questionnaires.mood import DAILY_MOOD, MOOD
from emotide.questionnaires.schedule import Schedule
from emotide_hub import server
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.enrolment import participants
from emotide_hub.questionnaires import plans, results
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.fleet import Device
from tests.questionnaires.samples import SHEET, WEATHER, WEEKLY, questionnaire, weather
from tests.web.site import DAY, NOON, TODAY, Site
from tests.web.tabs import PHONE, button, ready, window
from tests.web.test_fhir import issues, within

PAGE = "/studies/1/questionnaires"


def upload(site, data, **fields):
    """The last answer, after saying yes to the summary."""
    site.admin.headers["X-Emotide-Form"] = "1"
    fields, file = {"name": "weather"} | WEEKLY | fields, {"file": ("weather.json", data)}
    first = site.admin.submit(PAGE, file, **fields).json()
    if "key" not in first:
        return first
    return first | site.admin.submit(PAGE, file, **fields, **{first["key"]: first["choices"][0]}).json()


def save(hub, form):
    with hub.write() as connection:
        plans.save(connection, 1, form, hub.now())


def answer(device, form, study_day, *choices, **options):
    body = wire.Answers(form.name, form.version, TODAY + study_day - 1, study_day, choices, form.high_from)
    record = device.record(device.hub.now(), body, 120)
    assert device.send(record, **options).stored
    return record


def test_an_upload_is_summed_up_and_reaches_each_device_once(site):
    device = Device(site.hub).enrol()
    assert device.desired.plan is None
    site.admin.submit(PAGE, {"file": ("w.json", questionnaire())}, name="weather", **WEEKLY)
    assert site.all(schema.schedules) == site.all(schema.instruments) == []
    said = upload(site, questionnaire())["detail"]
    assert (
        said == "“Weather” has 4 questions. Its score is the sum of 3 of them, from 0 to 9. 6 or more is high"
    )
    assert f"weather {WEATHER.version}" in site.all(schema.audit)[-1].request
    site.admin.submit(f"{PAGE}/daily-mood")
    plan = device.hello().desired.plan
    assert (plan.enrolled_ms, plan.forms[0], plan.forms[1].instrument) == (NOON * 1000, DAILY_MOOD, WEATHER)
    assert plan.forms[1].schedule == Schedule(every=7, opens=540, minutes=2880, remind=1440)
    assert (device.send().desired, device.hello().desired) == (None, None)
    assert "1 device cannot ask questionnaires" in site.admin.read(PAGE)
    site.admin.submit(f"{PAGE}/weather", **WEEKLY | {"repeat": "days", "days": "28, 1;14"})
    site.admin.submit(f"{PAGE}/low_mood/stop")
    assert [form.schedule.days for form in device.hello().desired.plan.forms] == [(1, 14, 28)]


def test_in_a_browser_an_instrument_is_uploaded_and_rescheduled(browser, tmp_path):
    (tmp_path / "weather.csv").write_text(SHEET.replace("rain", "<b>rain</b>"))
    with server.running(tmp_path / "served") as running, window(browser, running, viewport=PHONE) as opened:
        page = opened.sign_in(PAGE)
        page.get_by_label("File A FHIR").set_input_files(tmp_path / "weather.csv")
        page.get_by_label("Short name").fill("weather")
        page.get_by_label("High from").fill("7")
        button(page, "Upload").click()
        page.get_by_label("That is right").check()
        button(page, "Upload").click()
        card = page.get_by_role("region", name="weather")
        card.get_by_text("3 questions").click()
        expect(card.get_by_text("Did it <b>rain</b>?")).to_be_visible()
        ready(page)
        card.get_by_label("Opens").fill("10:30")
        button(card, "Save the schedule").click()
        expect(page.get_by_text("Saved.")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        with running.hub.read() as connection:
            (form,) = plans.forms(connection, 1).values()
    assert (form.schedule.opens, form.schedule.every, form.high_from) == (630, 7, 7)


def test_bad_input_is_refused_with_its_cause_and_changes_nothing(site):
    upload(site, questionnaire())
    before, draw = site.all(schema.schedules), random.Random(0)
    wordy = "".join(f"Q{n},{draw.randbytes(400).hex()},{n % 2}\n" for n in sorted([*range(40)] * 2))
    for data, fields, cause in [
        (b"{", {}, "not a FHIR Questionnaire"),
        (SHEET.encode(), {}, "give this one a name of its own"),
        (f"question,answer,score\n{wordy}".encode(), {"name": "long", "high_from": ""}, "too much text"),
        (questionnaire(), {"name": "PHQ-8"}, "a short name has"),
        (questionnaire(), {"high_from": "10"}, "above 0, and at most 9"),
        (questionnaire(), {"high_from": "nan"}, "not a number"),
        (questionnaire(), {"days": "3"}, "go together"),
        (questionnaire(), {"repeat": "days", "days": "0, 7"}, "'0' is no study day"),
        (questionnaire(), {"repeat": "1"}, "up to 24 hours"),
        (questionnaire(), {"remind": "48"}, "while it is open"),
        (questionnaire(), {"opens": "22:00", "hours": "10", "remind": ""}, "hours without prompts"),
    ]:
        refusal = upload(site, data, **fields)
        assert cause in refusal["detail"] and "next" not in refusal
    assert (site.all(schema.schedules), len(site.all(schema.instruments))) == (before, 1)


def test_new_wording_and_a_new_threshold_leave_earlier_answers_as_they_were(any_site):
    hub, first = any_site.hub, weather(6.0)
    save(hub, first)
    device = Device(hub).enrol()
    answer(device, first, 1, 1, 2, 3, 1)
    reworded = files.parse(questionnaire().replace(b"Yes", b"A thick one"), "w.json")
    second = replace(first, instrument=reworded, high_from=8.0)
    save(hub, second)
    hub.now.time += 2 * DAY
    answer(device, first, 2, 3, None, 0, None)  # from before the device heard of it
    hub.now.time += 1
    answer(device, second, 3, 1, 2, 3, 1)
    one, two, three = any_site.program().rows("answers", study="default")
    assert one == {
        "start": "2026-02-16T12:00:00.000Z", "participant": "P001", "utc_offset": 120, "time_certain": True,
        "questionnaire": "weather", "version": first.version, "date": "2026-02-16", "study_day": 1,
        "score": 6, "high": True, "weather_q1": 1, "weather_q2": 2, "weather_q3": 3, "weather_q4": "Yes",
    }  # fmt: skip
    assert (two["score"], two["high"], two["weather_q1"], two["weather_q2"]) == (None, False, 3, None)
    assert (three["score"], three["high"], three["weather_q4"]) == (6, False, "A thick one")
    with pytest.raises(InputError, match="a name of its own"):
        save(hub, replace(first, instrument=MOOD, high_from=None))
    participants.erase(hub, "P001")
    assert any_site.all(schema.answers) == []


def test_what_was_due_follows_the_schedule_the_wearers_zone_and_their_time_in_the_study(any_site):
    hub = any_site.hub

    def compliance():
        with hub.read() as connection:
            found = results.compliance(connection, any_site.all(schema.participants), hub.now())
        return sorted((each.participant, each.day - TODAY + 1, each.answered) for each in found)

    device, _ = Device(hub, "P001").enrol(), Device(hub, "P002").enrol()
    device.send(health=wire.Health(zone="Europe/Athens"))
    hub.now.time += DAY
    save(hub, DAILY_MOOD)
    hub.now.time += 10.5 * 3600  # past midnight in Athens alone
    assert compliance() == [(1, 2, False)]
    hub.now.time = NOON + 2 * DAY + 5 * 3600
    for _ in range(2):  # as from two devices
        answer(device, DAILY_MOOD, 3, 1)
    participants.withdraw(hub, "P002")
    save(hub, replace(DAILY_MOOD, schedule=Schedule(every=7)))
    hub.now.time += 9 * DAY
    assert compliance() == [(1, 2, False), (1, 3, True), (1, 8, False), (2, 2, False)]
    assert "1 answered of 4 due (25%)" in any_site.signed_in(None).read(PAGE)


def test_an_answer_from_a_clock_that_was_days_behind_is_put_on_its_true_day(site):
    save(site.hub, DAILY_MOOD)
    device = Device(site.hub).enrol()
    for behind, anchored in ((100, True), (2 * DAY + 100, True), (2 * DAY, False)):
        body = wire.Answers(
            DAILY_MOOD.name, MOOD.version, TODAY, 1, (2,), 4.0, (NOON + 2 * DAY - behind) * 1000
        )
        device.send(device.record(NOON + 2 * DAY, body), anchored=anchored)
    assert [(row.day - TODAY, row.study_day) for row in site.all(schema.answers)] == [(0, 1), (2, 3), (0, 1)]


def test_answers_that_are_newer_than_a_restored_backup_are_scored_once_it_is_uploaded_again(site, tmp_path):
    save(site.hub, DAILY_MOOD)
    device = Device(site.hub).enrol()
    answer(device, DAILY_MOOD, 1, 2)
    back_up(site.hub, tmp_path / "backups" / "hub.zip")
    save(site.hub, weather())
    later = answer(device, weather(), 1, 3, 3, 3, 0)
    restore(tmp_path / "backups" / "hub.zip", tmp_path / "again", take_over=True)
    with Hub.open(tmp_path / "again", now=site.hub.now) as device.hub:
        assert device.hello().desired.plan.forms == (DAILY_MOOD,)
        device.send(later)
        reader = Site(device.hub).admin
        assert [row["score"] for row in reader.rows("answers", study="default")] == [2, None]
        save(device.hub, weather())
        assert [row["score"] for row in reader.rows("answers", study="default")] == [2, 9]


def test_answers_are_valid_fhir_and_name_a_questionnaire_that_scores_alike(site):
    device = Device(site.hub, simulated=True).enrol()
    for form in (weather(), DAILY_MOOD):
        save(site.hub, form)
    answer(device, weather(), 1, 1, 2, 3, 1)
    answer(device, weather(), 2, 1, None, 3, 1, anchored=False)
    answer(device, DAILY_MOOD, 1, 4)
    text = site.admin.get("/api/v1/answers?study=default&format=fhir").text
    Bundle.model_validate_json(text)
    assert not [part for part in within(json.loads(text)) if part in (None, "", [], {})]
    _, described, whole, partial, mood, rating = (entry["resource"] for entry in json.loads(text)["entry"])
    again = files.parse(json.dumps(described).encode(), "export")
    assert (again.questions, described["derivedFrom"]) == (WEATHER.questions, [WEATHER.url])
    assert (whole["questionnaire"], rating["questionnaire"]) == (described["url"], mood["url"])
    assert (whole["status"], whole["authored"]) == ("completed", "2026-02-16T14:00:00+02:00")
    assert whole["item"][0]["answer"][0]["valueCoding"]["code"] == "a1"
    total = whole["item"][-1]
    assert (total["linkId"], total["answer"]) == (described["item"][-1]["linkId"], [{"valueDecimal": 6}])
    assert (partial["status"], "authored" in partial) == ("stopped", False)
    assert [item["linkId"] for item in partial["item"]] == ["/0", "/2", "/coat"]
    assert issues(text) == []
