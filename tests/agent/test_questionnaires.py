"""Questionnaires on a device that is out of the hub's reach."""

import json

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from emotide.errors import InputError
from emotide.prompts import PromptSettings
from emotide.protocol import wire
from emotide_agent import lifecycle
from emotide_agent.core.storage import DESIRED
from emotide_hub.questionnaires import plans
from tests.agent.screen import serving, tap
from tests.questionnaires.samples import WEATHER, weather

HOUR = 3600
NIGHTS = PromptSettings(per_day=0, quiet_from=21, quiet_until=8)
ALWAYS = {"opens": 0, "minutes": 2 * 1440, "every": 7}


def asking(enrolled, form, **settings):
    device = enrolled(enrol=False, **{"prompts": NIGHTS} | settings)
    with device.hub.write() as connection:
        plans.save(connection, device.study, form, device.hub.now())
    lifecycle.enrol(device.invitation.code, device.state)
    lifecycle.accept_consent(device.state)
    return device


def go_to(device, study_day, hour):
    time, plan = device.agent.core.time, device.agent.core.sync.desired.plan
    first = time.local(plan.enrolled_ms / 1000).replace(hour=0, minute=0, second=0, microsecond=0)
    device.wait(first.timestamp() + ((study_day - 1) * 24 + hour) * HOUR + 1 - time.now())


def watch(device, study_day, hours):
    """The hours at which a form is open, and those at which the wearer is called."""
    opened, called = [], []
    for hour in hours:
        before = device.agent.view.call
        go_to(device, study_day, hour)
        opened += [hour] * len(device.agent.view.agenda.open)
        called += [hour] * (device.agent.view.call not in (None, before))
    return opened, called


def answer(device, *choices):
    (form,) = device.agent.view.agenda.open
    device.controls.answer_form(form.key, form.version, choices)


def test_a_form_opens_in_the_wearers_zone_with_one_reminder_and_none_at_night(enrolled):
    device = asking(enrolled, weather(days=(3, 5), opens=20 * 60, minutes=16 * 60, remind=120))
    with device.running(online=False):
        device.controls.set_zone("Asia/Kolkata")
        assert watch(device, 3, range(18, 62)) == (list(range(20, 36)), [20, 32])
        assert device.agent.core.time.local(device.agent.core.time.now()).hour == 13
        go_to(device, 5, 19.9)
        device.controls.pause(HOUR / 2)
        assert watch(device, 5, [20, 20.5]) == ([20, 20.5], [20.5])
    with device.running(online=False):  # which neither repeats the call nor forgets the reminder
        assert watch(device, 5, [20.75, *range(21, 37)])[1] == [32]


def test_answers_outlive_a_restart_are_taken_once_and_are_scored_by_the_hub(enrolled):
    device = asking(enrolled, weather(days=(3, 4, 5)))
    with device.running(online=False):
        go_to(device, 3, 19)
        (form,) = device.agent.view.agenda.open
        for choices, reason in [([1], "1 answers to 4"), ([0, 0, 0, 2], "no answer 2"), ([None] * 4, "no q")]:
            with pytest.raises(InputError, match=reason):
                answer(device, *choices)
        with pytest.raises(InputError, match="just changed"):
            device.controls.answer_form(form.key, "0" * 16, [0] * 4)
        answer(device, 1, 2, 2, None)
        assert (device.agent.view.agenda.support, device.agent.view.call) == (False, None)
    with device.running(online=False):
        assert device.agent.view.agenda.open == ()
        with pytest.raises(InputError, match="answered already"):
            device.controls.answer_form(form.key, form.version, [0] * 4)
        go_to(device, 4, 24.5)
        device.controls.answer_form("weather:4", form.version, [3, 3, None, 0])  # begun in time
    with device.running(online=False):
        assert device.agent.view.agenda.support
        go_to(device, 5, 25.5)
        assert not device.agent.view.agenda.support
        with pytest.raises(InputError, match="has closed"):
            device.controls.answer_form("weather:5", form.version, [0] * 4)
    with device.running():
        device.sync()
        assert [each.study_day for each in device.kept(wire.Answers)] == [3, 4]
    assert [(row.score, row.high) for row in device.rows("answers")] == [(5, False), (None, True)]


def test_nothing_is_asked_without_consent_and_withdrawal_forgets_a_high_score(enrolled):
    device = asking(enrolled, weather(**ALWAYS))
    with device.running():
        device.change(consent_text="New words.")
        device.sync()
        device.wait(1)
        assert (device.agent.view.hold, device.agent.view.agenda.open) == ("consent", ())
        device.controls.consent(device.settings.consent_version)
        answer(device, 3, 3, 3, 1)
        device.controls.withdraw()
    kept = json.loads((device.state / "wearer.json").read_text())
    assert (kept["asked"], kept["support_until"]) == ({}, 0)


def test_an_upgraded_agent_fetches_the_plan_that_its_predecessor_left_out(enrolled):
    device = asking(enrolled, weather(**ALWAYS))
    path = device.state / DESIRED
    path.write_text(json.dumps({"desired": json.loads(path.read_text())["desired"][:5], "format": 1}))
    with device.running():
        device.sync()
        device.wait(10)
        assert [form.instrument for form in device.agent.view.agenda.open] == [WEATHER]


def test_a_wearer_answers_on_the_page_and_a_high_score_brings_up_the_crisis_contact(enrolled, phone):
    form = weather(**ALWAYS)
    form = replace(form, instrument=replace(WEATHER, title="<b>Weather</b>"))
    device = asking(enrolled, form, crisis_contact="Night line: 0800 000")
    with serving(device, online=False) as link:
        phone.goto(link)
        phone.get_by_role("button", name="Answer: <b>Weather</b>").click()
        expect(phone.get_by_role("heading", name="<b>Weather</b>")).to_be_focused()
        expect(phone.get_by_text("If you went out")).to_be_visible()
        phone.get_by_role("button", name="Send my answers").click()
        expect(phone.get_by_role("alert")).to_have_text("Choose an answer first.")
        for question, choice in [("Did it rain?", "Never"), ("Was it windy?", "Always"), ("fog", "Always")]:
            phone.get_by_role("group", name=question).get_by_role("radio", name=choice).check()
        assert min((box.bounding_box()["height"] for box in phone.locator(".option").all()), default=0) >= 48
        tap(phone, "Send my answers")
        expect(phone.locator("#support-contact")).to_have_text("Night line: 0800 000")
        expect(phone.locator("#support-contact")).to_be_in_viewport()
        expect(phone.locator("#support-title")).to_be_focused()
        expect(phone.locator("#forms")).to_be_hidden()
        assert [each.choices for each in device.kept(wire.Answers)] == [(0, 3, 3, None)]
        tap(phone, "Close")
        expect(phone.locator("#support")).to_be_hidden()
