"""Forms in Chromium: stale tabs, refusals, Back and double taps."""

import re

import pytest
from playwright.sync_api import expect

from emotide.protocol import wire
from emotide_hub import server
from emotide_hub.enrolment import devices, participants, studies
from emotide_hub.release import rollout
from emotide_hub.staff import accounts, tokens
from emotide_hub.store import schema
from tests.fleet import Device, estimate, rows, store
from tests.release import bundles
from tests.release.rig import publish, release
from tests.web.site import NOON, PASSWORD, Clock
from tests.web.tabs import PHONE, button, expect_refusal, ready, save, window

MANAGE = "/participants/P001/manage"


@pytest.fixture
def tabs(browser, tmp_path):
    with server.running(tmp_path, now=Clock()) as running, window(browser, running) as opened:
        opened.device = Device(running.hub).enrol()
        yield opened


def two(tabs, path):
    return tabs.sign_in(path), tabs.open(path)


def settings(tabs):
    tabs.device.hello()
    return tabs.device.desired.settings


def test_two_tabs_edits_of_a_study_are_merged_and_a_clash_is_put_to_the_second(tabs):
    first, second = two(tabs, "/studies/1")
    first.get_by_label("Consent text").fill("Amended.")
    save(first, "Save the settings")
    second.get_by_label("Crisis contact").fill("Ward 4")
    expect(save(second, "Save the settings").get_by_role("status")).to_contain_text("Saved")
    assert (settings(tabs).consent_text, settings(tabs).crisis_contact) == ("Amended.", "Ward 4")

    second.get_by_label("Consent text").fill("Theirs.")
    save(second, "Save the settings")
    first.get_by_label("Consent text").fill("Mine.")
    first.get_by_label("Crisis contact").fill("Ward 9")
    first.reload()  # what was typed is kept, and is still an edit of the older text
    for label, theirs, choice in (
        ("Consent text", "Theirs", "Use mine"),
        ("Crisis contact", "Ward 4", "Keep theirs"),
    ):
        button(ready(first), "Save the settings").click()
        expect_refusal(first.get_by_label(label), re.compile(f"Someone has changed this.*{theirs}"))
        first.get_by_label(choice).last.check()
    save(first, "Save the settings")
    assert (settings(tabs).consent_text, settings(tabs).crisis_contact) == ("Mine.", "Ward 4")


def test_a_stale_manage_page_changes_only_what_was_changed_on_it(tabs):
    for name in ("ann", "bob"):
        accounts.create(tabs.hub, name, "clinician")
    studies.create(tabs.hub, "Sleep")
    accounts.assign(tabs.hub, 1, ["ann"])
    first, second = two(tabs, MANAGE)
    third, fourth = tabs.open(MANAGE), tabs.open(MANAGE)
    accounts.create(tabs.hub, "cyd", "clinician")
    first.reload()
    ready(first).get_by_label("ann", exact=True).uncheck()
    first.get_by_label("cyd").check()
    first.get_by_label("Last day").fill("2026-03-01")  # which outlasts the saving of another form
    first.get_by_role("combobox").select_option("Sleep")
    for name in ("Save the clinicians", "Save the last day", "Move to this study"):
        save(first, name)
    second.get_by_label("bob").check()
    save(second, "Save the clinicians")
    save(third, "Save the last day")
    save(fourth, "Move to this study")
    with tabs.hub.read() as connection:
        assert accounts.assigned(connection, 1) == {"bob", "cyd"}
    expect(fourth.get_by_label("Last day")).to_have_value("2026-03-01")
    expect(fourth.get_by_text("Study: Sleep")).to_be_visible()


def test_a_button_whose_meaning_has_changed_does_nothing(tabs):
    hub, code = tabs.hub, participants.invite(tabs.hub, "P001").code
    accounts.create(hub, "ann", "clinician")
    number = publish(hub, bundles.head(), "P001")
    manage, staff, widening = tabs.sign_in(MANAGE), tabs.open("/accounts"), tabs.open(f"/releases/{number}")
    second = Device(hub, code=code).enrol()
    accounts.disable(hub, "ann")
    rollout.halt(hub, number)
    widening.get_by_label("Widen to").fill("all")
    widening.get_by_label("Anyway").check()
    for page, name in ((manage, "Cancel"), (staff, "Reset"), (widening, "Widen")):
        button(page, name).click()
        expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    assert (
        second.row().order == "run" and rows(hub, schema.accounts)[0].disabled and release(hub, number).halted
    )


def test_delete_in_a_stale_tab_spares_the_note_or_token_that_came_since(tabs):
    for path, label, add, remove, table in (
        ("/participants/P001", "Note", "Add the note", "Delete", schema.notes),
        ("/account", "What the new token is for", "Make a token", "Revoke", schema.tokens),
    ):
        fresh = tabs.sign_in(path)
        fresh.get_by_label(label, exact=True).fill("first")
        button(fresh, add).click()
        expect(button(fresh, remove)).to_be_visible()
        stale = tabs.open(path)
        save(ready(fresh), remove).get_by_label(label, exact=True).fill("second")
        button(fresh, add).click()
        expect(button(fresh, remove)).to_be_visible()
        button(stale, remove).click()
        expect(stale.get_by_role("alert")).to_contain_text("already")
        assert ["second" in row for row in rows(tabs.hub, table)] == [True]


def test_a_refusal_is_said_beside_its_field_and_the_form_is_kept(tabs):
    page = tabs.sign_in("/", accounts.create(tabs.hub, "admin", "administrator", PASSWORD))
    page.set_viewport_size(PHONE)
    number = publish(tabs.hub, bundles.head(), "P001")
    passwords = {"current": PASSWORD, "password": "x" * 12, "again": "x" * 12}
    for path, name, typed, words in [  # the last that is typed is at fault
        ("/invite", "Make the invite", {"participant": "P#2"}, "no participant's code"),
        ("/invite", "Make the invite", {"participant": "p001"}, "exists already"),
        ("/invite", "Make the invite", {"participant": "P002", "end": "2020-01-01"}, "has passed"),
        ("/studies", "Add a study", {"name": "default"}, "already"),
        ("/studies/1", "Save the settings", {"crisis_contact": "Ward 4", "consent_text": " "}, "is empty"),
        ("/accounts", "Add an account", {"name": "Dr Who"}, "no spaces"),
        ("/account", "Save the password", {**passwords, "again": "y"}, "differ"),
        ("/account", "Save the password", dict(reversed({**passwords, "current": "y"}.items())), "is wrong"),
        ("/account", "Make a token", {"name": " "}, "is empty"),
        ("/participants/P001", "Add the note", {"text": "Dose halved", "date": "1800-01-01"}, "1970"),
        (MANAGE, "Save the last day", {"end": "2500-01-01"}, "2199"),
        (MANAGE, "Erase everything", {"code": "P002"}, "Nothing was erased"),
        (f"/releases/{number}", "Widen", {"to": "P009"}, "No active device"),
    ]:
        page.goto(path)
        press = ready(page).get_by_role("button", name=name, exact=True)
        form = page.locator("form", has=press)
        fields = {form.locator(f"[name={field}]"): value for field, value in typed.items()}
        for field, value in fields.items():
            field.fill(value)
        press.click()
        expect_refusal(list(fields)[-1], re.compile(words))
        assert [field.input_value() for field in fields] == list(typed.values())
    for path, words in (
        ("/audit?before=x", "must be a whole number"),
        ("/nowhere", "nothing at this address"),
    ):
        page.goto(path)
        expect(page.get_by_role("alert")).to_contain_text(words)


def test_the_models_classes_are_ticked_and_named_and_a_new_one_is_asked_about(tabs):
    page = tabs.sign_in("/studies/1")
    added = page.get_by_label("Add a class")
    page.get_by_role("checkbox", name="happiness").uncheck()
    for text, words in (("a, b, c, d, e", "room for 4"), ("angry, sad", "does not know “angry”, “sad”")):
        added.fill(text)
        button(page, "Save the settings").click()
        expect_refusal(added, re.compile(words))
    assert settings(tabs) == wire.Settings()
    added.fill("Bored")
    page.get_by_label("Display name of anger").fill("Angry")
    button(page, "Save the settings").click()
    expect_refusal(added, re.compile("“bored”"))
    page.get_by_label("Add as new").check()
    save(page, "Save the settings")
    assert settings(tabs).classes == ("anger", "sadness", "neutral", "bored")
    assert settings(tabs).class_names == {"anger": "Angry"}
    expect(page.get_by_role("checkbox", name="bored Only once taught")).to_be_checked()
    expect(page.get_by_role("checkbox", name="happiness")).not_to_be_checked()

    for problem, confirmed in ((None, 1), ("the study's classes are not in use: no room", 0)):
        tabs.device.send(health=wire.Health(problem=problem))
        page.reload()
        expect(page.get_by_text(f"{confirmed} of 1 active device confirmed")).to_be_visible()
    expect(page.get_by_text("1 device cannot use these classes")).to_be_visible()


def test_a_past_last_day_is_asked_about_and_a_stopped_device_stays_stopped(tabs):
    participants.withdraw(tabs.hub, "P001")
    tabs.device.hello()
    tabs.device.send()
    page = tabs.sign_in(MANAGE)
    page.get_by_label("Last day").fill("2025-02-20")
    button(page, "Save the last day").click()
    expect_refusal(page.get_by_label("Last day"), re.compile("has passed"))
    assert rows(tabs.hub, schema.participants)[0].ends_at is None
    page.get_by_label("Set this past day").check()
    expect(save(page, "Save the last day").get_by_label("Last day")).to_have_value("2025-02-20")
    expect(page.locator("td .chip")).to_have_text("Stopped")
    save(save(page, "Undo the withdrawal"), "Withdraw")
    expect(page.locator("td .chip")).to_have_text("Stop pending")


def test_a_batch_of_invites_outlasts_back_and_reload(tabs):
    accounts.create(tabs.hub, "gone", "clinician")
    accounts.disable(tabs.hub, "gone")
    page = tabs.sign_in("/invite")

    def choose(clinician):
        text = f"participant,clinicians\nP002,\nP003,{clinician}"
        page.get_by_label("CSV file").set_input_files(
            {"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()}
        )

    choose("gone")
    button(page, "Make the invites").click()
    expect_refusal(page.get_by_label("CSV file"), re.compile("P003.*is disabled"))
    choose("")
    codes = save(page, "Make the invites").locator(".secret").all_inner_texts()
    assert len(codes) == 2
    page.get_by_role("link", name="P002").click()
    expect(page.get_by_role("link", name="Show the invite")).to_be_visible()
    page.go_back()
    expect(page.locator(".secret")).to_have_text(codes)
    page.go_back()
    Device(tabs.hub, code=codes[0]).enrol()
    page.get_by_role("link", name="unused invite").click()
    expect(page.locator(".secret")).to_have_text(codes[1:])


def test_enrolling_cancels_unused_invites_and_another_device_can_still_be_invited(tabs):
    page, codes = tabs.sign_in("/"), []
    for _ in range(2):
        page.goto("/invite")
        ready(page).get_by_label("Participant's code").fill("P002")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        codes.append(page.locator(".secret").inner_text())
    Device(tabs.hub, code=codes[1]).enrol()
    late = Device(tabs.hub, code=codes[0])
    assert "cancelled" in late.ask(wire.Enrol(late.invite.secret)).reason
    page.goto("/participants/P002/manage")
    Device(tabs.hub, code=save(ready(page), "Invite another device").locator(".secret").inner_text()).enrol()
    statuses = [devices.status(row, NOON) for row in rows(tabs.hub, schema.devices, "id")]
    assert statuses[1:] == ["cancelled", "active", "active"]


def test_a_request_for_erasure_is_closed_and_the_participant_moved_with_their_records(tabs):
    store(tabs.hub, "P001", [(NOON - 60, estimate())])
    studies.create(tabs.hub, "Sleep", wire.Settings(consent_text="Another."))
    page = tabs.sign_in(MANAGE)
    page.get_by_role("combobox").select_option("Sleep")
    save(page, "Move to this study")
    assert settings(tabs).consent_text == "Another."
    for study, count in (("Sleep", 1), ("default", 0)):
        assert len(page.request.get(f"/api/v1/estimates?study={study}").json()["rows"]) == count

    tabs.device.send(tabs.device.record(NOON, wire.Withdrawal(erase=True)))
    page.reload()
    ready(page).get_by_label("Why the request").select_option("The wearer took the request back")
    expect(save(page, "Close the request").get_by_text("Withdrawn on")).to_be_visible()
    page.goto("/")
    expect(page.locator("tbody")).not_to_contain_text("erasure")
    page.goto("/audit?matching=p001")
    expect(page.locator("tbody tr", has_text="Close erasure request")).to_contain_text(
        "took the request back"
    )
    assert len(rows(tabs.hub, schema.estimates)) == 1


def test_a_double_tap_does_a_thing_once(tabs):
    tokens.create(tabs.hub, "first")
    page = tabs.sign_in(MANAGE)
    button(page, "Invite another device").dblclick()
    expect(page.locator(".secret")).to_have_count(1)
    assert len(rows(tabs.hub, schema.devices)) == 2

    page.goto("/account")
    button(ready(page), "Revoke").hover()
    page.mouse.down(click_count=2)  # the second tap, on a button that the first has brought there
    page.mouse.up(click_count=2)
    expect(page.locator("form[inert]")).to_have_count(0)
    assert len(rows(tabs.hub, schema.tokens)) == 1
