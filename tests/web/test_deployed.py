"""The pages in Chromium, on PostgreSQL, with a device that comes through Mosquitto's TLS."""

import csv

from playwright.sync_api import expect

from emotide.protocol.invite import Invite
from emotide_cli.main import main
from emotide_hub.server import running
from emotide_hub.store import schema
from emotide_hub.store.database import is_postgres
from tests.fleet import estimate, rows
from tests.sync.test_deployed_broker import server  # noqa: F401
from tests.sync.wearable import linked
from tests.web.site import PASSWORD
from tests.web.tabs import button, ready, save, sign_in, window


def test_a_participant_is_invited_followed_exported_and_erased(browser, server, tmp_path):  # noqa: F811
    with running(server.hub.data) as hub, window(browser, hub) as tabs:
        page = tabs.context.new_page()
        page.goto("/invite")
        sign_in(page, "admin", PASSWORD)
        ready(page).get_by_label("Participant's code").fill("P001")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        code = page.locator(".secret").inner_text()
        assert is_postgres(hub.hub.engine) and Invite.parse(code).broker.tls
        assert main(["agent", "enrol", code, "--state", str(tmp_path)]) == 0

        live = tabs.open("/participants/P001?days=1")
        expect(live.get_by_text("Nothing was recorded")).to_be_visible()
        page.goto("/studies/1")
        ready(page).get_by_label("Crisis contact").fill("Ward 4")
        expect(save(page, "Save the settings").get_by_text("0 of 1 active device confirmed")).to_be_visible()
        with linked(tmp_path) as (outbox, link):
            for label in ("sadness", "anger"):
                outbox.add(estimate(label))
                assert link.drain(60)
                expect(live.locator("#latest")).to_contain_text(label, ignore_case=True)
        page.reload()
        expect(page.get_by_text("1 of 1 active device confirmed")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name="Estimates", exact=True).click()
        exported = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        assert [row["label"] for row in exported] == ["sadness", "anger"]

        page.goto("/participants/P001/manage")
        page.get_by_role("link", name="Who has looked").click()
        expect(page.locator("tbody tr", has_text="Export data")).to_contain_text("admin")
        page.go_back()
        ready(page).get_by_label("Type P001").fill("P001")
        expect(save(page, "Erase everything").get_by_text("Erasure pending")).to_be_visible()
        expect(live.locator("#latest")).to_have_count(0)
        assert rows(hub.hub, schema.estimates) == []
        button(page, "Sign out").click()
        expect(button(live, "Sign in")).to_be_visible()
