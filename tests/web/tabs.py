"""Tabs of one browser on a running hub."""

from contextlib import contextmanager

from playwright.sync_api import expect

from emotide_hub.staff import sessions
from tests.web.site import PASSWORD

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 740}


class Window:
    def __init__(self, context, running):
        self.context, self.hub, self.problems = context, running.hub, []
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: self.problems.append(error.error))
        context.on("console", lambda said: "Security Policy" in said.text and self.problems.append(said.text))
        context.on("dialog", lambda dialog: dialog.accept())

    def sign_in(self, path, account=None):
        return self.open(sessions.link(self.hub, account, path))

    def open(self, path):
        page = self.context.new_page()
        page.goto(path)
        return ready(page)


@contextmanager
def window(browser, running, **options):
    with browser.new_context(base_url=running.url, **{"viewport": DESKTOP} | options) as context:
        opened = Window(context, running)
        yield opened
        assert not opened.problems


def ready(page):
    expect(page.locator("#updated time")).not_to_be_empty()
    return page


def button(page, name):
    return page.get_by_role("button", name=name)


def save(page, name):
    """Press a button, and wait for the page that follows."""
    with page.expect_navigation():
        button(page, name).click()
    return ready(page)


def sign_in(page, name="nurse", password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    with page.expect_navigation():
        button(page, "Sign in").click()


def expect_refusal(field, words):
    """It is said beside the field, which has the focus."""
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_have_accessible_description(words)
    expect(field).to_be_focused()
    expect(field.page.get_by_role("alert").last).to_be_in_viewport()
