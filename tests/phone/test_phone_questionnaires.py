"""A questionnaire on a phone whose hub is away."""

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from emotide.prompts import PromptSettings
from emotide.protocol import wire
from emotide_hub.enrolment import participants, studies
from emotide_hub.questionnaires import plans
from tests.needs import eventually
from tests.phone.handset import START, Handset, Study, write_wav
from tests.questionnaires.samples import QUESTIONS, weather

SETTINGS = wire.Settings(crisis_contact="Night line", prompts=PromptSettings(quiet_from=0, quiet_until=0))
NOTICES = "ServiceWorkerRegistration.prototype.showNotification = () => { window.notified = true };"


@pytest.mark.timeout(900)  # two starts of the app
def test_a_phone_calls_asks_and_gives_the_crisis_contact_offline_and_loses_no_answer(tmp_path):
    quiet = write_wav(tmp_path / "quiet.wav", np.zeros(16_000))
    with (
        Study(tmp_path / "hub") as study,
        sync_playwright() as playwright,
        Handset(playwright, tmp_path / "profile", quiet) as phone,
    ):
        study.start()
        number = studies.create(study.hub, "phones", SETTINGS)
        with study.hub.write() as connection:
            plans.save(connection, number, weather(every=7, opens=0, minutes=2880), study.hub.now())
        phone.scripts.append(NOTICES)
        page = phone.open(participants.invite(study.hub, "P001", study="phones").link)
        phone.context.grant_permissions(["microphone", "notifications"])
        phone.tap("Continue")
        page.get_by_role("button", name="I agree").wait_for()
        study.close()
        phone.tap("I agree")
        eventually(lambda: page.evaluate("window.notified"))
        phone.tap("Answer: Weather")
        for question in QUESTIONS:
            page.get_by_role("group", name=question).get_by_role("radio", name="Often").check()
        phone.tap("Send my answers")
        expect(page.locator("#support-contact")).to_have_text("Night line", timeout=1000 * START)
        phone.kill_tab()
        study.start()
        page = phone.open(f"{study.url}/app/")
        (row,) = eventually(lambda: study.rows("answers"), START)
        assert (row.name, row.study_day, row.score, row.high) == ("weather", 1, 6, True)
        expect(page.locator("#support-contact")).to_be_visible(timeout=1000 * START)
        expect(page.locator("#forms")).to_be_hidden()
