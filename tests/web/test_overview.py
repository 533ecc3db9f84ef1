"""A study's overview, the chart of day series, and the import page, of simulated participants."""

import pytest
from playwright.sync_api import expect

from emotide.protocol import wire
from emotide.questionnaires.mood import DAILY_MOOD, MOOD
from emotide_hub import server
from emotide_hub.enrolment import participants
from emotide_hub.flags import overviews
from emotide_hub.questionnaires import plans
from emotide_hub.store import schema
from tests.fleet import CLASSES, store
from tests.web import trial
from tests.web.site import DAY, NOON, TODAY, Clock, Site
from tests.web.tabs import PHONE, button, save, window
from tests.web.test_browser import fits
from tests.web.test_outcomes import REDCAP, Importer


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """P001 does all that is asked. P002 falls silent after a week, and P003 withdraws. P004 has finished."""
    with server.running(tmp_path_factory.mktemp("hub"), now=Clock()) as running:
        hub = running.hub
        with hub.write() as connection:
            plans.save(connection, 1, DAILY_MOOD, 0)
        for code, days in (("P001", 21), ("P002", 7), ("P003", 7), ("P004", 7)):
            device, first = trial.enrol(hub, code, 21)
            store(hub, code, trial.heard(first, [0.2] * days, per_day=12, spread=0))
            store(hub, code, trial.asked(first, days))
            if code != "P002":
                store(hub, code, [(first * DAY + 40_000, wire.SelfReport(name, "setup")) for name in CLASSES])
                device.send(health=wire.Health(has_voice=True))
        store(hub, "P001", [(NOON, wire.Answers(DAILY_MOOD.name, MOOD.version, TODAY, 22, (4,), 4.0))])
        hub.now.time = (first + 7) * DAY - 1
        participants.withdraw(hub, "P003")
        participants.set_end(hub, "P004", (first + 7) * DAY)
        hub.now.time = NOON
        participants.invite(hub, "P005")
        for person in overviews.due(hub):
            overviews.refresh(hub, person)
        yield running


def test_the_overview_counts_by_week_and_names_who_needs_a_call(running):
    site = Site(running.hub)
    text = site.admin.read("/overview?study=default")
    assert "Yet to enrol 1 Taking part 2 Ended 1 Withdrawn 1 Erased 0" in text
    assert "26 Jan 2026 4 4" in text
    assert "Week 1 100% 4 of 4 100% – 86% 24 of 28 75% 3 of 4" in text  # noqa: RUF001
    assert "Week 2 33% 1 of 3 50% – 43% 6 of 14 50% 1 of 2" in text  # noqa: RUF001
    assert "Week 4" not in text
    assert (
        "Who needs a call: 2 P001 High score in low_mood: 4 on 16 Feb "
        "P002 Answered 0 of 7 questionnaires lately Has taught 0 of 4 emotions"
    ) in text
    own = site.clinician("nurse", "P002").read("/overview")
    assert "1 participant that you may see" in own and "P001" not in own and "Week 2 0% 0 of 1" in own
    assert site.all(schema.audit)[-1].people == "P002"
    assert site.clinician("stranger").get("/overview?study=default").status_code == 404


def test_an_export_is_previewed_imported_and_charted_on_a_phone(browser, running):
    with window(browser, running, viewport=PHONE) as tabs:
        page = tabs.sign_in("/studies/1/outcomes")
        export = (REDCAP + "3,baseline_arm_1,,,,,,,,50,2,,,,,,,,,\n").encode()
        page.get_by_label("Workbook").set_input_files(
            {"name": "a.csv", "mimeType": "text/csv", "buffer": export}
        )
        button(page, "Preview").click()
        expect(page.get_by_role("alert")).to_contain_text("no participant '(record 3)'")
        page.get_by_label("Skip participants").check()
        button(page, "Preview again").click()
        expect(page.get_by_text("10 added, 0 changed")).to_be_visible()
        assert fits(page)
        page.get_by_label("What age is").select_option("ignore")
        button(page, "Import").click()
        expect(page.get_by_text("9 added, 0 changed")).to_be_visible()
        assert Site(running.hub).all(schema.outcomes) == []
        save(page, "Import")
        expect(page.locator("tr", has_text="hamd_total")).to_contain_text("3 scores of 2 participants")
        save(page, "Remove cgi")
        assert {row.name for row in Site(running.hub).all(schema.outcomes)} == {"arm", "site", "hamd_total"}

        page.goto("/participants/P001")
        page.wait_for_selector("body[data-drawn]")
        titles = page.locator("#series .annotation").all_text_contents()
        assert titles[:3] == ["low_mood: Your day", "hamd_total (imported)", "Pitch, Hz"] and len(titles) == 8
        assert page.locator("#series .subplot.xy .point").count() == 19
        page.get_by_text("Show these as a table").click()
        expect(page.locator("#series-numbers tr", has_text="2026-02-02").locator("td").nth(2)).to_have_text(
            "11"
        )
        assert fits(page)
        Importer(Site(running.hub)).give("participant,date,hamd_total\nP005,2026-02-15,20\n")
        page.goto("/participants/P005?days=7")  # a score, and no device yet
        page.wait_for_selector("body[data-drawn]")
        expect(page.locator("#series .point")).to_have_count(1)
        expect(page.locator("#map")).to_be_hidden()
        page.goto("/overview")
        assert fits(page)
