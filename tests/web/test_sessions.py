"""Ended sign-ins and lost connections, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from emotide_hub import server
from emotide_hub.staff import accounts, sessions
from emotide_hub.store import schema
from tests.fleet import estimate, rows, store
from tests.needs import free_port
from tests.web.site import NOON, PASSWORD, Clock
from tests.web.tabs import button, ready, save, sign_in, window

TODAY = "/participants/P001?days=1"


def fill(hub):
    store(hub, "P001", [(NOON - 60, estimate())])
    accounts.create(hub, "nurse", "clinician", PASSWORD)
    accounts.assign(hub, 1, ["nurse"])


@pytest.fixture
def tabs(browser, tmp_path):
    with server.running(tmp_path, now=Clock()) as running, window(browser, running) as opened:
        fill(running.hub)
        yield opened


def note(page):
    return page.get_by_label("Note", exact=True)


def test_signing_out_clears_every_tab_and_signing_in_returns_each_to_its_place(tabs):
    first, second = tabs.sign_in(TODAY, 1), tabs.open("/?search=p0")
    first.get_by_role("link", name="Caseload").click()
    button(ready(first), "Sign out").click()
    expect(button(first, "Sign in")).to_be_visible()
    expect(button(second, "Sign in")).to_be_visible()
    first.go_back()
    expect(button(first, "Sign in")).to_be_visible()
    assert not any("P001" in page.inner_text("body") for page in (first, second))
    sign_in(first)
    expect(second).to_have_url("/?search=p0")
    expect(second.locator("tbody")).to_contain_text("P001")


def test_an_expired_sign_in_keeps_what_was_typed_for_the_same_person_alone(tabs):
    accounts.create(tabs.hub, "admin", "administrator", PASSWORD)
    page = tabs.sign_in(TODAY, 1)
    note(page).fill("Dose halved")
    for name, kept in (("admin", ""), ("nurse", "Dose halved")):
        tabs.hub.now.time += sessions.SESSION_SECONDS + 1
        expect(page.get_by_text("You are signed out")).to_be_visible()  # with nothing pressed
        sign_in(page, name)
        expect(ready(page)).to_have_url(TODAY)
        expect(note(page)).to_have_value(kept)
    expect(save(page, "Add the note").locator("td .typed")).to_have_text("Dose halved")
    expect(note(page)).to_be_empty()


@pytest.mark.parametrize("control", [("link", "Estimates as FHIR"), ("button", "Add the note")])
def test_a_download_or_a_form_after_the_end_leads_to_the_sign_in_page_and_back(tabs, control):
    tabs.context.add_init_script("window.setInterval = () => {}")  # so that the page has not noticed
    page = tabs.sign_in("/participants/P001?days=7&until=2026-02-01", 1)
    note(page).fill("Dose halved")
    place = page.url
    tabs.hub.now.time += sessions.SESSION_SECONDS + 1
    page.get_by_role(control[0], name=control[1]).dispatch_event("click")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    sign_in(page)
    expect(page).to_have_url(place)
    expect(note(page)).to_have_value("Dose halved")


def test_a_form_outlasts_a_new_sign_in_from_another_tab(tabs):
    page = tabs.sign_in(TODAY, 1)
    note(page).fill("Dose halved")
    tabs.sign_in("/", 1)
    expect(save(page, "Add the note").locator("td .typed")).to_have_text("Dose halved")


def test_a_participant_leaves_the_screen_of_a_clinician_who_no_longer_has_them(tabs):
    page = tabs.sign_in("/participants/P001/report", 1)
    accounts.assign(tabs.hub, 1, [])
    expect(page.get_by_role("alert")).to_contain_text("You have no participant")


def test_a_page_says_when_the_hub_is_away_and_catches_up_after_a_restart(browser, tmp_path):
    port = free_port()
    with server.running(tmp_path, port=port, now=Clock()) as running:
        fill(running.hub)
    with window(browser, running) as tabs:
        with server.running(tmp_path, port=port, now=Clock()) as running:
            tabs.hub = running.hub
            live, still = tabs.sign_in(TODAY, 1), tabs.open("/")
            loaded = still.inner_text("#updated time")
            expect(live.locator("#updated time")).not_to_have_text(live.inner_text("#updated time"))
        expect(still.locator("#trouble")).to_have_text(
            f"The hub is out of reach. What you see is from {loaded}."
        )
        note(live).fill("Dose halved")
        button(live, "Add the note").click()
        expect(live.get_by_role("alert")).to_contain_text("Nothing was done")
        expect(live.locator("#trouble")).to_be_in_viewport()
        with server.running(tmp_path, port=port, now=Clock()) as running:
            store(running.hub, "P001", [(NOON - 5, estimate("sadness"))])
            expect(live.locator("#latest")).to_contain_text("sadness")
            for page in (live, still):
                expect(page.locator("#trouble")).to_be_empty()
            expect(still.locator("#updated time")).to_have_text(loaded)
            expect(save(live, "Add the note").locator("td .typed")).to_have_text("Dose halved")


def test_a_note_whose_answer_was_lost_is_not_added_twice(tabs):
    page = tabs.sign_in(TODAY, 1)
    note(page).fill("Dose halved")
    page.route(re.compile("/notes"), lambda route: (route.fetch(), route.abort()), times=1)
    button(page, "Add the note").click()
    expect(page.get_by_role("alert")).to_contain_text("gave no answer")
    assert len(rows(tabs.hub, schema.notes)) == 1
    expect(save(page, "Add the note").locator("td .typed")).to_have_count(1)


def test_a_reset_lifts_a_lock_out(tabs):
    page = tabs.context.new_page()
    page.goto("/")
    for _ in range(6):
        sign_in(page, password="wrong")
    expect(page.get_by_role("alert")).to_contain_text("Too many wrong passwords")
    page.goto(accounts.reset(tabs.hub, "nurse"))
    for label in ("New password", "The same again"):
        ready(page).get_by_label(label).fill(PASSWORD * 2)
    button(save(page, "Save the password"), "Sign out").click()
    sign_in(page, password=PASSWORD * 2)
    expect(page.locator("tbody")).to_contain_text("P001")
