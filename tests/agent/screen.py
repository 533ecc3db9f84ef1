"""The wearer's page in Chromium, at a phone's size."""

from contextlib import contextmanager

import pytest

from emotide_agent.ui.page import Page


@pytest.fixture
def phone(browser):
    size = {"width": 360, "height": 740}
    with browser.new_context(viewport=size, timezone_id="Asia/Kolkata", ignore_https_errors=True) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert not errors
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


@contextmanager
def serving(device, **options):
    with device.running(**options), Page(device.controls) as page:
        yield page.link


def tap(phone, name):
    with phone.expect_response(lambda response: "zone" not in (response.request.post_data or "zone")):
        phone.get_by_role("button", name=name, exact=True).first.click()
