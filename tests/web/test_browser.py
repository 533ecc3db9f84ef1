"""The main paths in Chromium."""

import os
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from emotide_hub import server
from emotide_hub.enrolment import participants
from emotide_hub.staff import accounts, sessions
from emotide_hub.staff.viewer import Viewer
from emotide_hub.web.pages import notes
from tests.fleet import Device, estimate, store
from tests.web.lives import enrol
from tests.web.site import NOON, PASSWORD, Clock

TABLET = 768


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    with server.running(tmp_path_factory.mktemp("hub"), now=Clock()) as running:
        enrol(running.hub, "P001", [0.1] * 16 + [0.5] * 4, per_day=120, spread=0.1, update=8, off=[5])
        enrol(running.hub, "P002", [0.1], per_day=20)
        account = accounts.create(running.hub, "nurse", "clinician", PASSWORD)
        accounts.assign(running.hub, 1, ["nurse"])
        for day in range(1, 10):
            notes.add(
                running.hub,
                Viewer(account, "nurse", "clinician"),
                1,
                f"2026-02-0{day}",
                "A long note. " * 150,
            )
        yield running


@contextmanager
def tab(browser, running):
    with browser.new_context(base_url=running.url, viewport={"width": TABLET, "height": 1000}) as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", problems.append)
        page.on(
            "console", lambda message: "Security Policy" in message.text and problems.append(message.text)
        )
        page.on(
            "request",
            lambda request: request.url.startswith((running.url, "data:")) or problems.append(request.url),
        )
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert not problems


def fits(page):
    """Nothing has to be scrolled sideways, and every control has a name."""
    return page.evaluate(
        """() => [document.documentElement, ...document.querySelectorAll(".card")]
            .every(e => e.scrollWidth <= e.clientWidth)
        && [...document.querySelectorAll("input:not([type=hidden], [hidden]), select, textarea")]
            .every(e => e.labels.length || e.ariaLabel)"""
    )


def press(page, name):
    """Reach a control with the Tab key alone, and use it."""
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent.trim()").startswith(name):
            return page.keyboard.press("Enter")
    pytest.fail(f"the Tab key does not reach {name}")


def test_a_clinician_signs_in_finds_the_change_and_acknowledges_it_by_keyboard(browser, clinic):
    with tab(browser, clinic) as page:
        page.goto("/")
        expect(page.get_by_label("Name")).to_be_focused()
        for text, key in (("nurse", "Tab"), (PASSWORD, "Enter")):
            page.keyboard.type(text)
            page.keyboard.press(key)
        expect(page.locator("tbody tr")).to_have_count(1)
        expect(page.locator("tbody")).to_contain_text("Sadness up")
        assert fits(page)
        press(page, "P001")
        page.wait_for_selector("body[data-drawn]")
        assert page.locator("#trend .js-line").count() == 4 * 2 * 2  # line and band, each side of the gap
        assert page.locator("#map image").count() == 2
        assert fits(page)
        press(page, "Acknowledge Sadness up")
        expect(page.get_by_text("Acknowledged by nurse")).to_be_visible()
        page.wait_for_selector("body[data-drawn]")
        press(page, "Show as a table")
        expect(page.locator("#numbers tr", has_text="2026-02-01")).to_contain_text("not listening")
        page.get_by_label("What the map shows").select_option("minutes")
        expect(page.locator("#map .colorbar")).to_contain_text("min")

        page.get_by_label("Note", exact=True).fill("<b>Dose</b> halved")
        page.get_by_label("The note's date").fill("1800-01-01")
        page.get_by_role("button", name="Add the note").click()
        expect(page.get_by_role("alert")).to_contain_text("not between 1970 and 2199")
        page.get_by_label("The note's date").fill("2026-02-14")
        page.get_by_role("button", name="Add the note").click()
        expect(page.locator("td .typed").first).to_have_text("<b>Dose</b> halved")
        with page.expect_download() as download:
            page.get_by_role("link", name="Shares by day").click()
        assert len(download.value.path().read_text().splitlines()) == 20


def test_the_report_with_short_notes_is_one_page_on_both_papers(browser, clinic):
    with tab(browser, clinic) as page:
        for day in range(10, 13):
            notes.add(
                clinic.hub,
                Viewer(None, "doctor", "administrator"),
                1,
                f"2026-02-{day}",
                "A short note. " * 14,
            )
        page.goto(sessions.link(clinic.hub, next="/participants/P001/report?days=7"))
        page.wait_for_selector("body[data-drawn]")
        assert page.locator("#trend").bounding_box()["height"] > 380
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1


def test_an_empty_hub_is_set_up_and_its_first_speech_appears_live(browser, tmp_path):
    with server.running(tmp_path, now=Clock()) as running, tab(browser, running) as page:
        page.goto(sessions.link(running.hub))
        for name in ("Studies", "Devices", "Releases", "Accounts", "Audit", "Invite", "Caseload"):
            page.get_by_role("navigation").get_by_role("link", name=name, exact=True).click()
            expect(page.locator("h1")).to_contain_text(name)
            assert fits(page)
        page.get_by_role("link", name="Invite a participant").click()
        (sheet := tmp_path / "people.csv").write_text("a draft")
        page.get_by_label("CSV file").set_input_files(sheet)
        page.get_by_role("button", name="Make the invites").click()
        expect(page.get_by_role("alert")).to_contain_text("needs a header")
        sheet.write_text("participant,end date\nP001,03/04/2027")
        os.utime(sheet, (0, 1e9))
        page.get_by_role("button", name="Make the invites").click()
        expect(page.get_by_role("alert")).to_contain_text("choose it again")
        page.get_by_label("CSV file").set_input_files(sheet)
        page.get_by_role("button", name="Make the invites").click()
        expect(page.get_by_role("alert")).to_contain_text("could be 2027-04-03 or 2027-03-04")
        page.get_by_label("Dates in the file").select_option("day")
        page.get_by_role("button", name="Make the invites").click()
        Device(running.hub, code=page.locator(".secret").inner_text()).enrol()
        expect(page.get_by_text("Last day: 03 Apr 2027")).to_be_visible()

        page.goto("/studies/1")
        version = page.get_by_text(re.compile("^Version")).inner_text()
        page.get_by_role("button", name="Save the settings").click()
        expect(page.get_by_role("status")).to_contain_text("Saved")
        assert page.get_by_text(re.compile("^Version")).inner_text() == version and fits(page)

        page.goto("/participants/P001")
        expect(page.get_by_text("Nothing was recorded")).to_be_visible()
        store(running.hub, "P001", [(NOON - 20, estimate("<a href='x'>")), (NOON - 10, estimate(None))])
        expect(page.locator("#utterances .point")).to_have_count(2)
        expect(page.locator("#latest")).to_contain_text("11:59:40<a href='x'>")
        assert page.locator("svg a").count() == 0 and fits(page)
        participants.erase(running.hub, "P001")
        expect(page.get_by_text("Erasure pending")).to_be_visible()
        expect(page.locator("#utterances")).to_have_count(0)
