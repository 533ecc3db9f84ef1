"""Two-factor sign-in, digests, analysts, consent and retention, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from emotide_hub import server
from emotide_hub.enrolment import participants
from emotide_hub.staff import accounts
from tests.fleet import estimate, store
from tests.web.site import DAY, NOON, PASSWORD, Clock
from tests.web.tabs import PHONE, button, expect_refusal, ready, save, sign_in, window
from tests.web.test_two_factor import RECOVERY, app_code


@pytest.fixture
def tabs(browser, tmp_path):
    with server.running(tmp_path, now=Clock()) as running, window(browser, running, viewport=PHONE) as opened:
        store(running.hub, "P001", [(NOON - 60, estimate())])
        accounts.create(running.hub, "nurse", "administrator", PASSWORD)
        yield opened


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_setting_up_a_second_factor_and_signing_in_with_it_in_two_tabs(tabs):
    first, second = tabs.sign_in("/account", 1), tabs.open("/studies")
    first.get_by_label("Your password").fill(PASSWORD)
    button(first, "Set it up").click()
    key, code = first.locator(".secret").inner_text(), first.get_by_label("The code that the app shows")
    assert fits(first)
    code.fill("12345")
    button(first, "Confirm the code").click()
    expect_refusal(code, re.compile("not the app's code"))
    code.fill(app_code(key, NOON))
    button(first, "Confirm the code").click()
    expect(first.get_by_text("Keep these recovery codes")).to_be_visible()
    recovery = re.findall(RECOVERY, first.locator(".secret").inner_text())
    first.get_by_role("link", name="Caseload").click()
    expect(first.get_by_role("heading", name="Caseload")).to_be_visible()
    first.go_back()
    expect(first.get_by_text("10 recovery codes left")).to_be_visible()
    assert recovery[0] not in first.content()

    button(ready(first), "Sign out").click()
    expect(button(second, "Sign in")).to_be_visible()
    sign_in(first)
    first.get_by_label("Code for nurse").fill(recovery[0])
    expect(save(first, "Sign in").get_by_role("heading", name="Caseload")).to_be_visible()
    expect(second).to_have_url("/studies")


def test_a_retention_period_is_confirmed_warned_of_and_not_overwritten_by_a_stale_tab(tabs):
    participants.set_end(tabs.hub, "P001", NOON - 400 * DAY)
    first, second = tabs.sign_in("/studies/1/retention", 1), tabs.open("/studies/1/retention")
    first.get_by_label("Days to keep").fill("365")
    button(first, "Save the period").click()
    first.get_by_label("Start the warning").check()
    expect(save(first, "Save the period").locator(".banner.flag")).to_contain_text(
        "1 participant will be erased"
    )
    second.get_by_label("Days to keep").fill("3650")
    button(second, "Save the period").click()
    expect_refusal(
        second.get_by_label("Days to keep"), re.compile("someone has changed this.*365 days", re.I)
    )
    participants.invite(tabs.hub, "P002")
    for path, code in (("/alerts", "P001"), ("/studies/1/consent", "P002"), ("/studies/1/retention", "P001")):
        first.goto(path)
        expect(ready(first).get_by_role("link", name=code)).to_be_visible()
        assert fits(first)
